"""The results of eigh, svd and what is made from them, and their gradients."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from ...helpers import COMPLEXES, FLOATS, LAYOUTS, name_of, precise, random
from .samples import FUNCTIONS, ONE_OF_EACH, OPERATORS, L, basis, check, general, operand

SIZES = [(1, 1), (2, 2), (3, 3), (60, 3), (2, 4), (4, 4), (5, 5), (6, 6), (9, 7), (5, 11), (16, 16)]


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=name_of)
@pytest.mark.parametrize("name", OPERATORS)
def test_matches_numpy(name, dtype, device):
    for m, n in SIZES:
        check(name, operand(name, [19], m, n, dtype, device))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "constant"])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_any_layout(name, layout, device):
    for dtype, m, n in [(torch.float32, 3, 3), (torch.complex64, 5, 7), (torch.float64, 23, 20)]:
        check(name, operand(name, [3, 7], m, n, dtype, device, layout))


@pytest.mark.parametrize("name", OPERATORS)
def test_each_path(name, device, path):
    for dtype in (torch.float32, torch.complex128, torch.bfloat16):
        for batch, m, n in [([], 3, 2), ([5], 9, 11), ([2], 300, 3), ([2], 150, 9), ([2], 32, 32)]:
            check(name, operand(name, batch, m, n, dtype, device))


@pytest.mark.parametrize("name", OPERATORS)
def test_empty_axes(name, device, path):
    for dtype in (torch.float32, torch.complex128):
        for batch, m, n in [([0], 3, 2), ([2, 0], 2, 2), ([2], 0, 0), ([2], 0, 3), ([2], 3, 0)]:
            check(name, operand(name, batch, m, n, dtype, device))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
@pytest.mark.parametrize("name", ["eigh", "eigh upper", "eigvalsh", *FUNCTIONS])
def test_only_one_triangle_is_read(name, dtype, device, path):
    for n in (3, 9, 24):
        x = operand(name, [5], n, n, dtype, device)
        junk = torch.full_like(x, math.nan)
        spoilt = x + (junk.tril(-1) if name == "eigh upper" else junk.triu(1))
        if dtype.is_complex:
            spoilt.diagonal(0, -2, -1).imag.fill_(math.inf)
        assert_close(OPERATORS[name].results(spoilt), OPERATORS[name].results(x), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128, torch.float16], ids=name_of)
def test_full_matrices_extend_the_thin_ones(dtype, device, path):
    close = {"rtol": 0, "atol": 30 * torch.finfo(dtype).eps}
    for m, n in [(3, 3), (5, 2), (2, 9), (12, 6), (60, 3), (3, 0), (0, 2)]:
        x, p = operand("svd", [4], m, n, dtype, device), min(m, n)
        u, s, vh = L.svd(x, full_matrices=True)
        assert_close((u[..., :p], s, vh[:, :p]), L.svd(x), **close)
        for square, size in ((precise(u), m), (precise(vh), n)):
            eye = torch.eye(size, dtype=square.dtype).expand(4, -1, -1)
            assert_close(square.mH @ square, eye, **close)


def test_signs_do_not_hang_on_rounding(device, path):
    """These vectors have entries of equal size."""
    x = torch.tensor([[2.0, -1], [-1, 2]]) * torch.linspace(1, 2, 50)[:, None, None]
    x = x.to(device)
    expected = torch.tensor([[1.0, 1], [1, -1]], device=device).expand_as(x) * 0.5**0.5
    assert_close(L.eigh(x)[1], expected)
    assert_close(L.svd(x)[2].mT, expected.flip(-1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
def test_diagonal_matrices_are_exact(dtype, device):
    for n in (2, 3, 7):
        sizes = torch.logspace(18, -18, n, dtype=dtype.to_real(), device=device)
        sizes[1] *= -1
        x, eye = sizes.diag().to(dtype), torch.eye(n, dtype=dtype, device=device)
        assert torch.equal(L.eigvalsh(x), sizes.sort().values)
        assert torch.equal(L.svdvals(x), sizes.abs())
        assert_close(L.polar(x)[0], x.sgn())
        assert_close(L.pinv(x, 0), (1 / sizes).diag().to(dtype), rtol=1e-6, atol=0)
        exact = L.matrix_sqrth(eye), L.matrix_rsqrth(eye), L.matrix_exph(L.matrix_logh(eye))
        assert all(torch.equal(result, eye) for result in (*exact, *L.polar(eye)))


def test_the_nearest_rotation_of_a_flat_or_reflected_matrix(device, path):
    for n in (2, 3, 4, 9):
        x = random((64, n, n), device=device)
        x[::2, :, 1], x[1], x[3] = 0, 0, -torch.eye(n).flip(0)
        r, s = L.polar(x, proper=True)
        assert_close(np.linalg.det(r.cpu().numpy()), np.ones(64))
        assert_close((r @ s, r @ r.mT), (x, torch.eye(n).to(x).expand_as(x)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
def test_pinv_finds_the_rank(dtype, device, path):
    for m, n, rank in [(2, 2, 1), (3, 3, 2), (60, 3, 1), (6, 11, 4), (4, 4, 0)]:
        wide = torch.promote_types(dtype, torch.float64)
        left, right = general((20, m, rank), wide), general((20, rank, n), wide)
        expected = np.linalg.pinv((left @ right).numpy(), 1e-9)
        found = L.pinv((left @ right).to(device, dtype))
        assert_close(precise(found).numpy(), expected, rtol=0, atol=1e3 * torch.finfo(dtype).eps)


def test_rcond(device, path):
    x = torch.tensor([4.0, 2, 1], device=device).diag()
    inverses = torch.tensor([[0.25, 0.5, 1], [0.25, 0.5, 0], [0.25, 0, 0]], device=device)
    assert_close(L.pinv(x, 0.25), inverses[1].diag())
    assert_close(L.pinv(x, torch.tensor(0.25, dtype=torch.float64)), inverses[1].diag())
    assert_close(L.pinv(x, torch.tensor([0.1, 0.3, 0.6], device=device)), inverses.diag_embed())


def test_any_kind_of_rcond_compiles(fresh_compiler):
    x = random((5, 4, 3))
    compiled = torch.compile(L.pinv, backend="aot_eager", fullgraph=True, dynamic=True)
    for rcond in (None, 0.1, 0.3, torch.rand(5)):
        assert_close(compiled(x, rcond), L.pinv(x, rcond))


def test_a_hermitian_pinv_reads_the_lower_triangle(device, path):
    x = operand("sqrt", [5], 4, 4, torch.complex128, device)
    spoilt = x + torch.full_like(x, math.nan).triu(1)
    for given in (spoilt, spoilt.clone().requires_grad_()):
        assert_close(L.pinv(given, hermitian=True), torch.linalg.inv(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_functions_across_the_range(dtype, device, path):
    info = torch.finfo(dtype)
    close = {"rtol": 4 * info.eps, "atol": 0}
    least, most = math.log(info.tiny), math.log(info.max)
    powers = torch.linspace(least + 0.1, most - 0.1, 4001, dtype=dtype, device=device)[
        :, None, None
    ]
    exact = precise(powers).exp()
    assert_close(precise(L.matrix_exph(powers)), exact, **close)
    x = torch.cat([exact.to(powers), powers.new_full((1, 1, 1), info.tiny / 64)])
    assert_close(precise(L.matrix_sqrth(x)), precise(x).sqrt(), **close)
    assert_close(precise(L.matrix_rsqrth(x)), precise(x).rsqrt(), **close)
    assert_close(precise(L.matrix_logh(x)), precise(x).log(), rtol=4 * info.eps, atol=2 * info.eps)
    assert L.matrix_exph(-x[-2]).item() == 0


def test_results_that_fit_where_the_values_do_not(device, path):
    unit = torch.tensor([[1, 0.9], [0.9, 1]], device=device)
    assert_close(L.matrix_sqrth(3e38 * unit), L.matrix_sqrth(unit) * 3e38**0.5)
    assert_close(L.polar(3e38 * unit), (torch.eye(2, device=device), 3e38 * unit))
    assert_close(L.eigh(3e38 * unit)[1], L.eigh(unit)[1])


def test_the_root_of_a_singular_matrix(device, path):
    """Rounding leaves some of its eigenvalues just under zero."""
    for n in (2, 3, 12):
        q = basis((200, n, n // 2), torch.float32)
        projector = (q @ q.mT).to(device, torch.float32)
        root = L.matrix_sqrth(projector)
        assert_close(root @ root, projector)
