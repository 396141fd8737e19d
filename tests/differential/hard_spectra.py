"""The errors of eigh, svd and what is made from them on hard matrices, against LAPACK's."""

import random

import numpy as np
import torch

import torch_paddle_ops as P

from ..helpers import precise
from .hard_systems import PLACES, adjoint, at_place, can_measure, extended

BATCH = 48


def _uniform(*shape):
    return torch.rand(BATCH, *shape, dtype=torch.float64)


def _with_values(values):
    def draw(m, n, dtype, is_hermitian):
        u, v = (torch.linalg.qr(torch.randn(BATCH, rows, n, dtype=dtype)).Q for rows in (m, n))
        chosen = values(n).expand(BATCH, n)
        if is_hermitian:
            return u * (chosen * (_uniform(n) - 0.2).sign())[:, None] @ u.mH
        return u * chosen[:, None] @ v.mH

    return draw


def _with_entries(change):
    def draw(m, n, dtype, is_hermitian):
        return change(torch.randn(BATCH, m, n, dtype=dtype))

    return draw


def _graded(decades, order):
    def change(x):
        rows, columns = (torch.logspace(0, -decades, k, dtype=torch.float64) for k in x.shape[1:])
        return x * order(rows)[:, None] * order(columns)

    return _with_entries(change)


def _banded(x):
    return x.triu(-1).tril(1)


def _wilkinson(x):
    """Its eigenvalues come in very close pairs."""
    steps = torch.arange(x.shape[-1]) - (x.shape[-1] - 1) / 2
    eye = torch.eye(*x.shape[1:])
    return _banded(torch.ones_like(x)) - eye + eye * steps.abs()


def _rounded(x):
    return (x.real / 2).round().to(x.dtype)


FAMILIES = {
    "random": _with_entries(lambda x: x),
    "graded downwards": _graded(6, lambda sizes: sizes),
    "graded upwards": _graded(6, lambda sizes: sizes.flip(0)),
    "steeply graded": _graded(40, lambda sizes: sizes[torch.randperm(len(sizes))]),
    "graded values": _with_values(lambda n: torch.logspace(0, -14, n)),
    "clustered": _with_values(lambda n: 1 + _uniform(n) * 10 ** (-16 * _uniform(1))),
    "repeated": _with_values(lambda n: (3 * _uniform(n)).ceil()),
    "all equal": _with_values(torch.ones),
    "deficient": _with_values(lambda n: _uniform(n) * (_uniform(n) < _uniform(1))),
    "zero lines": _with_entries(lambda x: x * (_uniform(x.shape[1], 1) < 0.6)),
    "small integers": _with_entries(_rounded),
    "ones": _with_entries(torch.ones_like),
    "zero": _with_entries(torch.zeros_like),
    "nearly diagonal": _with_entries(
        lambda x: torch.eye(*x.shape[1:]) + x * 10 ** (-30 * _uniform(1, 1))
    ),
    "tridiagonal": _with_entries(lambda x: _banded(x * 10 ** (-12 * _uniform(*x.shape[1:])))),
    "zero diagonal": _with_entries(lambda x: _banded(x.sgn()) * (1 - torch.eye(*x.shape[1:]))),
    "wilkinson": _with_entries(_wilkinson),
}


def _matrices(family, m, n, dtype, place, is_hermitian=False):
    x = FAMILIES[family](m, n, torch.promote_types(dtype, torch.float64), is_hermitian)
    x = x.tril(-1) + x.tril(-1).mH + x.real * torch.eye(n) if is_hermitian else x
    room = max(m, n) if place > 0.95 else 1  # for the largest value
    return (at_place(x, place, dtype) / room).nan_to_num()


def _centred(x):
    """Scaled exactly, to the middle of the range. LAPACK is at its best there, and near the bottom
    MKL's can corrupt the heap."""
    halves = torch.frexp(x.abs().amax((-2, -1), True)).exponent // 2
    factor = (2.0 ** -halves.double()).to(x.dtype.to_real())
    return x * factor * factor


def _size(x):
    return np.sqrt((abs(x) ** 2).sum((-2, -1)))


def _off(found, wanted):
    return _size(found - wanted) / np.maximum(_size(wanted), np.finfo(np.longdouble).tiny)


def _skewness(q):
    return abs(adjoint(q) @ q - np.eye(q.shape[-1])).max((-2, -1))


def _values_off(values, exact):
    top = np.maximum(abs(exact).max(-1), np.finfo(np.longdouble).tiny)
    return abs(values - exact).max(-1) / top


def _orthonormal(q):
    q = extended(q)
    return q @ (1.5 * np.eye(q.shape[-1]) - 0.5 * adjoint(q) @ q)


