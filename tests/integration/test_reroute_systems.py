"""Torch's solves, Cholesky and QR under `P.accelerate`. `test_reroute_opinfo.py` has their values,
strides and gradients; these are their failures, and whole programs."""

from contextlib import nullcontext

import pytest
import torch
from torch import distributions
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native

from ..helpers import complaint, declined, kernels, name_of, random, rerouted, rerouting_at_any_size
from ..linalg.systems.samples import definite, general

L = torch.linalg


def with_and_without(call):
    expected = call()
    with rerouting_at_any_size() as report:
        return call(), expected, report


def test_errors_are_torchs(device_type):
    x = definite((300, 3, 3), torch.float32).to(device_type)
    y, singular, indefinite = x[..., :2].clone(), x.clone(), x.clone()
    singular[77, :, 1], indefinite[41, 1, 1] = 0, -1
    calls = [
        lambda: L.solve(singular, y),
        lambda: L.solve(singular[77], y),
        lambda: L.solve_ex(singular, y, check_errors=True),
        lambda: L.inv_ex(singular, check_errors=True),
        lambda: L.cholesky(indefinite),
        lambda: L.cholesky(indefinite[41], upper=True),
        lambda: L.cholesky_ex(indefinite, check_errors=True),
        lambda: L.solve(x, y.double()),
        lambda: L.solve(x, y[:7]),
        lambda: L.solve(x, y[..., 0], left=False),
        lambda: L.solve(x, y[0, 0, 0]),
        lambda: L.solve(y, y),
        lambda: L.solve_triangular(x, y.mT, upper=True),
        lambda: L.solve_triangular(x.half(), y.half(), upper=True),
        lambda: L.lu_solve(x, x[:, 0], y),
        lambda: torch.cholesky_solve(y[0, 0], x),
        lambda: torch.cholesky_inverse(y),
        lambda: L.cholesky(y),
        lambda: L.qr(x, "economic"),
        lambda: L.qr(x.long()),
    ]
    if device_type == "cpu":
        calls += [
            lambda: L.lu_solve(x, x[:, 0].int() * 0, y),
            lambda: torch.cholesky_inverse(singular),
        ]
    actual, expected, report = with_and_without(lambda: list(map(complaint, calls)))
    assert actual == expected
    assert rerouted(report) >= {"solve", "inv_ex", "cholesky"}
    assert declined(report, "arguments") >= {"solve", "solve_triangular", "cholesky", "qr"}


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
@pytest.mark.parametrize("n", [3, 13])
def test_info_is_torchs(n, dtype, device_type):
    x = definite((40, n, n), dtype).to(device_type)
    singular, indefinite = x.clone(), x.clone()
    for i in range(n):
        singular[2 * i, :, i], indefinite[2 * i, i, i] = 0, -(i % 2)
    calls = [
        lambda: L.solve_ex(singular.mT.contiguous().mT, x),
        lambda: L.inv_ex(singular.mT.contiguous().mT),
        lambda: L.cholesky_ex(indefinite),
        lambda: L.cholesky_ex(indefinite, upper=True),
    ]
    for call in calls:
        (result, info), (expected, their_info), report = with_and_without(call)
        assert rerouted(report) and info.count_nonzero() == n
        if result.is_cuda:  # where compiled code may drop the check
            assert not result[info != 0].isfinite().flatten(1).all(1).any()
        assert_close(
            (result[info == 0], info), (expected[info == 0], their_info), check_stride=True
        )


