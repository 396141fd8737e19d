"""CUDA kernels are compiled at their first launch, anywhere. If that fails, ATen's stand in."""

import random
import re
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds
from torch_paddle_ops._build import instances, nvrtc, toolchain

from ..helpers import rerouting_at_any_size
from ..mock_gpu import mock_gpu
from ..operators import ROWS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is for Linux")


@pytest.fixture
def gpu():
    with mock_gpu() as mock:
        yield mock


@contextmanager
def fallback_warnings():
    """At the end, the list holds their texts."""
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield texts
    texts += [str(w.message) for w in caught if "ATen's slower kernels" in str(w.message)]


def square(device="cpu"):
    x = torch.ones(50, 3, 3, device=device)
    return P.matmul(x, x)


# ---- On a mock GPU


def test_an_instance_is_loaded_once_and_explain_names_it(gpu):
    line = P.explain(square)
    assert re.fullmatch(r"matmul_v2 \[cuda\] tiny float32 .* by tiny_kernel<float,int,1,0>", line)
    assert P.explain(square) == line
    assert (gpu.variable("loads").value, gpu.variable("launches").value) == (1, 2)


def test_explain_names_every_instance_of_a_plan_on_its_line(gpu):
    gpu.skip_compiling()
    x = torch.ones(100_000, 3, requires_grad=True)
    lines = P.explain(lambda: P.maximum(x, x[0]).sum().backward()).splitlines()
    assert lines[-1].endswith(
        " by map_kernel<elementwise::Extreme<true>::Gradient,float,1> and add_parts_kernel<float>"
    )


def test_threads_without_a_context_launch_at_once(gpu):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: square(), range(200)))
    assert gpu.variable("launches").value == 200 and gpu.variable("loads").value <= 4


def test_a_kernel_may_use_all_the_shared_memory(gpu):
    gpu.skip_compiling()
    assert "medium" in P.explain(P.slogdet, torch.eye(160))
    assert gpu.variable("launches").value == 1


def test_a_thousand_small_problems_share_a_few_kernels(gpu):
    gpu.skip_compiling()
    draw = random.Random(0)
    for _ in range(1000):
        m, k, n, batch = (draw.randint(1, draw.choice([4, 12, 60])) for _ in range(4))
        x, y = torch.empty(batch, m, k), torch.empty(draw.choice([1, batch]), k, n)
        P.matmul(x, y if draw.random() < 0.5 else y.mT.contiguous().mT)
    assert 1 < len(gpu.asked) <= 8, gpu.asked


@pytest.mark.parametrize("sides", [(3, 3, 3), (4, 4, 1), (1, 12, 1), (9, 9, 9)], ids=str)
def test_a_thousand_batch_sizes_share_a_few_kernels(sides, gpu):
    gpu.skip_compiling()
    m, k, n = sides
    x, y = torch.empty(101_000, m, k), torch.empty(101_000, k, n)
    for batch in range(100_000, 101_000):
        P.matmul(x[:batch], y[:batch])
    assert 1 <= len(gpu.asked) <= 4, gpu.asked


def test_a_problem_is_specialised_from_a_number_of_bytes(gpu):
    gpu.skip_compiling()
    for threshold in (3 * 450 * 4 + 100, 3 * 450 * 4 - 100):
        with _thresholds.limits("cpu", specialised_bytes=threshold):
            square()
    assert len(gpu.asked) == 2


def break_compiler(monkeypatch, after=0):
    """All instances but the first few then fail. Returns the list of those asked for."""
    asked = []

    def build(instance):
        asked.append(instance)
        if len(asked) > after:
            raise toolchain.BuildError("it broke")
        return "paddle_ops", b"\x7fELF"

    monkeypatch.setattr(instances, "build", build)
    return asked