def _refined(a, left, right):
    """The values, ascending, of a matrix that LAPACK's vectors make nearly diagonal. Each cluster
    of them is moved close to zero, where LAPACK can resolve it beyond double precision."""
    nearly = adjoint(_orthonormal(left)) @ extended(a) @ _orthonormal(right)
    top = np.maximum(abs(nearly).max((-2, -1))[:, None], np.finfo(np.longdouble).tiny)
    nearly = (nearly + adjoint(nearly)) / (2 * top[..., None])
    rough = nearly.diagonal(0, -2, -1).real
    gaps = np.diff(rough, prepend=0)
    is_first = (gaps > 1e-8) | (np.arange(gaps.shape[-1]) == 0)
    clusters = is_first.cumsum(-1)
    shifts = np.where(is_first, gaps - 1e-6, 0).cumsum(-1)
    blocks = nearly * (clusters[:, None] == clusters[..., None])
    blocks -= shifts[:, None] * np.eye(gaps.shape[-1])
    return (np.linalg.eigvalsh(blocks.astype(np.complex128)) + shifts) * top


def _exact_eigenvalues(a):
    q = torch.linalg.eigh(_centred(precise(a))).eigenvectors
    return _refined(a, q, q)


def _exact_singular_values(a):
    u, _, vh = torch.linalg.svd(_centred(precise(a)), False)
    return -np.sort(-abs(_refined(a, u.flip(-1), vh.mH.flip(-1))))


def _of_eigh(library, given):
    a, (w, q) = extended(given), map(extended, library.eigh(given))
    exact = _exact_eigenvalues(given)
    return {
        "residual": _off(q * w[:, None] @ adjoint(q), a),
        "orthogonality": _skewness(q),
        "values": _values_off(w, exact),
        "values alone": _values_off(extended(library.eigvalsh(given)), exact),
    }


def _of_svd(library, given):
    is_full = max(given.shape[1:]) < 20  # long doubles are slow
    a, (u, s, vh) = extended(given), map(extended, library.svd(given, is_full))
    exact, p = _exact_singular_values(given), s.shape[-1]
    return {
        "residual": _off(u[..., :p] * s[:, None] @ vh[:, :p], a),
        "orthogonality": np.maximum(_skewness(u), _skewness(adjoint(vh))),
        "values": _values_off(s, exact),
        "values alone": _values_off(extended(library.svdvals(given)), exact),
    }


def _of_polar(library, given):
    if library is P.linalg:
        r, s = map(extended, library.polar(given))
    else:
        u, values, vh = library.svd(given, False)
        r, s = extended(u @ vh), extended(vh.mH * values[:, None] @ vh)
    return {"residual": _off(r @ s, extended(given)), "orthogonality": _skewness(r)}


def _of_root(library, given):
    if library is P.linalg:
        root = extended(library.matrix_sqrth(given))
    else:
        w, q = library.eigh(given)
        root = extended(q * w.clamp(min=0).sqrt()[:, None] @ q.mH)
    return {"residual": _off(root @ root, extended(given))}


def errors(family, m, n, dtype, place, device):
    """Yields each measure's name, and its worst value for us and for LAPACK, in epsilons."""
    tall = _matrices(family, m, n, dtype, place)
    unit = _matrices(family, m, n, torch.promote_types(dtype, torch.float64), 0)
    room = n if place > 0.95 else 1
    problems = [
        ("eigh", _of_eigh, _matrices(family, n, n, dtype, place, is_hermitian=True)),
        ("svd", _of_svd, tall),
        ("wide svd", _of_svd, tall.mT),
        ("polar", _of_polar, tall),
        ("root", _of_root, (at_place(unit.mH @ unit, place, dtype) / room).nan_to_num()),
    ]
    for name, measure, given in problems:
        ours, theirs = measure(P.linalg, given.to(device)), measure(torch.linalg, _centred(given))
        for what, error in ours.items():
            # MKL gives NaN for some steeply graded matrices.
            worst = error.max(), np.nan_to_num(theirs[what], nan=0, posinf=0).max()
            yield f"{name}'s {what}", *(float(e / torch.finfo(dtype).eps) for e in worst)


def faults(family, m, n, dtype, place, device):
    """Where our worst error is beyond 4 times LAPACK's, and beyond 3 (n + 1) epsilons."""
    return [
        f"{what}, {family}, {m} by {n}, {dtype}, at {place}: {ours:.3g} against {theirs:.3g}"
        for what, ours, theirs in errors(family, m, n, dtype, place, device)
        if not ours <= max(4 * theirs, 3 * (n + 1))
    ]


def check_seed(seed, device):
    torch.manual_seed(seed)
    rng = random.Random(seed)
    family, n = list(FAMILIES)[seed % len(FAMILIES)], rng.choice([2, 3, 3, 4, 5, 6, 8, 12, 21, 32])
    dtypes = torch.float32, torch.float64, torch.complex64, torch.complex128
    dtype = rng.choice(list(filter(can_measure, dtypes)))
    m, place = (
        rng.choice([n, n, n + 1, 60, max(n, 2000 // n)]),
        rng.choice([*PLACES, rng.uniform(-1, 1)]),
    )
    found = faults(family, m, n, dtype, place, device)
    assert not found, f"seed {seed} on {device}: {found}"
