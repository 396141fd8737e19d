"""Our packed CPU kernel, forced, beside torch's BLAS and NumPy's: `python -m benchmarks.gemm`."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean, median

import torch

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

from .measure import check, interleaved
from .report import table


def in_bursts(tasks: dict[str, Callable[[], object]], seconds: float) -> dict[str, float]:
    """Like `interleaved`, with pauses: each library's idle threads spin on the other's cores."""
    samples: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(9):
        for name, task in tasks.items():
            time.sleep(0.15)
            samples[name].append(interleaved({name: task}, "cpu", seconds / 9)[name])
    return {name: median(times) for name, times in samples.items()}


def square(n: int) -> list[str]:
    x, y = torch.randn(n, n), torch.randn(n, n)
    tasks = {
        "ours": partial(P.matmul, x, y),
        "torch": partial(torch.matmul, x, y),
        "NumPy": partial(x.numpy().dot, y.numpy()),
    }
    with _thresholds.limits("cpu", blas_side=1 << 30):
        check(f"n = {n}", (tasks["ours"](),), (x @ y,))
        rates = {name: 2e-9 * n**3 / t for name, t in in_bursts(tasks, 1).items()}
    return [
        str(n),
        *(f"{rate:.0f}" for rate in rates.values()),
        f"{rates['ours'] / max(rates['torch'], rates['NumPy']):.0%}",
    ]


def prepacked(rows: int) -> float:
    x, weight = torch.randn(rows, 1024), torch.randn(1024, 4096)
    tasks = {
        "ours": partial(P.matmul, x, P.prepack(weight)),
        "torch": partial(torch.matmul, x, weight),
    }
    check(f"{rows} rows", (tasks["ours"](),), (x @ weight,))
    seconds = interleaved(tasks, "cpu", 0.5)
    return seconds["torch"] / seconds["ours"]


def sixteen_bits(dtype: torch.dtype, n: int) -> list[str]:
    x, y = torch.randn(n, n), torch.randn(n, n)
    a, b = x.to(dtype), y.to(dtype)
    check(str(dtype), (P.matmul(a, b),), (a.float() @ b.float(),))
    tasks = {
        "ours": partial(P.matmul, a, b),
        "torch": partial(torch.matmul, a, b),
        "float32": partial(torch.matmul, x, y),
    }
    return [
        f"{dtype}, n = {n}",
        *(f"{t * 1e3:.2f}" for t in interleaved(tasks, "cpu", 0.5).values()),
    ]


def main() -> None:
    header = ["float32, n", "ours, GFLOP/s", "torch", "NumPy", "of the faster"]
    print(table(header, map(square, (256, 512, 1024, 2048))), end="\n\n")
    gains = {rows: prepacked(rows) for rows in (1, 2, 4, 8, 16, 32)}
    header = ["rows, times a prepacked [1024, 4096]", *map(str, gains), "mean"]
    print(
        table(
            header,
            [
                [
                    "vs torch",
                    *(f"{g:.1f}x" for g in [*gains.values(), geometric_mean(gains.values())]),
                ]
            ],
        ),
        end="\n\n",
    )
    header = ["16-bit product", "ours, ms", "torch", "torch in float32"]
    print(table(header, [sixteen_bits(torch.float16, 384), sixteen_bits(torch.bfloat16, 512)]))


if __name__ == "__main__":
    main()