def results(function, inputs):
    """The outputs, and the gradients of their sum."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    outputs = torch.utils._pytree.tree_leaves(function(*inputs))
    sums = [out.sum() for out in outputs if out.requires_grad]
    if not sums:
        return outputs, [torch.zeros_like(x) for x in inputs]
    return outputs, torch.autograd.grad(sum(sums), inputs, materialize_grads=True)


@pytest.mark.parametrize("name", ROWS)
def test_aten_stands_in_for_every_operator(name, monkeypatch):
    row = ROWS[name]
    inputs = row.inputs()
    with _native.without_kernels():
        expected = results(row.ours, inputs)
    asked = break_compiler(monkeypatch)
    with mock_gpu(), fallback_warnings() as warned:
        for _ in range(2):
            assert_close(results(row.ours, inputs), expected)
    assert len(asked) == len(warned) == 1 and "it broke" in warned[0]


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if row.rerouted])
def test_aten_stands_in_for_a_rerouted_call(name, monkeypatch):
    row = ROWS[name]
    inputs = row.inputs()
    expected, asked = results(row.reference, inputs), break_compiler(monkeypatch)
    with mock_gpu(), fallback_warnings() as warned, rerouting_at_any_size():
        for _ in range(2):
            assert_close(results(row.reference, inputs), expected)
    assert len(asked) == len(warned) == 1


# A call, its operand's shape, and how many of its kernels compile before one fails.
LATE_FAILURES = {
    "split sum": (lambda x: P.dot(x, x), (100_000,), 1),
    "careful LU": (P.slogdet, (5, 3, 3), 1),
    "after ATen's LU": (P.slogdet, (200, 200), 2),
    "cofactor change": (lambda x: torch.ops.paddle_ops._cofactor_change(x, x), (5, 3, 3), 0),
    "spoil": (lambda x: torch.ops.paddle_ops._spoil(x, x), (5,), 0),
}


@pytest.mark.parametrize("name", LATE_FAILURES)
def test_aten_takes_over_at_any_kernel_of_a_call(name, monkeypatch):
    function, shape, compiled = LATE_FAILURES[name]
    x = torch.randn(shape, dtype=torch.float64)
    with _native.without_kernels():
        expected = function(x)
    asked = break_compiler(monkeypatch, after=compiled)
    with mock_gpu(), fallback_warnings() as warned:
        assert_close(function(x), expected)
    assert len(asked) == compiled + 1 and len(warned) == 1


@pytest.mark.parametrize("cause", ["no kernel image", "no-such-driver", "no NVRTC"])
def test_the_warning_gives_the_cause(cause, gpu, monkeypatch):
    if cause == "no kernel image":
        gpu.variable("refuses_to_load").value = 1
    elif cause == "no-such-driver":
        _native.use_driver(cause)
    else:
        monkeypatch.setattr(torch.version, "cuda", "77.0")
        monkeypatch.setattr(nvrtc, "identity", nvrtc.find.__wrapped__)
    with fallback_warnings() as warned:
        assert square().eq(3).all() and "[aten]" in P.explain(square)
    assert len(warned) == 1 and cause in warned[0]


def test_a_warning_that_is_an_error_is_raised_every_time(gpu, monkeypatch):
    break_compiler(monkeypatch)
    for _ in range(2):
        with warnings.catch_warnings(), pytest.raises(RuntimeWarning, match="it broke"):
            warnings.simplefilter("error")
            square()


def test_an_interrupted_compilation_is_no_failure(gpu, monkeypatch):
    def interrupt(instance):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(instances, "build", interrupt)
        square()
    assert "[cuda]" in P.explain(square)


# ---- On a real one


@pytest.fixture
def nothing_is_loaded(cuda):
    _native.use_driver()
    yield
    _native.use_driver()


def step(x, y, matmul=P.matmul, multiply=P.multiply, det=P.linalg.det):
    loss = det(multiply(matmul(x, y), y[0]) / 9 + torch.eye(3, device=x.device)).sum()
    return loss.detach(), *torch.autograd.grad(loss, (x, y))


@pytest.fixture
def operands(cuda, nothing_is_loaded):
    """And what `step` must give for them."""
    x, y = (torch.rand(s, dtype=torch.float64, requires_grad=True) for s in [(500, 3, 3), (3, 3)])
    expected = [t.to(cuda) for t in step(x, y, torch.matmul, torch.mul, torch.det)]
    on_gpu = [t.detach().to(cuda).requires_grad_() for t in (x, y)]
    torch.cuda.synchronize()
    return *on_gpu, expected


def test_first_use_on_a_side_stream_and_in_autograds_thread(operands):
    *inputs, expected = operands
    with torch.cuda.stream(torch.cuda.Stream()):
        assert_close(step(*inputs), expected)


def test_first_use_in_a_thread_that_has_not_used_cuda(operands):
    x, y, _ = operands
    expected = x @ y
    torch.empty_like(x)  # the result then comes from torch's cache, without a call of CUDA
    with ThreadPoolExecutor(1) as pool:
        assert_close(pool.submit(P.matmul, x, y).result(), expected)


def test_first_use_while_a_graph_is_captured(operands):
    *inputs, expected = operands
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = step(*inputs)
    graph.replay()
    assert_close(captured, expected)


def test_first_use_in_a_compiled_graph(operands, fresh_compiler):
    *inputs, expected = operands
    compiled = torch.compile(P.matmul, backend="aot_eager", fullgraph=True)
    assert_close(step(*inputs, matmul=compiled), expected)


def test_aten_stands_in_on_a_real_gpu(operands, monkeypatch):
    *inputs, expected = operands
    break_compiler(monkeypatch, after=0)
    with fallback_warnings() as warned:
        assert_close(step(*inputs), expected)
    assert len(warned) == 1
