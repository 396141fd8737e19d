"""Matrices on which other implementations of slogdet, det and inv go wrong."""

import itertools
import math
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes
from torch_paddle_ops import _native, _thresholds

from ..helpers import COMPLEXES, FLOATS, PRECISE, name_of, precise, random
from .samples import KERNELS, check, well_conditioned

INF, NAN = math.inf, math.nan


@pytest.fixture(params=KERNELS)
def kernel(request, device):
    with _thresholds.limits(device, **KERNELS[request.param]):
        yield request.param


def embedded(rows, n, device, dtype=torch.float32):
    """The identity of size n, with these rows in its corner."""
    x = torch.eye(max(n, len(rows)), dtype=dtype)
    x[: len(rows), : len(rows)] = torch.tensor(rows, dtype=dtype)
    return x.to(device)


def logarithm(x):
    return P.slogdet(x)[1]


@pytest.mark.parametrize(
    ("rows", "sign", "expected"),
    [
        ((10 * np.eye(50)).tolist(), 1, 115.129),
        ((0.01 * np.eye(50)).tolist(), 1, -230.259),
        ([[3e38, 3e38], [-3e38, 3e38]], 1, 177.887),
        ([[1e-40, 0], [1e-40, 1]], 1, -92.103),
        ([[1e-40, 1], [1e-40, 2]], 1, -92.103),
        ([[1e30, 1e-30], [1e30, 2e-30]], 1, 0),
        ([[1e30, 1e30], [2e-30, 1e-30]], -1, 0),
        ([[1, 2], [2, 4]], 0, -INF),
        ([[0, 0], [0, 0]], 0, -INF),
        ([[3e38, 0], [3e38, 0]], 0, -INF),
    ],
)
def test_the_ends_of_the_range(rows, sign, expected, device, kernel):
    for n, dtype in itertools.product((2, 7, 40), (torch.float32, torch.complex64)):
        actual = P.slogdet(embedded(rows, n, device, dtype)).cpu()
        assert_close(actual, torch.tensor([sign, expected], dtype=dtype), rtol=0, atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
@pytest.mark.parametrize("side", [-1, -2])
def test_lines_scaled_across_the_whole_range(side, dtype, device, kernel):
    reach = 100 if dtype.to_real() == torch.float32 else 900
    for n in (3, 9, 33):
        x = well_conditioned((4, n, n), dtype, device)
        powers = torch.linspace(-reach, reach, n, dtype=torch.float64).round()[torch.randperm(n)]
        scales = (2**powers).unsqueeze(side).to(device, dtype.to_real())
        scaled = (x * scales).requires_grad_()
        sign, log = P.compat.slogdet(scaled)
        close = {"rtol": 0, "atol": 400 * n * torch.finfo(dtype).eps}
        assert_close((sign, log), torch.linalg.slogdet(x), **close)
        assert_close(grad(log.sum(), scaled)[0] * scales, torch.linalg.inv(x).mH, **close)


@pytest.mark.parametrize("bad", [NAN, INF])
@pytest.mark.parametrize("n", [1, 3, 6, 35])
def test_a_non_finite_entry_spoils_its_own_matrix_alone(bad, n, device, kernel):
    places = list(itertools.product({0, n // 2, n - 1}, repeat=2))
    for base in (well_conditioned((n, n)), torch.eye(n), torch.zeros(n, n)):
        x = base.float().repeat(len(places), 2, 1, 1)
        x[:, 1] = torch.eye(n)
        for matrix, place in enumerate(places):
            x[(matrix, 0, *place)] = bad
        x = x.to(device)
        for result in (*P.compat.slogdet(x), P.linalg.det(x), P.linalg.inv(x)):
            assert result[:, 0].isnan().all() and result[:, 1].isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
@pytest.mark.parametrize("n", [2, 6, 35])
def test_a_singular_matrix_spoils_only_a_gradient_that_asks_for_it(n, dtype, device, kernel):
    identity = torch.eye(n, dtype=dtype, device=device)
    x = torch.stack([identity, 0 * identity, torch.ones_like(identity)]).requires_grad_()
    only_first = torch.stack([identity, 0 * identity, 0 * identity])
    for f, signs in [
        (lambda x: logarithm(x).real, (1, -1, 2)),
        (lambda x: P.linalg.inv(x).diagonal(0, -2, -1).sum(-1).real, (-1, 2, -6)),
    ]:
        value = f(x)[0]
        for factor in signs:
            (slope,) = grad(value, x, create_graph=True)
            assert_close(slope, factor * only_first)
            value = (slope * identity).sum().real
        (slope,) = grad(f(x).sum(), x)
        assert_close(slope[0], signs[0] * identity)
        assert slope[1:].isnan().all()
    assert P.linalg.inv(x)[1:].isnan().all()


def test_forward_mode_at_a_singular_matrix():
    x = torch.stack([torch.eye(2), torch.zeros(2, 2)])
    slopes = func.jacfwd(logarithm)(x)
    assert_close(slopes[:, 0], x)
    assert slopes[0, 1].eq(0).all() and slopes[1, 1].isnan().all()
    for outer, inner in itertools.product((func.jacfwd, func.jacrev), repeat=2):
        first = outer(inner(lambda x: logarithm(x)[0]))(x)
        assert first[0, 0, 0, 0, 0, 0] == -1 and first[1].eq(0).all() and first.isfinite().all()
        second = outer(inner(lambda x: logarithm(x)[1]))(x)
        assert second[1, :, :, 1].isnan().all()
        third = outer(inner(lambda x: P.linalg.inv(x).sum((-2, -1))))(x)
        assert third[0].isfinite().all() and third[1, 1, :, :, 1].isnan().all()


def test_jvp_of_jvp():
    def slope(f):
        return lambda t: func.jvp(f, (t,), (torch.ones(()),))[1]

    x = torch.tensor([[2.0, 1], [1, 3]])
    curvature = slope(slope(lambda t: logarithm(x + t * torch.eye(2))))(torch.zeros(()))
    assert_close(curvature, torch.tensor(-0.6))


def test_vmap_of_hessian(device_type):
    x = torch.tensor([[1.0, 2], [4, 8]], device=device_type).diag_embed()
    assert func.vmap(func.hessian(logarithm))(x)[:, 0, 0, 0, 0].tolist() == [-1, -0.0625]


def test_the_laplacian_of_a_vandermonde_determinant(device_type):
    def laplacian(x):
        return func.hessian(lambda x: logarithm(torch.stack([x * 0 + 1, x, x * x], -1)))(x).trace()

    x = torch.tensor([[0.0, 1, 2], [0, 2, 4]], dtype=torch.float64, device=device_type)
    assert_close(func.vmap(laplacian)(x), x.new_tensor([-4.5, -1.125]))


@pytest.mark.parametrize(("cotangent", "expected"), [((1, 0), 1), ((0, 1j), 0)])
def test_the_phase_has_a_gradient(cotangent, expected, device_type):
    x = torch.tensor([[1j]], device=device_type, requires_grad=True)
    assert grad(P.slogdet(x), x, x.new_tensor(cotangent))[0].item() == expected


def test_a_real_sign_has_a_zero_gradient():
    x = torch.eye(2, requires_grad=True)
    assert grad(P.compat.slogdet(x).sign, x)[0].eq(0).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
def test_16_bit_matrices_are_computed_in_float32(dtype, device, kernel):
    for n in (3, 10, 40):
        x = (1000 * random((20, n, n))).to(device, dtype).requires_grad_()
        for f in (P.slogdet, P.linalg.inv):
            assert torch.equal(f(x.detach()), f(x.float()).to(dtype))
        assert torch.equal(*(grad(logarithm(t).sum(), x)[0] for t in (x, x.float())))


def cofactors_from_minors(x):
    x, n = precise(x).numpy(), x.shape[-1]
    minors = [[np.delete(np.delete(x, i, 0), j, 1) for j in range(n)] for i in range(n)]
    signs = (-1) ** np.add.outer(range(n), range(n))
    return torch.tensor(signs * np.linalg.det(np.array(minors))).conj()


@pytest.mark.parametrize("dtype", [torch.float32, *PRECISE], ids=name_of)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 26])
def test_the_gradient_of_a_singular_determinant_is_its_cofactors(n, dtype, device, kernel):
    regular = well_conditioned((n, n), dtype)
    shift = torch.eye(n, dtype=dtype).roll(1, 0).tril()  # every diagonal entry is zero
    batch = [regular, shift, shift.T, 0 * regular, regular[[0, *range(n - 1)]]]
    for lines in ([0], [n // 2], [n - 1], [0, n - 1]):
        batch += [regular.index_fill(axis, torch.tensor(lines), 0) for axis in (0, 1)]
    x = torch.stack(batch).to(device).requires_grad_()
    (actual,) = grad(P.linalg.det(x).real.sum(), x)
    expected = torch.stack([cofactors_from_minors(matrix) for matrix in x])
    assert_close(precise(actual), expected, rtol=0, atol=100 * n * torch.finfo(dtype).eps)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_cofactors_survive_a_determinant_out_of_range(scale, device, kernel):
    x = (scale * torch.eye(2, device=device)).requires_grad_()
    determinant = P.linalg.det(x)
    assert determinant == (INF if scale > 1 else 0)
    assert_close(grad(determinant, x)[0], x, atol=0, rtol=1e-6)


def by_definition(x):
    orders = torch.tensor(list(itertools.permutations(range(len(x)))))
    signs = torch.eye(len(x), dtype=x.dtype)[orders].det()
    return signs @ math.prod(x[i, columns] for i, columns in enumerate(orders.T))


def hard_for_cofactors(n, dtype):
    pose, graded = torch.eye(n), torch.ones(n)
    pose[0, -1], graded[0], graded[-1] = 400, 1e-3, 1e3
    low_ranks = [random((n, rank), dtype) @ random((rank, n), dtype) for rank in (n - 1, n - 2)]
    tiny = [torch.tensor([1.0] * (n - 1) + [1e-20]).diag(), 1e-9 * random((n, n), dtype)]
    exact = [
        torch.ones(n, n),
        torch.eye(n).roll(1, 0).tril(),
        torch.eye(n).triu().roll(2, 0).tril(-2),
    ]
    return [x.to(dtype) for x in (pose, graded.diag(), *low_ranks, *tiny, *exact)]


@pytest.mark.parametrize("dtype", [torch.float32, *PRECISE], ids=name_of)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_higher_derivatives_of_det_are_right_at_any_matrix(n, dtype, device):
    def orders(det, x, directions):
        x = x.clone().requires_grad_()
        slope = grad(det(x).real, x, create_graph=True)[0]
        for direction in directions[: n - 1]:
            slope = grad(slope, x, direction.to(x), create_graph=True)[0]
            yield precise(slope)

    for x in hard_for_cofactors(n, dtype):
        directions = random((2, n, n), dtype)
        exact = list(orders(by_definition, precise(x), directions))
        for actual, expected in zip(
            orders(P.linalg.det, x.to(device), directions), exact, strict=True
        ):
            size = max(expected.abs().max(), x.abs().max().clamp(max=1) ** (n - 2))
            allowed = 100 * n * torch.finfo(dtype).eps * size
            assert_close(actual, expected, rtol=0, atol=allowed + torch.finfo(dtype).tiny)


def test_the_hessian_of_det_with_and_without_kernels(device_type):
    for x in hard_for_cofactors(5, torch.float64):
        expected = func.jacrev(func.jacrev(by_definition))(x)
        for kernels in (nullcontext(), _native.without_kernels()):
            with kernels:
                actual = func.hessian(P.linalg.det)(x.to(device_type))
            assert_close(actual.cpu(), expected, rtol=0, atol=1e-12 * max(1, expected.abs().max()))


@pytest.mark.parametrize("n", [40, 130, 300])
def test_the_second_derivative_of_a_large_singular_det(n, device_type):
    """At a rotation times a diagonal of ones and one zero, it has a closed form."""
    q, v = torch.linalg.qr(random((n, n)))[0], random((n, n))
    x = (q * torch.arange(n).ne(3)).to(device_type).requires_grad_()
    slope = grad(P.linalg.det(x), x, create_graph=True)[0]
    turned, expected = q.T @ v, torch.zeros(n, n, dtype=torch.float64)
    expected[3], expected[:, 3] = -turned[:, 3], -turned[3]
    expected.diagonal().fill_(turned[3, 3])[3] = turned.trace() - turned[3, 3]
    assert_close(grad(slope, x, v.to(x))[0].cpu(), q.det() * q @ expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 8, 19, 33])
def test_a_repeated_row_is_singular_to_every_function(n, dtype, device):
    x, order, each = random((200, n, n), dtype), torch.rand(200, n).argsort(-1), range(200)
    x[100:] *= torch.logspace(-4, 4, n)
    factors = torch.tensor([1, 1, -1, 2], dtype=dtype).repeat(50).unsqueeze(-1)
    x[each, order[:, 0]] = factors * x[each, order[:, 1]]
    for matrices in (x.to(device), x.to(device).mT.contiguous().mT):
        sign, log = P.compat.slogdet(matrices.requires_grad_())
        assert (
            sign.eq(0).all() and log.eq(-INF).all() and P.slogdet(matrices.detach())[0].eq(0).all()
        )
        assert grad(log.sum(), matrices)[0].isnan().all() and P.linalg.inv(matrices).isnan().all()
        assert P.linalg.det(matrices).eq(0).all() and P.linalg.det(matrices.detach()).eq(0).all()
        with P.accelerate():
            assert torch.linalg.slogdet(matrices).sign.eq(0).float().mean() > 0.95


@pytest.mark.parametrize("rank", [9, 10, 11, 12])
def test_a_gap_in_the_singular_values_leaves_small_residuals(rank, device, kernel):
    """As in LAPACK, the residual on one side may reach hundreds of epsilons, but not the 1e10 of
    the condition number."""
    u, v = torch.linalg.qr(random((2, 20, 24, 24)))[0]
    x = u * torch.tensor([1] * rank + [1e-10] * (24 - rank)) @ v
    inverse = P.linalg.inv(x.to(device)).cpu()
    unit = torch.finfo(x.dtype).eps * x.norm(dim=(1, 2)) * inverse.norm(dim=(1, 2))
    sides = [(p - torch.eye(24)).norm(dim=(1, 2)) / unit for p in (x @ inverse, inverse @ x)]
    assert torch.minimum(*sides).max() < 2 and torch.maximum(*sides).max() < 1000


def test_a_triangular_matrix_is_not_pivoted_in_any_layout(device, kernel):
    x = (random((64, 12, 12), torch.float32).triu(1) * 10 + torch.eye(12)).to(device)
    exact = torch.linalg.solve_triangular(precise(x), torch.eye(12).double(), upper=True)
    for matrices in (x, x.mT.contiguous().mT):
        assert P.linalg.det(matrices).eq(1).all()
        error = (precise(P.linalg.inv(matrices)) - exact).norm(dim=(1, 2)) / exact.norm(dim=(1, 2))
        assert error.max() < 2e-5


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=name_of)
def test_the_same_bits_in_any_batch_and_with_a_gradient(dtype, device):
    for n in (2, 3, 4, 9, 17, 32):
        x = random((150, n, n), dtype, device)
        x[7] = 0
        whole = P.slogdet(x)
        assert torch.equal(P.slogdet(x[21]), whole[:, 21])
        assert torch.equal(P.slogdet(x[3:70]), whole[:, 3:70])
        assert torch.equal(P.slogdet(x.requires_grad_()), whole)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.complex128], ids=name_of)
