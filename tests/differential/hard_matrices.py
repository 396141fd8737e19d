"""slogdet, det and inv of structured and ill-conditioned matrices, to second order.

The reference is elimination with hundreds of digits. A rerouted call must be about as accurate as
torch's on the same layout, and one through `P` as LAPACK with row pivoting.
"""

import decimal
import random

import numpy as np
import torch
from torch.autograd import grad

import torch_paddle_ops as P

from ..helpers import rerouted, rerouting_at_any_size

BATCH, COPIES = 6, 12


def _normal(n, columns=None):
    return torch.randn(BATCH, n, columns or n, dtype=torch.float64)


def _upper(n):
    return _normal(n).triu(1) * min(10, 120 / n**1.5) + torch.eye(n)


def _poses(n):
    x = torch.eye(n, dtype=torch.float64).repeat(BATCH, 1, 1)
    x[:, :-1, :-1], x[:, :-1, -1:] = torch.linalg.qr(_normal(n - 1))[0], 1000 * _normal(n - 1, 1)
    return x


def _intrinsics(n):
    """Focal lengths, a little skew, and the principal point."""
    x = _normal(n).triu(1) + torch.diag_embed(500 + 1000 * torch.rand(BATCH, n))
    x[:, :, -1] = 200 + 800 * torch.rand(BATCH, n)
    x[:, -1, -1] = 1
    return x


def _well_conditioned(n):
    return torch.linalg.qr(_normal(n))[0] * 2 ** torch.rand(BATCH, 1, n)


def _graded(n):
    grades = torch.logspace(-3, 3, n, dtype=torch.float64)
    return grades[:, None] * _well_conditioned(n) * grades.flip(0)


def _repeated_rows(n):
    x, order = _normal(n), torch.rand(BATCH, n).argsort(-1)
    x[range(BATCH), order[:, 0]] = x[range(BATCH), order[:, 1]]
    return x


