"""Eigenproblems, the SVD and what is made from them: their operands, and their references."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ...helpers import precise, random
from ..systems.samples import adjoint, exactly, laid_out

L = P.linalg
PATHS = {"usual": {}, "aten": {"driven_matrix": 0}}


def basis(shape, dtype):
    return torch.linalg.qr(random(shape, torch.promote_types(dtype, torch.float64))).Q


def _spread(batch, n):
    """From 0.5 to 2, and never close together."""
    return 0.5 + 1.5 * (torch.arange(n) + torch.rand(*batch, 1, n, dtype=torch.float64) / 2) / n


def hermitian_part(x):
    return (x + adjoint(x)) / 2


def definite(shape, dtype):
    q = basis(shape, dtype)
    return hermitian_part(q * _spread(shape[:-2], shape[-1]) @ q.mH).to(dtype)


def indefinite(shape, dtype):
    return definite(shape, dtype) - torch.eye(shape[-1], dtype=dtype)


def general(shape, dtype):
    *batch, m, n = shape
    u, v = (basis((*batch, rows, min(m, n)), dtype) for rows in (m, n))
    return (u * _spread(batch, min(m, n)) @ v.mH).to(dtype)


# The references take `numpy`, or `torch` for its derivatives, and then the matrices.


def _phases(library, vectors):
    """What makes the first entry that is at least 0.9 times the largest real and positive."""
    if not vectors.shape[-2]:
        return vectors.sum(-2)[..., None, :]
    sizes = abs(vectors)
    is_large = sizes >= 0.9 * library.amax(sizes, -2)[..., None, :]
    leading = (vectors * (is_large & (is_large.cumsum(-2) == 1))).sum(-2)[..., None, :]
    return leading.conj() / abs(leading)


def _eigh(library, x):
    w, q = library.linalg.eigh(x)
    return w, q * _phases(library, q)


def _svd(library, x):
    u, s, vh = library.linalg.svd(x, full_matrices=False)
    phases = _phases(library, u if x.shape[-2] < x.shape[-1] else adjoint(vh))
    return u * phases, s, vh * adjoint(phases)


def _polar(library, x, proper=False):
    u, _, vh = library.linalg.svd(x, full_matrices=False)
    r = u @ vh
    if proper:
        reflects = library.linalg.det(r)[..., None, None] < 0
        r = r - 2 * (u[..., -1:] @ vh[..., -1:, :]) * reflects
    return r, hermitian_part(adjoint(r) @ x)


def _function(of_values):
    def reference(library, x):
        w, q = library.linalg.eigh(x)
        return q * of_values(library, w)[..., None, :] @ adjoint(q)

    return reference


@dataclass(frozen=True)
class Operator:
    ours: Callable
    reference: Callable
    matrices: Callable
    shapes: str = "square"  # or "tall", which includes that, or "any"
    takes_complex: bool = True
    has_vectors: bool = False

    @property
    def is_hermitian(self):
        return self.matrices is not general

    def results(self, x):
        found = self.ours(x)
        return list(found) if isinstance(found, tuple) else [found]

    def expected(self, library, x):
        found = self.reference(library, x)
        return list(found) if isinstance(found, tuple) else [found]

    def shape(self, m, n):
        return {"square": (n, n), "tall": (max(m, n), min(m, n)), "any": (m, n)}[self.shapes]


OPERATORS = {
    "eigh": Operator(L.eigh, _eigh, indefinite, has_vectors=True),
    "eigh upper": Operator(partial(L.eigh, UPLO="U"), _eigh, indefinite, has_vectors=True),
    "eigvalsh": Operator(L.eigvalsh, lambda lib, x: lib.linalg.eigvalsh(x), indefinite),
    "svd": Operator(L.svd, _svd, general, "any", has_vectors=True),
    "svdvals": Operator(L.svdvals, lambda lib, x: _svd(lib, x)[1], general, "any"),
    "pinv": Operator(L.pinv, lambda lib, x: lib.linalg.pinv(x), general, "any"),
    "polar": Operator(L.polar, _polar, general, "tall"),
    "rotation": Operator(
        partial(L.polar, proper=True), partial(_polar, proper=True), general, takes_complex=False
    ),
    "sqrt": Operator(L.matrix_sqrth, _function(lambda lib, w: lib.sqrt(w)), definite),
    "rsqrt": Operator(L.matrix_rsqrth, _function(lambda lib, w: 1 / lib.sqrt(w)), definite),
    "log": Operator(L.matrix_logh, _function(lambda lib, w: lib.log(w)), definite),
    "exp": Operator(L.matrix_exph, _function(lambda lib, w: lib.exp(w)), indefinite),
}
FUNCTIONS = ["sqrt", "rsqrt", "log", "exp"]
ONE_OF_EACH = ["eigh", "svd", "pinv", "polar", "log"]


def dtype_for(name, dtype):
    return dtype if OPERATORS[name].takes_complex else dtype.to_real()


def operand(name, batch, m, n, dtype, device, layout="dense"):
    """The sizes and the dtype become the nearest that the operator takes."""
    operator = OPERATORS[name]
    x = operator.matrices((*batch, *operator.shape(m, n)), dtype_for(name, dtype))
    return laid_out(x, layout, device)


def smooth(name, library=None):
    """As a function of any matrix. Those of Hermitian matrices have Hermitian gradients."""
    operator = OPERATORS[name]

    def function(x):
        x = hermitian_part(x) if operator.is_hermitian else x
        return tuple(operator.expected(library, x) if library else operator.results(x))

    return function


def assert_near(actual, expected, dtype, n, gaps=0):
    """Errors grow with each of the `gaps` between values, about 1 / n, that a result divides by."""
    computed = torch.finfo(torch.promote_types(dtype, torch.float32)).eps
    tolerance = 8 * (n + 2) * (n + 1) ** gaps * computed + torch.finfo(dtype).eps
    for a, b in zip(actual, expected, strict=True):
        assert a.dtype == (dtype if b.is_complex() else dtype.to_real())
        size = max(1, b.abs().max().item()) if b.numel() else 1
        assert_close(precise(a), b.detach(), rtol=0, atol=tolerance * size)


def is_on_the_edge(name, x):
    """Whether rounding could choose another leading entry, and with it another sign."""
    if not (OPERATORS[name].has_vectors and x.numel()):
        return torch.zeros(x.shape[:-2], dtype=torch.bool)
    x = precise(x)
    sizes = OPERATORS[name].expected(torch, x.mH if x.shape[-2] < x.shape[-1] else x)[-1].abs()
    parts = sizes / sizes.amax(-1 if name == "svd" else -2, True)
    return ((parts - 0.9).abs() < 1e-4).flatten(-2).any(-1)


def check(name, x):
    """Compares the results with NumPy's, and their gradient with torch's, in double precision."""
    operator, (exact,), n = OPERATORS[name], exactly([x]), min(x.shape[-2:])
    kept, gaps = ~is_on_the_edge(name, x), int(operator.has_vectors or name == "rotation")
    found = operator.results(x)
    assert all(result.is_contiguous() for result in found)
    expected = [torch.from_numpy(t) for t in operator.expected(np, exact.numpy())]
    assert_near([t[kept] for t in found], [t[kept] for t in expected], x.dtype, n, gaps)
    cotangents = [random(result.shape, result.dtype, result.device) for result in found]
    ours, theirs = (t.detach().requires_grad_() for t in (x, exact))
    (slope,) = torch.autograd.grad(operator.results(ours), ours, cotangents)
    (wanted,) = torch.autograd.grad(smooth(name, torch)(theirs), theirs, exactly(cotangents))
    assert_near([slope[kept]], [wanted[kept]], x.dtype, n, 0.5 + gaps)
