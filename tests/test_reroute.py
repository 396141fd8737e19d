"""P.accelerate and its kin: our kernels run, and torch's behaviour is kept."""

import threading
import warnings
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch import func
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import torch_paddle_ops as P
from torch_paddle_ops import _native

from .helpers import PRECISE, complaint, kernels, name_of, random, run_python
from .programs import inputs, value_and_grads
from .slogdet_samples import well_conditioned

CALLS = {
    "matmul": lambda x: x.unsqueeze(1) @ x[:5],
    "vector": lambda x: torch.matmul(x, x[0, 0]),
    "bmm": lambda x: torch.bmm(x, x.mH),
    "einsum": lambda x: torch.einsum("bij,bkj->bik", x, x),
    "slogdet": lambda x: torch.slogdet(x).logabsdet,
    "sign": lambda x: torch.linalg.slogdet(x).sign * x[:, 0, 0],
    "logdet": lambda x: torch.logdet(x * x.new_ones(3).diag() + 3 * x.new_ones(3).diag()),
    "det": torch.det,
    "linalg.det": torch.linalg.det,
    "inv": torch.linalg.inv,
    "inverse": lambda x: x.inverse(),
}


@pytest.fixture(autouse=True)
def _at_any_size():
    with _native.limits("cpu", rerouted_matrix=1), _native.limits("cuda", rerouted_matrix=1):
        yield


def is_on():
    return kernels(torch.det, torch.eye(2)) == ["small"]


def taken(report):
    return {route.op for route in report if route.rerouted}


def outcome(call, x):
    """The result, its layout, and derivatives to second order."""
    out = call(x)
    (first,) = torch.autograd.grad(out.sin().sum().real, x, create_graph=True)
    return out, out.stride(), first, torch.autograd.grad(first.abs().square().sum(), x)


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
@pytest.mark.parametrize("call", CALLS)
def test_gives_torchs_results_and_derivatives(call, dtype, device_type):
    x = well_conditioned((200, 3, 3), dtype, device_type).contiguous().requires_grad_()
    with P.accelerate() as report:
        actual = outcome(CALLS[call], x)
    assert taken(report)
    assert_close(actual, outcome(CALLS[call], x))


@pytest.mark.parametrize("call", CALLS)
def test_inference_mode_and_autocast(call, device_type):
    x = well_conditioned((200, 3, 3), torch.float32, device_type)
    for mode in (torch.inference_mode, partial(torch.autocast, device_type, torch.bfloat16)):
        with mode():
            expected = CALLS[call](x)
            with P.accelerate() as report:
                actual = CALLS[call](x)
        assert taken(report)
        assert_close(actual, expected, rtol=2e-2, atol=2e-2)
        assert actual.is_inference() == expected.is_inference()


@pytest.mark.parametrize("call", CALLS)
def test_torch_func(call, device_type):
    x = well_conditioned((2, 200, 3, 3), device=device_type)

    def transforms():
        def loss(x):
            return CALLS[call](x).sin().sum()

        return (
            func.vmap(CALLS[call])(x),
            func.vmap(func.grad(loss))(x),
            func.jvp(CALLS[call], (x[0],), (x[1],)),
            func.functionalize(loss)(x[0]),
        )

    with P.accelerate():
        actual = transforms()
    assert_close(actual, transforms())