REGULAR = {
    "upper triangular": _upper,
    "lower triangular": lambda n: _upper(n).mT.contiguous(),
    "poses": _poses,
    "intrinsics": _intrinsics,
    "banded": lambda n: _normal(n).triu(-1).tril(2),
    "graded": _graded,
}
DEFICIENT = {
    "repeated rows": _repeated_rows,
    "rank n - 1": lambda n: _normal(n, n - 1) @ _normal(n, n - 1).mT,
    "rank n / 2": lambda n: _normal(n, n // 2) @ _normal(n, n // 2).mT,
}
FAMILIES = REGULAR | DEFICIENT
LAYOUTS = {
    "rows": lambda x: x.contiguous(),
    "columns": lambda x: x.mT.contiguous().mT,
    "corner": lambda x: torch.nn.functional.pad(x, (0, 1, 0, 1))[:, :-1, :-1],
}


def draw_matrices(family, n):
    """A few matrices, each many times with other last digits. The worst error over a batch is that
    of its hardest matrix, and one rounding of that would be mostly luck."""
    x = FAMILIES[family](n).repeat(COPIES, 1, 1)
    return torch.where(x == 1, x, x * (1 + 1e-3 * torch.rand_like(x[:, :1])))


def closed_forms(determinant, inverse, g, v):
    """Each function's value, its gradient, and that gradient's derivative along v. The cotangent of
    the inverse is g. They serve tensors and arrays of decimals alike."""
    b, w, scale = inverse.swapaxes(-1, -2), v.swapaxes(-1, -2), determinant[:, None, None]
    trace, change, first = (b * v).sum((-2, -1))[:, None, None], -b @ w @ b, -b @ g @ b
    return {
        "det": [determinant, scale * b, scale * (trace * b + change)],
        "slogdet": [None, b, change],
        "inv": [inverse, first, -(b @ w @ first + first @ w @ b)],
    }


def exact(x, g, v):
    """Far below any float's precision, x is first moved so that it is not singular."""
    with decimal.localcontext(prec=200):
        as_decimals = np.vectorize(decimal.Decimal, [object])
        x, g, v, noise = (as_decimals(t.double().numpy()) for t in (x, g, v, torch.randn_like(x)))
        n, each = x.shape[-1], np.arange(len(x))
        identity = as_decimals(np.broadcast_to(np.eye(n), x.shape))
        rows = np.concatenate([x + noise * decimal.Decimal("1e-70"), identity], -1)
        determinant = identity[:, 0, 0]
        for k in range(n):
            best = k + abs(rows[:, k:, k]).argmax(-1)
            pivot_row = rows[each, best]
            rows[each, best] = rows[:, k]
            determinant = determinant * np.where(best == k, pivot_row[:, k], -pivot_row[:, k])
            pivot_row = pivot_row / pivot_row[:, k, None]
            rows = rows - rows[:, :, k, None] * pivot_row[:, None]
            rows[:, k] = pivot_row
        results = closed_forms(determinant, rows[..., n:], g, v)
        results["slogdet"][0] = np.array([abs(d).ln(decimal.Context(30)) for d in determinant])
        return {f: [torch.tensor(r.astype(float)) for r in found] for f, found in results.items()}


def by_row_pivoting(x, g, v):
    """From LAPACK's factors, which torch takes of a matrix that lies by columns as it is."""
    x = x.mT.contiguous().mT
    results = closed_forms(torch.linalg.det(x), torch.linalg.inv_ex(x)[0], g, v)
    results["slogdet"][0] = torch.linalg.slogdet(x)[1]
    return results


def by_autograd(linalg, slogdet, x, g, v):
    """A result is None where torch raises. The gradient is taken with a graph and without."""

    def orders(function, cotangent):
        leaf, found = x.detach().requires_grad_(), []
        try:
            found.append(function(leaf))
            cotangent = torch.ones_like(found[0]) if cotangent is None else cotangent
            found += grad(found[0], leaf, cotangent, retain_graph=True)
            found += grad(grad(found[0], leaf, cotangent, create_graph=True), leaf, v)
        except torch.linalg.LinAlgError:
            pass
        return [t.detach() for t in found] + [None] * (3 - len(found))

    return {
        "det": orders(linalg.det, None),
        "slogdet": orders(lambda x: slogdet(x)[1], None),
        "inv": orders(linalg.inv, g),
    }


def _largest(t):
    return t.abs().flatten(1).amax(1) if t.dim() > 1 else t.abs()


def residuals(x, inverse):
    """Elimination keeps one of x @ inverse and inverse @ x near the identity, and that side counts
    for every copy. The other side is now and then far off by chance, in LAPACK too, so there a
    matrix counts with the median of its copies."""
    sides = torch.stack([_largest(p - torch.eye(x.shape[-1])) for p in (x @ inverse, inverse @ x)])
    better, worse = (sides / (_largest(x) * _largest(inverse))).aminmax(dim=0)
    return torch.maximum(better, worse.view(COPIES, BATCH).nanmedian(0).values.repeat(COPIES))


def errors(x, function, order, found, expected, is_deficient):
    """For each matrix, or None for what a singular matrix does not have."""
    x, found, n = x.double(), found.cpu().double(), x.shape[-1]
    if not is_deficient:
        floor = 1 if (function, order) == ("slogdet", 0) else 0
        return _largest(found - expected) / _largest(expected).clamp(min=floor)
    if function == "det":  # against what one rounding of x does to it
        values = torch.linalg.svdvals(x)
        values = values.clamp(min=1e-7 * values[:, :1])
        scale = values[:, 0] * values[:, : max(0, n - order - 1)].prod(-1)
        return _largest(found - expected) / torch.maximum(scale, _largest(expected))
    if (function, order) not in [("inv", 0), ("slogdet", 1)]:
        return None
    return residuals(x, found if function == "inv" else found.mT)


def faults(family, n, dtype, device):
    """Where our worst error is beyond 4 times the peer's, and beyond 8 (n + 1) epsilons."""
    x = draw_matrices(family, n).to(dtype)
    g, v = (_normal(n).repeat(COPIES, 1, 1).to(dtype) for _ in range(2))
    expected, is_deficient, found = exact(x, g, v), family in DEFICIENT, []
    info = torch.finfo(dtype)

    def compare(label, ours, theirs):
        for function, order in ((f, order) for f in ours for order in range(3)):
            a, b, truth = (results[function][order] for results in (ours, theirs, expected))
            where = f"{family}, n = {n}, {dtype}, {label}: {function}, order {order}"
            if b is None or a is None:
                found.extend([f"{where}: only we raise"] * (b is not None))
                continue
            a, b = (errors(x, function, order, t, truth, is_deficient) for t in (a, b))
            if a is None:
                continue
            # A result out of range is no fault, nor is finding a deficient matrix singular.
            counts = (
                a.isfinite()
                if is_deficient and function != "det"
                else (
                    is_deficient
                    | ((_largest(truth) < info.max / n) & (_largest(truth) > info.tiny / info.eps))
                )
            )
            if (counts & ~a.isfinite() & (b < 0.01)).any():
                found.append(f"{where}: not finite")
            a, b = (t[counts & a.isfinite() & b.isfinite()] for t in (a, b))
            if len(a) and a.max() > max(4 * b.max(), 8 * (n + 1) * info.eps):
                found.append(f"{where}: off by {a.max():.2g}, against {b.max():.2g}")

    for name, layout in LAYOUTS.items():
        operands = layout(x.to(device)), g.to(device), v.to(device)
        ours = by_autograd(P.linalg, P.compat.slogdet, *operands)
        compare(f"P, by {name}", ours, by_row_pivoting(x, g, v))
        with rerouting_at_any_size() as report:
            accelerated = by_autograd(torch.linalg, torch.linalg.slogdet, *operands)
        assert {"det", "slogdet"} <= rerouted(report)  # inv is declined if x may be singular
        torchs = by_autograd(torch.linalg, torch.linalg.slogdet, *operands)
        compare(f"rerouted, by {name}", accelerated, torchs)
    return found


def check_seed(seed, device):
    torch.manual_seed(seed)
    rng = random.Random(seed)
    family, n = list(FAMILIES)[seed % len(FAMILIES)], rng.choice([2, 3, 3, 4, 4, 5, 6, 8, 12, 21])
    found = faults(family, n, rng.choice([torch.float32, torch.float64]), device)
    assert not found, f"seed {seed} on {device}: {found}"
