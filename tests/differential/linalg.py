"""slogdet, det and inv. A third of the problems go to `systems`, and a third to `spectra`."""

import math

import numpy as np
import torch

import torch_paddle_ops as P

from ..helpers import COMPLEXES, FLOATS, precise
from ..linalg.samples import KERNELS, well_conditioned
from . import spectra, systems
from .draw import assert_repeats, derivatives, expect

LIMITS = [KERNELS["medium"], KERNELS["aten"], *systems.LIMITS]


def draw_matrices(draw):
    """With singular values near 1, but for a power of two that only the careful kernels take."""
    dtype = draw.choice([torch.float32, *FLOATS, *COMPLEXES])
    n = draw.size(draw.choices([8, 64, 128], [10, 6, 1])[0])
    batch = draw.sizes(draw.choice([0, 1, 1, 2, 3]), draw.elements() / max(1, n * n))
    without = ["constant", "overlapping", *([] if batch else ["expanded"])]
    x = draw.view([*batch, n, n], lambda size: draw.values(size, dtype), without)
    distinct = x[:1] if batch and not x.stride(0) else x
    distinct.copy_(well_conditioned(distinct.shape, dtype, draw.device))
    scale = 1.0
    if dtype != torch.float16 and draw.random() < 0.05:
        scale = draw.note(
            2.0 ** (draw.choice([-1, 1]) * (520 if dtype.to_real().itemsize == 8 else 70))
        )
    return x * scale if scale != 1 else x, scale


def closed_forms(name, x, g, v):
    """The result, its gradient, and that gradient's along v, by x and by the cotangent g."""
    sign, logarithm = map(torch.tensor, np.linalg.slogdet(x.numpy()))
    b = torch.tensor(np.linalg.inv(x.numpy())).mH
    if name == "inv":
        first = -b @ g @ b
        return b.mH, first, -(b @ v.mH @ first + first @ v.mH @ b), -b.mH @ v @ b.mH
    trace, determinant = (b.conj() * v).sum((-2, -1)), sign * logarithm.exp()
    if name == "slogdet":
        g = g[..., None, None]
        return logarithm, g * b, -g * b @ v.mH @ b, trace.real
    weight = (g * determinant.conj())[..., None, None]
    second = weight * (trace.conj()[..., None, None] * b - b @ v.mH @ b)
    if x.shape[-1] == 1:  # where those two terms cancel, but for their rounding
        second = torch.zeros_like(second)
    return determinant, weight * b, second, determinant * trace


FUNCTIONS = {"slogdet": lambda x: P.compat.slogdet(x)[1], "det": P.linalg.det, "inv": P.linalg.inv}


def check_singular(draw):
    """Every other matrix has a row of zeros. A determinant is linear in that row, so its results
    are the means of those for a row and its negative."""
    dtype = draw.note(draw.choice([torch.float32, torch.float64, *COMPLEXES]))
    n = draw.note(draw.randint(2, 12))
    regular = well_conditioned((draw.randint(1, 9), n, n), dtype, draw.device)
    x, mirrored, row = regular.clone(), regular.clone(), draw.randrange(n)
    x[::2, row], mirrored[::2, row] = 0, -regular[::2, row]
    g, v = draw.tensor(x.shape[:1], dtype), draw.tensor(x.shape, dtype)
    actual = [t for order in derivatives(P.linalg.det, [x], g, [v]) for t in order]
    sides = (closed_forms("det", precise(t), precise(g), precise(v)) for t in (regular, mirrored))
    for order, (found, a, b) in enumerate(zip(actual, *sides, strict=True)):
        allowed = 8 * n * (n + 1) * torch.finfo(dtype).eps * (1 + a.abs().max())
        expect(f"det, result {order}", found, (a + b) / 2, allowed)
    cotangent = v.resolve_conj().resolve_neg().contiguous().clone()
    cotangent[::4] = 0
    (slope,) = derivatives(P.linalg.inv, [x], cotangent, [v])[1]
    assert slope[::4].eq(0).all() and slope[2::4].isnan().all() and slope[1::2].isfinite().all()


def check(draw):
    if others := draw.choice([systems, spectra, None]):
        return others.check(draw)
    if draw.random() < 0.05:
        return check_singular(draw)
    x, scale = draw_matrices(draw)
    n, exact = x.shape[-1], precise(x).resolve_conj().resolve_neg() / scale
    error = 8 * (n + 1) * min(torch.finfo(x.dtype).eps, 2**-23) + torch.finfo(x.dtype).eps

    def compare(what, actual, expected, factor=1):
        size = expected.abs().max() if expected.numel() else 0
        expect(what, actual, expected, factor * error * (1 + size))

    sign, logarithm = map(torch.tensor, np.linalg.slogdet(exact.numpy()))
    stacked = P.slogdet(x)
    compare("the sign", stacked[0], sign)
    compare("the logarithm", stacked[1], logarithm + n * math.log(scale))
    if scale != 1:
        return compare("the inverse", P.linalg.inv(x) * scale, torch.linalg.inv(exact))
    name = draw.note(draw.choice(["slogdet", *FUNCTIONS]))
    out = FUNCTIONS[name](x)
    g, v = draw.tensor(out.shape, out.dtype), draw.tensor(x.shape, x.dtype)
    actual = [t for order in derivatives(FUNCTIONS[name], [x], g, [v]) for t in order]
    expected = closed_forms(name, exact, precise(g), precise(v))
    compare(name, out, expected[0])
    for order, pair in enumerate(zip(actual, expected, strict=True)):
        # The last is a sum of n * n terms, which may cancel.
        cancels = n * (1 + expected[0].abs().max()) if order == 3 and out.numel() else 1
        if not pair[1].numel() or pair[1].abs().max() < torch.finfo(x.dtype).max / 2:
            compare(f"{name}, result {order}", *pair, cancels)
    if draw.random() < 0.1 and "] aten" not in P.explain(derivatives, FUNCTIONS[name], [x], g, [v]):
        assert_repeats(derivatives, FUNCTIONS[name], [x], g, [v])