def test_errors_are_torchs(device_type):
    def ones(*shape, dtype=torch.float32):
        return torch.ones(shape, dtype=dtype, device=device_type)

    singular = well_conditioned((500, 3, 3), torch.float32, device_type)
    singular[77] = torch.tensor([[1.0, 2, 3], [2, 4, 6], [0, 1, 5]])
    calls = [
        (torch.matmul, ones(500, 3, 3), ones(500, 4, 3)),
        (torch.matmul, ones(500, 3, 3), ones(400, 3, 3)),
        (torch.matmul, ones(500, 3, 3), ones()),
        (torch.matmul, ones(500, 3, 3), ones(500, 3, 3, dtype=torch.complex64)),
        (torch.matmul, *[ones(500, 3, 3, dtype=torch.bool)] * 2),
        (torch.bmm, ones(500, 3, 3), ones(1, 3, 3)),
        (torch.bmm, ones(500, 3, 3), ones(3, 3)),
        (torch.slogdet, ones(500, 3, 4)),
        (torch.det, ones(500, 3, 3, dtype=torch.float16)),
        (torch.logdet, ones(500, 3, 3, dtype=torch.int64)),
        (torch.linalg.inv, ones(3)),
        (torch.linalg.inv, singular),
        *[(torch.matmul, *[ones(500, 3, 3, dtype=torch.int32)] * 2)] * (device_type == "cuda"),
    ]
    with P.accelerate():
        actual = [complaint(*call) for call in calls]
    assert actual == [complaint(*call) for call in calls]


def test_inv_raises_wherever_torch_finds_a_zero_pivot(device_type):
    """On matrices of rank 2, rounding decides, and ours differs from LAPACK's."""
    x = well_conditioned((64, 3, 3), torch.float32, device_type)
    raised = 0
    for _ in range(100):
        x[5] = (random((3, 2), torch.int32) @ random((2, 3), torch.int32)).to(x) / 7
        fails = torch.linalg.inv_ex(x).info.any()
        raised += fails
        with P.accelerate(), pytest.raises(torch.linalg.LinAlgError) if fails else nullcontext():
            assert torch.linalg.inv(x).isfinite().all()
    assert 0 < raised < 100


def test_unusual_tensors_take_torchs_path():
    class Marked(torch.Tensor):
        pass

    x = random((200, 3, 3))
    with P.accelerate() as report:
        assert (x.to("meta") @ x.to("meta")).shape == x.shape
        assert_close(x[0].to_sparse() @ x[1], x[0].mm(x[1]))
        assert not taken(report)
        assert type(x.as_subclass(Marked) @ x) is Marked
        assert (x[:0] @ x[:0]).shape == (0, 3, 3)
        assert_close(torch.matmul(x, x, out=torch.empty_like(x)), P.matmul(x, x))


@pytest.mark.parametrize("on_in_forward", [False, True])
@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_may_be_replayed_on_the_other_side_of_the_switch(on_in_forward, reentrant):
    def step(x, y):
        return (x @ y).det().sum()

    x, y = (random((200, 3, 3), requires_grad=True) for _ in range(2))
    with P.accelerate() if on_in_forward else nullcontext():
        loss = checkpoint(step, x, y, use_reentrant=reentrant)
    with nullcontext() if on_in_forward else P.accelerate():
        loss.backward()
    assert_close((x.grad, y.grad), torch.autograd.grad(step(x, y), (x, y)))


def test_nests_and_is_undone_after_an_exception():
    registrations = torch._C._dispatch_dump("aten::bmm")
    assert not is_on()
    with pytest.raises(KeyError), warnings.catch_warnings():
        warnings.simplefilter("error")
        with P.accelerate():
            with P.accelerate():
                assert is_on()
            assert P.enable() is P.enable()
            P.disable(), P.disable()
            assert is_on()
            raise KeyError
    assert not is_on()
    assert registrations == torch._C._dispatch_dump("aten::bmm")


@pytest.mark.parametrize("call", CALLS)
def test_nothing_is_rerouted_or_counted_after_a_block(call, device_type):
    x = well_conditioned((200, 3, 3), torch.float32, device_type)
    with P.accelerate():
        assert kernels(CALLS[call], x)
    counted = _native.module.route_snapshot().rows()
    assert not kernels(CALLS[call], x)
    assert _native.module.route_snapshot().rows() == counted


def test_another_librarys_override_is_back_after_a_block():
    script = (
        "import torch, torch_paddle_ops as P\n"
        "theirs = torch.library.Library('aten', 'IMPL')\n"
        "theirs.impl('linalg_det', torch.trace, 'CompositeImplicitAutograd')\n"
        "det = lambda: torch.linalg.det(torch.eye(3)).item()\n"
        "print(det(), P.accelerate(det)(), det(), P.accelerate(det)(), det())"
    )
    assert run_python("-c", script).stdout == "3.0 1.0 3.0 1.0 3.0\n"


