"""Our errors beside LAPACK's, on hard matrices."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

import torch_paddle_ops as P

from .options import add_device_and_json, save
from .report import table

BATCH = 64
Pair = tuple[float, float]
Record = dict[str, Any]  # its "errors" are ours and LAPACK's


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


def _typical(errors: np.ndarray, dtype: torch.dtype) -> float:
    return float(np.exp(np.log(0.1 + errors / torch.finfo(dtype).eps).mean()))


def errors(family: str, n: int, dtype: torch.dtype, device: str) -> dict[str, tuple[float, float]]:
    """Geometric means over a batch, in units of the dtype's epsilon: the logarithm's absolute
    error, and the gradient's relative one, with each entry weighted by the matrix's own."""
    torch.manual_seed(n)
    x = FAMILIES[family](n).to(dtype)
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
        return _typical(both[0], dtype), _typical(both[1], dtype)

    return {
        "ours": of(P.compat.slogdet, x.to(device, copy=True)),
        "LAPACK": of(torch.linalg.slogdet, x.mT.contiguous().mT),  # it then exchanges rows
    }


def _apart(a: np.ndarray, b: np.ndarray, size: np.ndarray | None = None) -> np.ndarray:
    def norm(x: np.ndarray) -> np.ndarray:
        return np.sqrt((x * x).sum((-2, -1)))

    return norm(a - b) / norm(b if size is None else size)


def _definite(x: Tensor) -> Tensor:
    square = x @ x.mT
    return square + 1e-4 * square.diagonal(0, -2, -1).diag_embed()


# For each: its input, made from x; the call; and how far the results are from giving that input.
RESIDUALS: dict[str, tuple[Callable[[Tensor], Tensor], Callable, Callable[..., np.ndarray]]] = {
    "solve": (
        torch.clone,
        lambda linalg, x: [linalg.solve(x, torch.ones_like(x[..., :1]))],
        lambda x, y: _apart(x @ y, np.ones_like(y), abs(x) @ abs(y)),
    ),
    "cholesky": (
        _definite,
        lambda linalg, x: [linalg.cholesky(x)],
        lambda x, lower: _apart(lower @ lower.swapaxes(-1, -2), x),
    ),
    "qr": (torch.clone, lambda linalg, x: linalg.qr(x), lambda x, q, r: _apart(q @ r, x)),
    "eigh": (
        lambda x: x + x.mT,
        lambda linalg, x: linalg.eigh(x),
        lambda x, w, q: _apart(q * w[:, None] @ q.swapaxes(-1, -2), x),
    ),
    "svd": (
        torch.clone,
        lambda linalg, x: linalg.svd(x),
        lambda x, u, s, vh: _apart(u * s[:, None] @ vh, x),
    ),
}


def residuals(op: str, family: str, n: int, dtype: torch.dtype, device: str) -> Pair:
    """Geometric means over a batch, in units of the dtype's epsilon."""
    torch.manual_seed(n)
    prepare, call, residual = RESIDUALS[op]
    x = prepare(FAMILIES[family](n)).to(dtype)

    def of(results: list[Tensor]) -> float:
        wide = (t.cpu().numpy().astype(np.longdouble) for t in (x, *results))
        return _typical(residual(*wide), dtype)

    return of(call(P.linalg, x.to(device))), of(call(torch.linalg, x.mT.contiguous().mT))


def measure(device: str) -> list[Record]:
    records = []
    for family, dtype in product(FAMILIES, (torch.float32, torch.float64)):
        for n in sizes(family, dtype):
            found = errors(family, n, dtype, device)
            pairs = dict(
                zip(("slogdet", "its gradient"), zip(*found.values(), strict=True), strict=True)
            )
            pairs |= {op: residuals(op, family, n, dtype, device) for op in RESIDUALS}
            problem = {"family": family, "dtype": str(dtype).removeprefix("torch."), "n": n}
            records += [problem | {"op": op, "errors": pair} for op, pair in pairs.items()]
    return records


def summary(records: list[Record], title: str = "matrices") -> str:
    """Ours over LAPACK's at the worst size and dtype, and in brackets ours there."""

    def cell(family: str, op: str) -> str:
        pairs = (r["errors"] for r in records if (r["family"], r["op"]) == (family, op))
        ours, lapack = max(pairs, key=lambda pair: pair[0] / pair[1])
        return f"{ours / lapack:.2f}x ({float(f'{ours:.2g}'):g})"

    ops = list(dict.fromkeys(record["op"] for record in records))
    return table([title, *ops], ([f, *(cell(f, op) for op in ops)] for f in FAMILIES))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add_device_and_json(parser)
    args = parser.parse_args()
    records = measure(args.device)
    save(args.json, records)
    print(summary(records))


if __name__ == "__main__":
    main()
