"""Kernels are built at their first use, wherever that is. If that fails, ATen's stand in."""

import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import torch_paddle_ops as P
from torch_paddle_ops import _native
from torch_paddle_ops._build import cache, libraries

from .helpers import HELD_BACK, exit_code, start_process, wait_for

pytestmark = pytest.mark.usefixtures("forget_kernels_afterwards")

ISA = libraries.chosen_isa()
# For `use_compiler`: it compiles nothing, and links by copying the real library.
COPYING = """\
for output; do :; done
case $output in
  *.so) echo $output >> "$HERE/linked"; cp "$HERE/$output" $output;;
  *) touch $output;;
esac
"""


@pytest.fixture(scope="module")
def real_kernels():
    wanted = [libraries.cpu_kernels(ISA, family, "float32") for family in ("contraction", "map")]
    return {library.name: cache.build(library) for library in wanted}


@pytest.fixture(autouse=True)
def _nothing_is_built(real_kernels, empty_cache, use_compiler, tmp_path, monkeypatch):
    for name, path in real_kernels.items():
        shutil.copy(path, tmp_path / f"{name}.so")
    use_compiler(then=COPYING)
    monkeypatch.setattr(_native, "_paths", {})
    monkeypatch.setattr(_native, "_failures", {})
    _native.use_isa(ISA)


@pytest.fixture
def built(tmp_path):
    """Gives the families that were built so far, in order."""
    (tmp_path / "linked").touch()
    return lambda: [name.split("-")[0] for name in (tmp_path / "linked").read_text().split()]


def multiply():
    x = torch.arange(36.0).view(4, 3, 3)
    assert P.matmul(x, x).tolist() == (x[..., None] * x[:, None]).sum(2).tolist()


def multiply_with_our_kernels():
    assert f"[{ISA}]" in P.explain(multiply)


def test_only_what_is_used_is_built_with_a_progress_line(built, capfd):
    multiply_with_our_kernels()
    multiply_with_our_kernels()
    assert built() == ["contraction"]
    assert capfd.readouterr().err.count(f"compiling contraction-float32-{ISA} (once) ..") == 1


def test_from_several_threads(built):
    with ThreadPoolExecutor(4) as pool:
        for call in [pool.submit(multiply) for _ in range(4)]:
            call.result()
    assert built() == ["contraction"]


def test_from_several_forked_workers(built):
    workers = [start_process(multiply_with_our_kernels) for _ in range(4)]
    assert list(map(exit_code, workers)) == [0] * 4
    assert built() == ["contraction"]


def test_in_a_worker_forked_while_another_thread_builds(built, use_compiler, tmp_path):
    use_compiler(HELD_BACK, then=COPYING)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(multiply)
        wait_for(tmp_path / "started")
        worker = start_process(multiply_with_our_kernels)
        (tmp_path / "go").touch()
        assert exit_code(worker) == 0
        call.result()
    assert built() == ["contraction"]


def test_inside_a_backward_pass(built):
    x = torch.ones(4, 3, 3, requires_grad=True)
    with _native.without_kernels():
        loss = P.matmul(x, x).square().sum()
    assert built() == []
    loss.backward()
    assert built() == ["contraction"] and x.grad.unique().tolist() == [36]


@pytest.mark.parametrize("kind", [TorchDispatchMode, TorchFunctionMode])
def test_a_mode_sees_nothing_of_a_build(kind, built):
    x, seen = torch.ones(4, 3, 3), []

    def record(self, function, types, args=(), kwargs=None):
        seen.append(function)
        return function(*args, **(kwargs or {}))

    hook = "__torch_dispatch__" if kind is TorchDispatchMode else "__torch_function__"
    with type("Recording", (kind,), {hook: record})():
        P.matmul(x, x)
        first = seen.copy()
        P.matmul(x, x)
    assert built() == ["contraction"] and first and seen == first * 2


def test_inside_a_compiled_graph(built, fresh_compiler):
    x = torch.ones(4, 3, 3)
    compiled = torch.compile(lambda x: P.matmul(x, x), fullgraph=True, backend="aot_eager")
    assert compiled(x).unique().tolist() == [3] and built() == ["contraction"]


def test_dynamo_does_not_trace_a_build_between_two_graphs(built, fresh_compiler):
    @torch.compiler.disable(recursive=False)
    def untraced(x):
        return torch.ops.paddle_ops.matmul_v2.default._op(x, x, False, False)

    result = torch.compile(lambda x: untraced(x + 1) + 1, backend="eager")(torch.zeros(4, 3, 3))
    assert result.unique().tolist() == [4] and built() == ["contraction"]
    traced = {code().co_filename for code in torch._dynamo.convert_frame.input_codes.seen if code()}
    assert __file__ in traced and not [name for name in traced if "torch_paddle_ops/" in name]


def warnings_of(*calls):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for call in calls:
            call()
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("compiler", "cause"),
    [
        ("echo it broke; exit 1", "it broke"),
        ("for output; do :; done; echo no library > $output", "file too short"),
    ],
    ids=["not built", "not loadable"],
)
def test_a_failure_warns_once_and_is_not_tried_again(use_compiler, capfd, compiler, cause):
    use_compiler(then=compiler)
    (warning,) = warnings_of(multiply, multiply, lambda: _native.use_isa(ISA), multiply)
    assert "ATen's slower kernels" in warning and cause in warning
    assert capfd.readouterr().err.count("compiling") == 1
    assert f"[{ISA}]" not in P.explain(multiply)


def test_without_a_compiler_every_family_shares_one_warning(monkeypatch):
    def differentiate_everything():
        x = (2 * torch.eye(3, dtype=torch.float64)).requires_grad_()
        P.linalg.det(P.add(P.matmul(x, x), x)).backward()
        torch.testing.assert_close(x.grad, 180 * torch.eye(3, dtype=torch.float64))

    monkeypatch.setenv("CXX", "no-such-compiler")
    (warning,) = warnings_of(multiply, differentiate_everything)
    assert "no C++ compiler" in warning


def test_a_failure_on_gpus_warns_once_too(use_compiler, capfd):
    use_compiler(then="echo it broke; exit 1")

    def use_two_gpus():
        for family, device in [("map", "cuda:0"), ("map", "cuda:1"), ("lu", "cuda:0")]:
            assert _native._find_kernels(None, family, device, "float32") is None

    (warning,) = warnings_of(use_two_gpus)
    assert "it broke" in warning
    assert capfd.readouterr().err.count("compiling") == 1