@pytest.mark.parametrize("n", [3, 30, 64])
def test_a_forward_pass_allocates_only_its_results(n, dtype, device_type):
    x = random((300, n, n), dtype, device_type).mT
    results = P.slogdet(x).nbytes
    assert peak_bytes(lambda: P.slogdet(x), device_type) <= results + 512


@pytest.mark.parametrize("n", [3, 30, 100])
def test_nothing_waits_for_the_gpu(n, cuda):
    x = torch.zeros(5, n, n, device=cuda, requires_grad=True)
    torch.cuda.set_sync_debug_mode("error")
    try:
        grad(grad(P.linalg.det(x).sum(), x, create_graph=True)[0].sum(), x)
        slopes = [grad(f(x).sum(), x)[0] for f in (logarithm, P.linalg.inv, P.linalg.det)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert slopes[0].isnan().all() and slopes[2].eq(0).all()


def test_large_matrices_after_the_number_of_threads_was_set():
    """Torch's own slogdet is wrong here, with MKL."""
    torch.set_num_threads(torch.get_num_threads())
    check(well_conditioned((2, 300, 300), torch.float32))


def test_matrices_past_two_to_the_31(device):
    storage = torch.empty(2**31 + 100, dtype=torch.float16, device=device)
    x = storage.as_strided((2, 3, 3), (2**31, 3, 1))
    x.copy_(well_conditioned((2, 3, 3)))
    assert torch.equal(P.slogdet(x), P.slogdet(x.contiguous()))
