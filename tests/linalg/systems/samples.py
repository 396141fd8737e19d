"""The solves, Cholesky and QR: their operands, and references that do not go through torch's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ...helpers import LAYOUTS, precise, random
from ..samples import well_conditioned

L = P.linalg

# The thresholds that send small problems down each path.
PATHS = {
    "usual": {},
    "columns apart": {"sides_together": 0},
    "aten": {"driven_matrix": 0},
}


def general(shape, dtype):
    """Well conditioned, in every leading square too, if its columns are more than its rows."""
    *batch, m, n = shape
    square = well_conditioned((*batch, m, m), dtype)
    return torch.cat([square, random((*batch, m, max(0, n - m)), dtype)], -1)[..., :n]


def dominant(shape, dtype):
    """Both of its triangles are well conditioned, with their own diagonal or with ones."""
    n = shape[-1]
    wide = torch.complex128 if dtype.is_complex else torch.float64
    return (random(shape, wide) / (4 + 2 * n) + 1.25 * torch.eye(n)).to(dtype)


def definite(shape, dtype):
    x = dominant(shape, dtype)
    return (x + x.mH) / 2


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def triangle(x, upper, unit=0):
    """It serves arrays, and tensors with their derivatives."""
    library = np if isinstance(x, np.ndarray) else torch
    kept = library.triu(x, unit) if upper else library.tril(x, -unit)
    return kept + library.eye(x.shape[-1], dtype=x.dtype) if unit else kept


def _triangular_solve(library, x, y, upper, transpose, unitriangular):
    t = triangle(x, upper, int(unitriangular))
    return _solve(library, t.swapaxes(-1, -2) if transpose else t, y)


def _solve(library, x, y):
    """With equal ranks, so that y is never taken for vectors."""
    return library.linalg.solve(x[(None,) * (y.ndim - x.ndim)], y[(None,) * (x.ndim - y.ndim)])


def _cholesky_solve(library, factor, y, upper):
    t = triangle(factor, upper)
    return _solve(library, adjoint(t) @ t if upper else t @ adjoint(t), y)


def _cholesky(library, x, upper):
    factor = library.linalg.cholesky(x)
    return adjoint(factor) if upper else factor


@dataclass(frozen=True)
class Operator:
    ours: Callable  # of the matrix, and then of the right-hand side if there is one
    reference: Callable  # the same, after `numpy` or `torch`
    matrices: Callable
    has_sides: bool = True
    reads: Callable = torch.ones_like  # ones at the entries of the matrix that matter

    def results(self, *operands):
        found = self.ours(*operands)
        return list(found) if isinstance(found, tuple) else [found]

    def expected(self, library, *operands):
        found = self.reference(library, *operands)
        return list(found) if isinstance(found, tuple) else [found]


def _reads_triangle(upper, unit=False):
    return lambda x: (torch.triu if upper else torch.tril)(
        torch.ones_like(x), int(unit) * (1 if upper else -1)
    )


def _triangular(**flags):
    return Operator(
        partial(L.triangular_solve, **flags),
        partial(_triangular_solve, **flags),
        dominant,
        reads=_reads_triangle(flags["upper"], flags["unitriangular"]),
    )


def _with_factor(upper):
    return Operator(
        lambda factor, y: L.cholesky_solve(y, factor, upper),
        partial(_cholesky_solve, upper=upper),
        dominant,
        reads=_reads_triangle(upper),
    )


def _factoring(upper):
    ours, reference = partial(L.cholesky, upper=upper), partial(_cholesky, upper=upper)
    return Operator(ours, reference, definite, False, _reads_triangle(upper))


def _qr(mode):
    def reference(library, x):
        q, r = library.linalg.qr(x, "complete" if mode == "complete" else "reduced")
        return r if mode == "r" else (q, r)

    return Operator(partial(L.qr, mode=mode), reference, general, False)


OPERATORS = {
    "solve": Operator(lambda x, y: L.solve(x, y[(None,) * (x.dim() - y.dim())]), _solve, general),
    "lower": _triangular(upper=False, transpose=False, unitriangular=False),
    "upper": _triangular(upper=True, transpose=False, unitriangular=False),
    "unit lower": _triangular(upper=False, transpose=False, unitriangular=True),
    "unit lower transposed": _triangular(upper=False, transpose=True, unitriangular=True),
    "cholesky_solve": _with_factor(upper=False),
    "cholesky_solve upper": _with_factor(upper=True),
    "cholesky": _factoring(upper=False),
    "cholesky upper": _factoring(upper=True),
    "qr": _qr("reduced"),
    "qr complete": _qr("complete"),
    "qr r": _qr("r"),
}
SOLVES = [name for name, operator in OPERATORS.items() if operator.has_sides]
ONE_OF_EACH = ["solve", "upper", "cholesky_solve", "cholesky", "qr"]


def laid_out(x, layout, device):
    view = LAYOUTS[layout](lambda size: x.new_empty(size, device=device), list(x.shape))
    (view[:1] if layout == "expanded" else view).copy_(x[:1] if layout == "expanded" else x)
    return view


def operands(name, batch, n, k, dtype, device, layout="dense", shared=False):
    """For QR, k is the number of columns."""
    operator = OPERATORS[name]
    columns = k if name.startswith("qr") else n
    own = [1] * len(batch) if shared else batch
    found = [operator.matrices((*own, n, columns), dtype)]
    found += [random((*batch, n, k), dtype)] * operator.has_sides
    return [laid_out(x, layout, device) for x in found]


def exactly(tensors):
    return [precise(t).resolve_conj().resolve_neg() for t in tensors]


def assert_near(actual, expected, dtype, n, terms=1):
    computed = torch.finfo(torch.promote_types(dtype, torch.float32)).eps
    tolerance = 8 * (n + 1) * computed * terms + torch.finfo(dtype).eps
    for a, b in zip(actual, expected, strict=True):
        assert a.dtype == dtype
        size = max(1, b.abs().max().item()) if b.numel() else 1
        assert_close(precise(a), b.detach(), rtol=0, atol=tolerance * size)


def check(name, given):
    """Compares the results with NumPy's, and their gradients with torch's, in double precision."""
    operator, exact, dtype = OPERATORS[name], exactly(given), given[0].dtype
    n = max(given[0].shape[-2:])
    found = operator.results(*given)
    assert all(result.is_contiguous() for result in found)
    expected = operator.expected(np, *(x.numpy() for x in exact))
    assert_near(found, list(map(torch.from_numpy, expected)), dtype, n)
    if name == "qr complete" and given[0].shape[-2] > given[0].shape[-1]:
        return
    cotangents = [random(result.shape, dtype, result.device) for result in found]
    ours, theirs = ([x.detach().requires_grad_() for x in xs] for xs in (given, exact))
    slopes = torch.autograd.grad(operator.results(*ours), ours, cotangents)
    wanted = torch.autograd.grad(operator.expected(torch, *theirs), theirs, exactly(cotangents))
    assert_near(slopes, wanted, dtype, n, terms=2)
