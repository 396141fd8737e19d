"""Under `P.accelerate` our kernels run, and torch's behaviour is kept."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch import func
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds

from ..helpers import PRECISE, complaint, declined, kernels, name_of, random, rerouted
from ..linalg.samples import well_conditioned

CALLS = {
    "matmul": lambda x: x.unsqueeze(1) @ x[:5],
    "vector": lambda x: torch.matmul(x, x[0, 0]),
    "bmm": lambda x: torch.bmm(x, x.mH),
    "einsum": lambda x: torch.einsum("bij,bkj->bik", x, x),
    "baddbmm": lambda x: torch.baddbmm(x[0], x, x, alpha=0.5),
    "vecdot": lambda x: torch.linalg.vecdot(x, x[:, :1], dim=1),
    "slogdet": lambda x: torch.slogdet(x).logabsdet,
    "sign": lambda x: torch.linalg.slogdet(x).sign * x[:, 0, 0],
    "logdet": lambda x: torch.logdet(x * x.new_ones(3).diag() + 3 * x.new_ones(3).diag()),
    "det": torch.det,
    "linalg.det": torch.linalg.det,
    "inv": torch.linalg.inv,
    "inverse": lambda x: x.inverse(),
}
# The operator under which the report lists each call.
OPERATORS = {
    **dict.fromkeys(["matmul", "vector"], "matmul"),
    **{name: name for name in ["bmm", "baddbmm", "einsum", "vecdot"]},
    **dict.fromkeys(["slogdet", "sign", "logdet"], "slogdet"),
    **dict.fromkeys(["det", "linalg.det"], "det"),
    **dict.fromkeys(["inv", "inverse"], "inv"),
}


@pytest.fixture(autouse=True)
def _at_any_size():
    with (
        _thresholds.limits("cpu", rerouted_matrix=1, rerouted_transformed=1),
        _thresholds.limits("cuda", rerouted_matrix=1, rerouted_transformed=1),
    ):
        yield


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
    assert OPERATORS[call] in rerouted(report)
    assert_close(actual, outcome(CALLS[call], x))


@pytest.mark.parametrize("call", CALLS)
def test_inference_mode_and_autocast(call, device_type):
    x = well_conditioned((200, 3, 3), torch.float32, device_type)
    for mode in (torch.inference_mode, partial(torch.autocast, device_type, torch.bfloat16)):
        with mode():
            expected = CALLS[call](x)
            with P.accelerate() as report:
                actual = CALLS[call](x)
        assert rerouted(report) & {OPERATORS[call], "bmm"}  # autocast may act on einsum's steps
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

    with P.accelerate() as report:
        actual = transforms()
    assert OPERATORS[call] in rerouted(report)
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
        (torch.baddbmm, ones(4), ones(500, 3, 3), ones(500, 3, 3)),
        (torch.einsum, "bij,bjk->bq", ones(500, 3, 3), ones(500, 3, 3)),
        (torch.linalg.vecdot, ones(500, 3), ones(500, 4)),
        (torch.slogdet, ones(500, 3, 4)),
        (torch.det, ones(500, 3, 3, dtype=torch.float16)),
        (torch.logdet, ones(500, 3, 3, dtype=torch.int64)),
        (torch.linalg.inv, ones(3)),
        (torch.linalg.inv, singular),
        *[(torch.matmul, *[ones(500, 3, 3, dtype=torch.int32)] * 2)] * (device_type == "cuda"),
    ]
    with P.accelerate() as report:
        actual = [complaint(*call) for call in calls]
    assert declined(report, "arguments") == {
        "matmul",
        "bmm",
        "slogdet",
        "det",
        "inv",
        "einsum",
        "baddbmm",
        "vecdot",
    }
    assert declined(report, "singular") == {"inv"}
    assert actual == [complaint(*call) for call in calls]


def test_inv_raises_wherever_torch_finds_a_zero_pivot(device_type):
    """Whether a matrix of rank 2 has a zero pivot depends on rounding, and ours is not LAPACK's."""
    x = well_conditioned((64, 3, 3), torch.float32, device_type)
    raised = taken = 0
    for _ in range(100):
        x[5] = (random((3, 2), torch.int32) @ random((2, 3), torch.int32)).to(x) / 7
        fails = torch.linalg.inv_ex(x).info.any()
        raised += fails
        expectation = pytest.raises(torch.linalg.LinAlgError) if fails else nullcontext()
        with P.accelerate() as report, expectation:
            assert torch.linalg.inv(x).isfinite().all()
        assert declined(report, "singular") or (rerouted(report) and not fails)
        taken += "inv" in rerouted(report)
    assert raised and taken


