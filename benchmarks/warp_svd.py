"""Times our 3x3 SVD beside that of NVIDIA's Warp, and compares their accuracy with LAPACK's.

`python -m benchmarks.warp_svd [DEVICE]` needs `pip install warp-lang`.
"""

import sys
from collections.abc import Callable
from functools import partial

import torch
import warp
from torch import Tensor

import torch_paddle_ops as P

from .measure import interleaved
from .options import machine
from .report import table

Factors = tuple[Tensor, Tensor, Tensor]
BATCH = {"cpu": 100_000, "cuda": 2_000_000}
CHECKED = 20_000
MATRICES, VECTORS = warp.array(dtype=warp.mat33), warp.array(dtype=warp.vec3)


@warp.kernel(enable_backward=False)
def _decompose(a: MATRICES, u: MATRICES, s: VECTORS, v: MATRICES) -> None:
    i = warp.tid()
    left, values, right = warp.svd3(a[i])
    u[i] = left
    s[i] = values
    v[i] = right


def by_warp(x: Tensor) -> Factors:
    u, s, v = torch.empty_like(x), torch.empty_like(x[:, 0]), torch.empty_like(x)
    stream = warp.stream_from_torch(x.device) if x.is_cuda else None
    warp.launch(_decompose, len(x), [x, u, s, v], device=str(x.device), stream=stream)
    return u, s, v.mT


def _with_values(*values: float) -> Tensor:
    u, v = torch.linalg.qr(torch.randn(2, CHECKED, 3, 3, dtype=torch.float64)).Q
    return u * torch.tensor(values, dtype=torch.float64) @ v


FAMILIES: dict[str, Callable[[], Tensor]] = {
    "random": lambda: torch.randn(CHECKED, 3, 3),
    "near the identity": lambda: torch.eye(3) + 1e-3 * torch.randn(CHECKED, 3, 3),
    "condition 10,000": partial(_with_values, 1, 1e-2, 1e-4),
    "random, times 0.00001": lambda: 1e-5 * torch.randn(CHECKED, 3, 3),
}


def _errors(x: Tensor, factors: Factors) -> str:
    """The worst residual, and the worst relative error of a value. Warp's last may be negative."""
    exact, (u, s, vh) = x.double(), (t.cpu().double() for t in factors)
    residual = (u * s[:, None] @ vh - exact).norm(dim=(1, 2)) / exact.norm(dim=(1, 2))
    values = s.abs().sort(descending=True).values / torch.linalg.svdvals(exact) - 1
    return f"{residual.max():.1e} / {values.abs().max():.1e}"


def main() -> None:
    device = sys.argv[1] if len(sys.argv) > 1 else "cuda" if torch.cuda.is_available() else "cpu"
    warp.init()
    torch.manual_seed(0)
    rows = []
    for family, draw in FAMILIES.items():
        x = draw().float()
        found = P.linalg.svd(x.to(device)), by_warp(x.to(device)), torch.linalg.svd(x)
        rows.append([family, *(_errors(x, factors) for factors in found)])
    x = torch.randn(BATCH[device], 3, 3, device=device)
    seconds = interleaved({"ours": lambda: P.linalg.svd(x), "warp": lambda: by_warp(x)}, device, 1)
    print(machine(device), table(["residual / values", "ours", "Warp", "LAPACK"], rows), sep="\n\n")
    print(f"\n{len(x):,} matrices:", ", ".join(f"{k} {1e3 * t:.3f} ms" for k, t in seconds.items()))


if __name__ == "__main__":
    main()
