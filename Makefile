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
CLANG_FORMAT := $(RUN) -c "import clang_format; clang_format.clang_format()"
NATIVE := $(shell find csrc examples tests benchmarks tools -name '*.h' -o -name '*.cpp' -o -name '*.cuh' -o -name '*.cu')

.PHONY: demo test test-arm test-install test-large soak sanitize bench lint format warnings
.PRECIOUS: .venv/.has-%

demo: $(call needs,demo)
	$(RUN) examples/calibrate_cameras.py

# With -n, idle OpenMP threads would spin on the cores that the other workers need.
test: $(call needs,test)
	OMP_WAIT_POLICY=passive $(RUN) -m pytest $(ARGS)

test-arm: $(call needs,test)
	$(RUN) -m tools.arm $(ARGS)
	$(RUN) -m tools.arm_loops

test-install: $(call needs,test)
	$(RUN) -m tools.install_check

test-large: $(call needs,test)
	LARGE=1 $(RUN) -m pytest tests/integration/test_large.py $(ARGS)

soak: $(call needs,test)
	$(RUN) -m tools.soak $(ARGS)

sanitize: $(call needs,test)
	$(RUN) -m tools.sanitize $(ARGS)

bench: $(call needs,bench)
	$(RUN) -m benchmarks --json build/benchmark.json --chart build/benchmark.png $(ARGS)

lint: $(call needs,lint)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(CLANG_FORMAT) --dry-run --Werror $(NATIVE)

format: $(call needs,lint)
	$(RUN) -m ruff check --select I --fix .
	$(RUN) -m ruff format .
	$(CLANG_FORMAT) -i $(NATIVE)

# Compiles every instruction set and the CUDA kernels, with warnings as errors. Needs nvcc, but no GPU.
warnings: $(call needs,lint)
	$(RUN) -m tools.strict_build $(ARGS)

.venv/bin/python:
	python3 -m venv .venv

.venv/.has-%: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install --quiet torch==$(TORCH) --editable ".[$*]"
	touch $@
