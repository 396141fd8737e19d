"""Errors of slogdet and its gradient beside LAPACK's: `python -m benchmarks.accuracy [DEVICE]`."""

from __future__ import annotations

import sys
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

import torch_paddle_ops as P

from .report import table

BATCH = 64


def _normal(n: int) -> Tensor:
    return torch.randn(BATCH, n, n, dtype=torch.float64)


def _scales(*shape: int) -> Tensor:
    return 10 ** (12 * torch.rand(BATCH, *shape, dtype=torch.float64) - 6)


def _hilbert(n: int) -> Tensor:
    """Shifted a little, so that each rounds differently."""
    index = torch.arange(n, dtype=torch.float64)
    return 1 / (index + index.unsqueeze(-1) + 1 + 0.1 * torch.rand(BATCH, 1, 1))


def _pivot_hungry(n: int) -> Tensor:
    """Its large entries lie on a random cycle, and never on the diagonal."""
    order = torch.rand(BATCH, n).argsort(-1)
    cycle = torch.zeros(BATCH, n, n, dtype=torch.float64)
    cycle[torch.arange(BATCH).unsqueeze(-1), order, order.roll(1, -1)] = 1
    return _normal(n) * (cycle + 1e-5)


FAMILIES: dict[str, Callable[[int], Tensor]] = {
    "random": _normal,
    "rows scaled": lambda n: _normal(n) * _scales(n, 1),
    "columns scaled": lambda n: _normal(n) * _scales(1, n),
    "both scaled": lambda n: _normal(n) * _scales(n, 1) * _scales(1, n),
    "Hilbert": _hilbert,
    "pivot-hungry": _pivot_hungry,
}


def sizes(family: str, dtype: torch.dtype) -> list[int]:
    if family == "Hilbert":  # beyond these, no digit is right
        return [3, 5] if dtype == torch.float32 else [3, 6, 10]
    return [3, 8, 16, 30, 64]


def reference(x: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms and inverse transposes, by complete pivoting in NumPy's widest float."""
    n, each = x.shape[-1], np.arange(len(x))
    a = np.concatenate([x.numpy(), np.broadcast_to(np.eye(n), x.shape)], -1).astype(np.longdouble)
    logarithms, inverses = np.zeros(len(x), np.longdouble), np.empty_like(a[..., :n])
    free, pivots = np.ones(x.shape, bool), []
    for _ in range(n):
        row, column = np.divmod((abs(a[..., :n]) * free).reshape(len(x), -1).argmax(-1), n)
        free[each, row, :] = free[each, :, column] = False
        pivot = a[each, row, column]
        logarithms += np.log(abs(pivot))
        reduced = a[each, row] / pivot[:, None]
        a -= a[each, :, column][..., None] * reduced[:, None]
        a[each, row] = reduced
        pivots.append((row, column))
    for row, column in pivots:
        inverses[each, column] = a[each, row, n:]
    return logarithms, inverses.swapaxes(-1, -2)


def errors(family: str, n: int, dtype: torch.dtype, device: str) -> dict[str, tuple[float, float]]:
    """Geometric means over a batch, in units of the dtype's epsilon: the logarithm's absolute
    error, and the gradient's relative one, with each entry weighted by the matrix's own."""
    torch.manual_seed(n)
    x, epsilon = FAMILIES[family](n).to(dtype), torch.finfo(dtype).eps
    logarithms, gradients = reference(x)
    weights = abs(x.numpy())

    def of(slogdet: Callable[[Tensor], tuple[Tensor, Tensor]], x: Tensor) -> tuple[float, float]:
        logarithm = slogdet(x.requires_grad_())[1]
        (gradient,) = torch.autograd.grad(logarithm.sum(), x)
        off = (weights * abs(gradient.cpu().numpy() - gradients)).sum((-2, -1))
        both = (
            abs(logarithm.detach().cpu().numpy() - logarithms),
            off / (weights * abs(gradients)).sum((-2, -1)),
        )
        first, second = (float(np.exp(np.log(0.1 + error / epsilon).mean())) for error in both)
        return first, second

    return {
        "ours": of(P.compat.slogdet, x.to(device, copy=True)),
        "LAPACK": of(torch.linalg.slogdet, x.mT.contiguous().mT),  # it then exchanges rows
    }


def main() -> None:
    device, rows = (sys.argv[1:] or ["cpu"])[0], []
    for family in FAMILIES:
        rows.append([family])
        for dtype in (torch.float32, torch.float64):
            found = [errors(family, n, dtype, device) for n in sizes(family, dtype)]
            for part in (0, 1):
                ours, lapack = max(
                    ((e["ours"][part], e["LAPACK"][part]) for e in found), key=lambda p: p[0] / p[1]
                )
                rows[-1].append(f"{ours / lapack:.2f}x ({ours:.2g})")
    parts = [
        f"{dtype} {part}" for dtype in ("float32", "float64") for part in ("value", "gradient")
    ]
    print(table(["matrices", *parts], rows))


if __name__ == "__main__":
    main()