@pytest.mark.parametrize("name", ["solve", "cholesky"])
def test_it_raises_wherever_torch_does(name, device_type):
    """Whether a matrix of rank 2 fails depends on rounding, and ours is not LAPACK's."""
    x, raised = definite((64, 3, 3), torch.float32).to(device_type), 0
    operands = [x, x][: 1 + (name == "solve")]
    for _ in range(100):
        tall = random((3, 2), torch.int32)
        x[5] = (tall @ (tall.T if name == "cholesky" else random((2, 3), torch.int32))).to(x) / 7
        fails = getattr(L, f"{name}_ex")(*operands).info.any()
        raised += fails
        with P.accelerate() as report, pytest.raises(L.LinAlgError) if fails else nullcontext():
            getattr(L, name)(*operands)
        assert rerouted(report) == {name}
    assert 0 < raised < 100


def test_a_zero_on_a_triangles_diagonal_gives_torchs_infinity(device_type):
    x = torch.tensor([[1.0, 0], [1, 0]], device=device_type).repeat(90, 1, 1)
    y = torch.tensor([[1.0], [3]], device=device_type)
    actual, expected, report = with_and_without(lambda: L.solve_triangular(x, y, upper=False))
    assert rerouted(report)
    assert_close(actual, expected)


def test_the_inverse_from_a_factor_is_exactly_hermitian(device_type):
    factor = L.cholesky(definite((30, 5, 5), torch.complex64).to(device_type))
    actual, expected, report = with_and_without(lambda: torch.cholesky_inverse(factor))
    assert rerouted(report) == {"cholesky_inverse"} and torch.equal(actual, actual.mH)
    assert_close(actual, expected)


def test_large_matrices_stay_with_torch(device_type):
    x = definite((20, 100, 100), torch.float32).to(device_type)
    with P.accelerate() as report:
        L.solve(x, x), L.cholesky(x), L.qr(x), L.solve_triangular(x, x, upper=True)
    assert declined(report, "as fast") == {"solve", "cholesky", "qr", "solve_triangular"}


def test_a_few_matrices_stay_with_torch_on_the_cpu():
    fewest = _native.module.limits("cpu")["rerouted_problems"]
    x = definite((fewest, 3, 3), torch.float32)
    for matrices, names in [(x[1:], set()), (x, {"solve", "cholesky", "qr"})]:
        with P.accelerate() as report:
            L.solve(matrices, matrices), L.cholesky(matrices), L.qr(matrices)
        assert rerouted(report) == names


def test_torchs_backward_pass_of_solve_runs_our_kernels(device_type):
    x = general((50, 4, 4), torch.float32).to(device_type).requires_grad_()
    with P.accelerate() as report:
        out = L.solve(x, x.detach())
        assert "small" in kernels(out.sum().backward)
    assert rerouted(report) >= {"solve", "lu_solve"}


@pytest.mark.parametrize("given", ["covariance_matrix", "precision_matrix"])
def test_multivariate_normal(given, device_type):
    x = definite((200, 4, 4), torch.float64).to(device_type).requires_grad_()
    points = random((30, 200, 4), device=device_type)

    def program():
        normal = distributions.MultivariateNormal(points[0], **{given: x})
        other = distributions.MultivariateNormal(points[1], x.flip(0))
        results = (
            normal.log_prob(points),
            distributions.kl_divergence(normal, other),
            normal.precision_matrix,
        )
        return *results, torch.autograd.grad(sum(result.sum() for result in results), x)

    actual, expected, report = with_and_without(program)
    assert_close(actual, expected)
    assert rerouted(report) >= {"cholesky", "solve_triangular"}


def test_the_forms_that_check_nothing_never_wait_for_the_gpu(cuda):
    x = definite((50, 4, 4), torch.float32).to(cuda)

    def program():
        factor = L.cholesky_ex(x).L
        solutions = L.solve_triangular(factor, x, upper=False), torch.cholesky_solve(x, factor)
        return *solutions, L.solve_ex(x, factor), L.inv_ex(x), L.qr(x)

    actual, expected, _ = with_and_without(program)
    graph = torch.cuda.CUDAGraph()
    with P.accelerate(), torch.cuda.graph(graph):
        replayed = program()
    graph.replay()
    assert_close((actual, replayed), (expected, expected))