def test_enable_outlasts_a_block_and_decorators_work():
    with P.accelerate():
        P.enable()
    assert is_on()
    P.disable()
    assert P.accelerate()(is_on)() and P.accelerate(is_on)() and not is_on()


def test_the_report_lists_calls_by_operator_and_shape(device_type):
    small, large = random((300, 3, 3), device=device_type), random((300, 300), device=device_type)
    with P.accelerate() as outer:
        small @ small
        with P.accelerate() as inner:
            small @ small, large @ large
    small @ small
    assert [(r.op, r.shapes[0], r.dtype, r.rerouted, r.calls) for r in outer] == [
        ("matmul", (300, 3, 3), torch.float64, True, 2),
        ("matmul", (300, 300), torch.float64, False, 1),
    ]
    assert [route.calls for route in inner] == [1, 1]
    assert "[300, 300] [300, 300]: declined: torch is as fast" in str(inner)


def test_the_report_does_not_grow_without_end():
    with P.accelerate() as report:
        for n in range(1, 1200):
            torch.ones(n) @ torch.ones(n)
    assert len(list(report)) < 1005 and sum(route.calls for route in report) == 1199


def test_our_vendor_class_does_not_come_back(device_type):
    x = random((2, 300, 300), device=device_type)
    with P.accelerate() as report:
        assert kernels(P.matmul, x, x) == ["vendor"]
    assert not list(report)


def test_it_may_be_switched_while_other_threads_multiply():
    x, stop, results = random((200, 3, 3)), threading.Event(), []
    expected = x @ x

    def work():
        while not stop.is_set():
            results.append(torch.allclose(x @ x, expected) and torch.allclose(x.bmm(x), expected))

    thread = threading.Thread(target=work)
    thread.start()
    while len(results) < 300 and thread.is_alive():
        with P.accelerate():
            x @ x
    stop.set(), thread.join()
    assert len(results) >= 300 and all(results)


def test_torchscript_is_rerouted():
    scripted = torch.jit.CompilationUnit("def f(x): return torch.det(x @ x)\n").f
    x = random((200, 3, 3))
    with P.accelerate() as report:
        actual = scripted(x)
    assert_close(actual, scripted(x))
    assert taken(report) == {"matmul", "det"}


def plain_torch(x, w):
    y = x.unsqueeze(1) @ x[:2]
    return (y.det().sum() + torch.linalg.inv(x).bmm(x.mT).sum() + (y @ w).sum()) * x.logdet().sum()


def test_compiled_and_exported_code_stay_torchs(device_type, fresh_compiler):
    compiled = torch.compile(P.accelerate()(plain_torch), fullgraph=True, dynamic=True)
    for batch in (200, 300):
        args = inputs(device_type, batch)
        with P.accelerate():
            actual = value_and_grads(compiled, *args)
        assert_close(actual, value_and_grads(plain_torch, *args))
    assert fresh_compiler["stats"]["unique_graphs"] == 1

    class Model(torch.nn.Module):
        forward = staticmethod(plain_torch)

    with P.accelerate():
        graph = torch.export.export(Model(), args).run_decompositions().graph
    assert "paddle_ops" not in str(graph)


def test_run_a_script(tmp_path):
    (tmp_path / "beside.py").write_text("N = 500")
    (tmp_path / "my script.py").write_text(
        "import sys, torch, beside\n"
        "print(__name__, sys.argv[1:], torch.eye(3).repeat(beside.N, 1, 1).det().sum().item())\n"
        "sys.exit(3)"
    )
    command = "-m", "torch_paddle_ops", "run"
    run = run_python(*command, "--report", tmp_path / "my script.py", "--report", "-h")
    assert (run.returncode, run.stdout) == (3, "__main__ ['--report', '-h'] 500.0\n")
    assert run.stderr.endswith("1 x det float32 [500, 3, 3]: rerouted\n")
    assert "there is no file 'absent.py'" in run_python(*command, "absent.py").stderr
