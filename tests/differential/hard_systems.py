"""The residuals of the solves, Cholesky and QR on hard matrices, against LAPACK's, at any scale."""

import math
import random

import numpy as np
import torch

import torch_paddle_ops as P

from ..linalg.systems.samples import adjoint
from .hard_matrices import BATCH, COPIES, REGULAR

# Where in a dtype's range the largest entry lies: -1 is the least normal number and 1 the greatest.
PLACES = (-1, -0.9, -0.55, 0, 0.55, 0.9, 1)


def _with_singular_values(values):
    def draw(n):
        u, v = torch.linalg.qr(torch.randn(2, BATCH, n, n, dtype=torch.float64))[0]
        return u * values(n) @ v

    return draw


def _vandermonde(n):
    return torch.linalg.vander(torch.rand(BATCH, n, dtype=torch.float64) * 2 - 1)


def _growth(n):
    """Partial pivoting doubles its last column at each step."""
    x = torch.eye(n, dtype=torch.float64) - torch.ones(n, n).tril(-1) * 0.99
    x[:, -1] = 1
    return x.repeat(BATCH, 1, 1)


FAMILIES = REGULAR | {
    "random": lambda n: torch.randn(BATCH, n, n, dtype=torch.float64),
    "ill conditioned": _with_singular_values(lambda n: torch.logspace(0, -5, n)),
    "one small value": _with_singular_values(lambda n: torch.tensor([1.0] * (n - 1) + [1e-5])),
    "vandermonde": _vandermonde,
    "growth": _growth,
}


def can_measure(dtype):
    return np.finfo(np.longdouble).eps < torch.finfo(dtype).eps


def extended(t):
    """As an array in NumPy's widest precision."""
    t = t.cpu().resolve_conj()
    return t.numpy().astype(np.clongdouble if t.is_complex() else np.longdouble)


def _norm(x):
    return abs(x).sum(-1).max(-1)


def _of_system(a, b, x):
    return _norm(a @ x - b) / (_norm(a) * _norm(x) + _norm(b))


def _of_qr(a, q, r):
    return np.maximum(_norm(q @ r - a) / _norm(a), _norm(adjoint(q) @ q - np.eye(q.shape[-1])))


def at_place(x, place, dtype, root=1):
    """With each matrix's largest entry near that place, or near its square root."""
    info = torch.finfo(dtype)
    power = place * (math.log2(info.max) - 0.01 if place > 0 else -math.log2(info.tiny)) / root
    unit = x / x.abs().amax((-2, -1), True)
    return (unit * 2 ** (power / 2) * 2 ** (power / 2)).to(dtype)


def _cholesky_or_nan(a):
    factor, info = torch.linalg.cholesky_ex(a)
    return factor.where(info[:, None, None] == 0, math.nan)


def _solve_by_rows(a, b):
    """Torch 2.10 would exchange the columns of a contiguous matrix."""
    return torch.linalg.solve_ex(a.mT.contiguous().mT, b)[0]


def _problems(family, n, dtype, place):
    """For each operator: ours, LAPACK's, the operands, and the residuals from all of those."""
    x = FAMILIES[family](n).repeat(COPIES, 1, 1)
    x = x * (1 + 1e-3 * torch.rand_like(x))
    if dtype.is_complex:
        x = x * torch.polar(
            torch.ones_like(x), 0.1 * torch.rand_like(x) + 6 * torch.rand_like(x[..., :1])
        )
    # Half of the solutions are small, which Gauss-Jordan elimination would not survive.
    unknowns = torch.randn(len(x), n, 2, dtype=x.dtype)

    def sides(a):
        chosen = torch.cat([a @ unknowns, unknowns], -1)
        return at_place(chosen / chosen.abs().amax(-2, True), place, dtype)

    gram = x @ x.mH
    gram = gram + 20 * n * torch.finfo(dtype).eps * gram.diagonal(0, -2, -1).diag_embed()
    t, factor = torch.linalg.qr(x).R, torch.linalg.cholesky(gram)
    a, L, T = at_place(x, place, dtype), P.linalg, torch.linalg
    room = n if place == 1 else 1  # for a column's norm
    return {
        "solve": (L.solve, _solve_by_rows, [a, sides(x)], _of_system),
        "triangular_solve": (
            L.triangular_solve,
            lambda *xs: T.solve_triangular(*xs, upper=True),
            [at_place(t, place, dtype), sides(t)],
            _of_system,
        ),
        "cholesky": (
            L.cholesky,
            _cholesky_or_nan,
            [at_place((gram + gram.mH) / 2, place, dtype)],
            lambda a, f: _norm(f @ adjoint(f) - a) / _norm(a),
        ),
        "cholesky_solve": (
            L.cholesky_solve,
            torch.cholesky_solve,
            [sides(gram), at_place(factor, place, dtype, root=2)],
            lambda b, f, x: _of_system(f @ adjoint(f), b, x),
        ),
        "qr": (L.qr, T.qr, [a / room], _of_qr),
        "tall qr": (L.qr, T.qr, [at_place(x[..., : (n + 1) // 2], place, dtype) / room], _of_qr),
    }


def faults(family, n, dtype, place, device):
    """Where our worst residual is beyond 4 times LAPACK's, and beyond 8 (n + 1) epsilons. Where
    LAPACK overflows, a result of ours that is finite must still meet that limit."""
    found, bound = [], 8 * (n + 1) * torch.finfo(dtype).eps
    for name, (ours, lapack, given, residual) in _problems(family, n, dtype, place).items():
        outs = ours(*(x.to(device) for x in given)), lapack(*given)
        outs = (out if isinstance(out, tuple) else [out] for out in outs)
        with np.errstate(all="ignore"):
            a, b = (residual(*map(extended, [*given, *out])) for out in outs)
        where = f"{name}, {family}, n = {n}, {dtype}, at {place}"
        # Rounding decides whether a few of the hardest matrices fail, in LAPACK too.
        if (np.isnan(a) & (b < bound)).mean() > 0.25 * (np.isnan(b).any() or abs(place) == 1):
            found.append(f"{where}: not finite")
        worst, theirs = (np.nan_to_num(r, nan=0, posinf=0).max() for r in (a, b))
        if worst > max(4 * theirs, bound) and not (np.isnan(b).any() and family == "growth"):
            found.append(f"{where}: off by {worst:.2g}, against {theirs:.2g}")
    return found


def check_seed(seed, device):
    torch.manual_seed(seed)
    rng = random.Random(seed)
    family, n = list(FAMILIES)[seed % len(FAMILIES)], rng.choice([2, 3, 4, 5, 6, 8, 12, 21, 32])
    dtypes = torch.float32, torch.float64, torch.complex64, torch.complex128
    dtype = rng.choice(list(filter(can_measure, dtypes)))
    found = faults(family, n, dtype, rng.choice([*PLACES, rng.uniform(-1, 1)]), device)
    assert not found, f"seed {seed} on {device}: {found}"