def test_inv_asks_torch_about_one_doubtful_matrix(device_type):
    x = torch.eye(12, device=device_type)
    x[0, 1] = x[1, 0] = 1 - 2**-20
    expected = torch.linalg.inv(x)
    with P.accelerate():
        assert_close(torch.linalg.inv(x), expected, rtol=1e-3, atol=0)
        with pytest.raises(torch.linalg.LinAlgError):
            torch.linalg.inv(0 * x)


def test_triangular_matrices_and_poses_are_as_exact_as_in_torch(device_type):
    x = (random((64, 12, 12), torch.float32).triu(1) * 10 + torch.eye(12)).to(device_type)
    by_columns = x.mT.contiguous().mT
    poses = torch.eye(4, device=device_type).repeat(500, 1, 1)
    poses[:, :3] = random((500, 3, 4), torch.float32) * torch.tensor([1, 1, 1, 1000])
    poses = poses.mT.contiguous().mT
    with P.accelerate() as report:
        assert torch.det(by_columns).eq(1).all() and torch.det(x.mT.contiguous()).eq(1).all()
        assert torch.equal(torch.linalg.inv(poses)[:, 3], poses[:, 3])
        inverse = torch.linalg.inv(by_columns)
        singular = torch.slogdet(x.new_tensor([[1, 3], [1, 3]]))
    assert rerouted(report) >= {"det", "inv", "slogdet"}
    assert all(route.rerouted for route in report if route.op != "matmul")
    exact = torch.linalg.solve_triangular(x.double(), torch.eye(12).to(x).double(), upper=True)
    assert ((inverse - exact).norm(dim=(1, 2)) < 2e-5 * exact.norm(dim=(1, 2))).all()
    assert [t.item() for t in singular] == [0, -torch.inf]


@pytest.mark.parametrize("n", [2, 3, 8, 30])
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64], ids=name_of)
def test_a_tiny_pivot_cancels_between_inv_and_det(dtype, n, device_type):
    """As it does in torch for a matrix stored by columns, of which both take the same factors."""
    u, _, vh = torch.linalg.svd(random((200, n, n), dtype))
    u[..., -1] *= 1e-4
    x = (u @ vh).mT.contiguous().mT.to(device_type)

    def adjugate(x):
        return torch.linalg.inv(x) * torch.det(x)[:, None, None]

    exact = adjugate(x.to(torch.complex128))
    with P.accelerate() as report:
        rerouted_result = adjugate(x)
    assert rerouted(report) >= {"inv", "det"}
    for actual in (rerouted_result, P.linalg.inv(x) * P.linalg.det(x)[:, None, None]):
        assert ((actual - exact).norm(dim=(1, 2)) < 5e-6 * exact.norm(dim=(1, 2))).all()


@pytest.mark.parametrize("n", [2, 3, 6, 30])
def test_an_infinite_entry_gives_the_limit_of_a_growing_one(n, device_type):
    """Torch gives that limit for some matrices, and NaN for others."""
    x = well_conditioned((n, n, n), torch.float32, device_type).contiguous()
    x[range(n), range(n), torch.randperm(n)] = -torch.inf
    x[0] = torch.tensor([torch.inf] + [2.0] * (n - 1)).diag()
    large = x.double().nan_to_num(posinf=1e200, neginf=-1e200)
    large = large / large.abs().amax(-1, keepdim=True).clamp(min=1)
    with P.accelerate() as report:
        sign, logarithm = torch.slogdet(x.requires_grad_())
        assert_close((sign, torch.det(x)), (large.det().sign().float(), sign * torch.inf))
        assert logarithm.eq(torch.inf).all()
        assert_close(torch.autograd.grad(logarithm[0], x)[0][0], x[0].diag().reciprocal().diag())
    assert rerouted(report) == {"slogdet", "det"}


