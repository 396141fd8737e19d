"""Times the first launches of CUDA kernels in this process, for build_times.py.

Its argument says whether the cache of kernels is "empty" or "filled". Without a GPU, a mock driver
stands in, so the times leave out the loading.
"""

from __future__ import annotations

import statistics
import sys
import time
from contextlib import nullcontext

import torch

import torch_paddle_ops as P
from tests.mock_gpu import mock_gpu

# In milliseconds: the first product, and the median of the specialised ones after it.
LIMITS = {"empty": (3000, 500), "filled": (20, 20)}
SIDES = [(3, 3, 3), (4, 4, 4), (2, 2, 2), (1, 12, 1), (6, 6, 6), (4, 4, 1), (5, 1, 3), (9, 9, 9)]
BATCH = 200_000  # large enough to be specialised


def milliseconds(m: int, k: int, n: int, device: str) -> float:
    x, y = torch.ones(BATCH, m, k, device=device), torch.ones(BATCH, k, n, device=device)
    x.new_empty(BATCH, m, n)  # torch's allocator then has a block for the result
    start = time.perf_counter()
    P.matmul(x, y)
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    state, has_gpu = sys.argv[1], torch.cuda.is_available()
    with nullcontext() if has_gpu else mock_gpu():
        first, *later = (milliseconds(*sides, "cuda" if has_gpu else "cpu") for sides in SIDES)
    times = {"first CUDA product": first, "later kernels": statistics.median(later)}
    for (label, taken), limit in zip(times.items(), LIMITS[state], strict=True):
        verdict = "within" if taken <= limit else "OVER"
        where = "" if has_gpu else " (mock GPU)"
        print(f"{f'{label}, {state} cache':<36}{taken:4.0f} ms, {verdict} {limit} ms{where}")
    sys.exit(any(taken > limit for taken, limit in zip(times.values(), LIMITS[state], strict=True)))


if __name__ == "__main__":
    main()
