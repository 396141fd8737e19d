# With PYTHON=/path/to/python, that environment is used as it is and nothing is downloaded.
# Without, the targets make their own in .venv.
TORCH := 2.13.0

ifdef PYTHON
needs =
else
PYTHON := .venv/bin/python
needs = .venv/.has-$(1)
endif
RUN := PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" "$(PYTHON)"
# Idle OpenMP threads would spin on the cores that the other workers need.
PYTEST := OMP_WAIT_POLICY=passive $(RUN) -m pytest -n $(shell nproc) --maxprocesses=8 --dist=worksteal
CLANG_FORMAT := $(RUN) -c "import clang_format; clang_format.clang_format()"
NATIVE := $(shell find csrc examples tests benchmarks tools -name '*.h' -o -name '*.cpp' -o -name '*.cuh' -o -name '*.cu')

.PHONY: demo test check-all test-arm test-install test-large soak sanitize wheel bench figures tables
.PHONY: build-times lint format warnings
.PRECIOUS: .venv/.has-%

demo: $(call needs,demo)
	$(RUN) examples/calibrate_cameras.py

test: $(call needs,test)
	$(PYTEST) $(ARGS)

# The checks of which .ci/run has only a part, in full. Needs no nvcc and no GPU.
check-all: $(call needs,test)
	$(RUN) -m tools.strict_build --cpu --all-isas
	$(PYTEST) --all-isas $(ARGS)
	$(RUN) -m tools.install_check --all-isas
	$(RUN) -m tools.sanitize --all-isas
	$(RUN) -m tools.arm --all-dtypes --python
	$(RUN) -m tools.arm_loops

test-arm: $(call needs,test)
	$(RUN) -m tools.arm $(ARGS)

test-install: $(call needs,test)
	$(RUN) -m tools.install_check $(ARGS)

test-large: $(call needs,test)
	LARGE=1 $(RUN) -m pytest tests/integration/test_large.py $(ARGS)

soak: $(call needs,test)
	$(RUN) -m tools.soak $(ARGS)

sanitize: $(call needs,test)
	$(RUN) -m tools.sanitize $(ARGS)

# For this torch and Python, with every library inside. It goes into dist/.
wheel: $(call needs,test)
	TORCH_PADDLE_OPS_PREBUILD=1 "$(PYTHON)" -m pip wheel --verbose --no-deps --no-build-isolation \
	  --check-build-dependencies --wheel-dir dist .

bench: $(call needs,bench)
	$(RUN) -m benchmarks --json build/benchmark.json --chart build/benchmark.png $(ARGS)

# Measures all that docs/performance.md shows for one device, into benchmarks/results.
figures: $(call needs,bench)
	$(RUN) -m benchmarks.record $(ARGS)

# Rewrites the docs' tables and chart from those results.
tables: $(call needs,bench)
	$(RUN) -m benchmarks.page

build-times: $(call needs,demo)
	$(RUN) -m tools.build_times $(ARGS)

lint: $(call needs,lint)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	@$(CLANG_FORMAT) --dry-run --Werror $(NATIVE)

format: $(call needs,lint)
	$(RUN) -m ruff check --select I --fix .
	$(RUN) -m ruff format .
	@$(CLANG_FORMAT) -i $(NATIVE)

# Compiles the CPU and CUDA code with warnings as errors. Needs no GPU, but nvcc for a user's functor.
warnings: $(call needs,test)
	$(RUN) -m tools.strict_build $(ARGS)

.venv/bin/python:
	python3 -m venv .venv

.venv/.has-%: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install --quiet torch==$(TORCH) --editable ".[$*]"
	touch $@