@pytest.mark.parametrize("inference", [False, True])
def test_an_operand_that_torch_copies_may_change_afterwards(inference, device_type):
    with torch.inference_mode(inference):
        h = random((2, 1, 3, 3), device=device_type)
    y = random((4, 3, 3), device=device_type, requires_grad=True)
    expected = torch.autograd.grad((h @ y).sum(), y)
    with P.accelerate() as report:
        product = h @ y
    with torch.inference_mode(inference):
        h += 1
    assert rerouted(report) == {"matmul"}
    assert_close(torch.autograd.grad(product.sum(), y), expected)


@pytest.mark.parametrize("call", CALLS)
def test_the_profiler_counts_torchs_flops(call):
    x = well_conditioned((200, 3, 3), torch.float32).contiguous().requires_grad_()

    def flops():
        activities = [torch.profiler.ProfilerActivity.CPU]
        with torch.profiler.profile(activities=activities, with_flops=True) as profile:
            outcome(CALLS[call], x)
        names = ("aten::mm", "aten::bmm") if call == "matmul" else "aten::"
        return sum(event.flops or 0 for event in profile.events() if event.name.startswith(names))

    with P.accelerate() as report:
        actual = flops()
    assert actual == flops() > 0
    if call in ("matmul", "bmm", "baddbmm", "einsum"):
        assert call.replace("einsum", "bmm") in rerouted(report)
    else:
        assert OPERATORS[call] in declined(report, "flops")


def test_unusual_tensors_take_torchs_path():
    class Marked(torch.Tensor):
        pass

    x = random((200, 3, 3))
    with P.accelerate() as report:
        assert (x.to("meta") @ x.to("meta")).shape == x.shape
        assert_close(x[0].to_sparse() @ x[1], P.matmul(x[0], x[1]))
        assert not rerouted(report)
        assert type(x.as_subclass(Marked) @ x) is Marked
        assert (x[:0] @ x[:0]).shape == (0, 3, 3)
        assert_close(torch.matmul(x, x, out=torch.empty_like(x)), P.matmul(x, x))
    assert declined(report, "as fast") >= {"matmul"}  # the empty product


@pytest.mark.parametrize("call", CALLS)
def test_nothing_is_rerouted_or_counted_after_a_block(call, device_type):
    x = well_conditioned((200, 3, 3), torch.float32, device_type)
    with P.accelerate():
        assert kernels(CALLS[call], x)
    counted = _native.module.route_snapshot().rows()
    assert not kernels(CALLS[call], x)
    assert _native.module.route_snapshot().rows() == counted


def test_an_outer_product_with_long_rows_is_taken_only_in_training():
    short, long = random((500, 3)), random((500, 40))
    with P.accelerate() as report:
        for x in (short, long, long.detach().requires_grad_()):
            assert_close(torch.einsum("bi,bj->bij", x, x), x[..., None] * x[:, None])
    routes = [(route.shapes[0][1], route.rerouted) for route in report]
    assert sorted(routes) == [(3, True), (40, False), (40, True)]


def test_baddbmm_rounds_once_and_ignores_its_start_if_beta_is_zero(device_type):
    x = torch.full((500, 2, 2), 200.0, dtype=torch.float16, device=device_type)
    with P.accelerate() as report:
        assert torch.baddbmm(-300 * x, x, x).eq(20_000).all()  # the product alone overflows
        assert torch.baddbmm(x * torch.nan, x, x, beta=0, alpha=0.5).eq(40_000).all()
    assert [(route.rerouted, route.calls) for route in report] == [(True, 2)]


def test_our_own_calls_to_blas_are_not_rerouted(device_type):
    x = random((2, 300, 300), device=device_type)
    with _thresholds.limits(device_type, blas_side=256), P.accelerate() as report:
        assert kernels(P.matmul, x, x) == ["blas"]
        torch.bmm(x, x)
    assert [(route.op, route.calls) for route in report] == [("bmm", 1)]


def test_torchscript_is_rerouted():
    scripted = torch.jit.CompilationUnit("def f(x): return torch.det(x @ x)\n").f
    x = random((200, 3, 3))
    with P.accelerate() as report:
        actual = scripted(x)
    assert_close(actual, scripted(x))
    assert rerouted(report) == {"matmul", "det"}
