"""One call of each torch function that we reroute, as a function of a batch of square matrices."""

import torch
from torch import linalg

from ..helpers import random


def matrices(*batch, n=3, device="cpu", dtype=torch.float64):
    """Well conditioned, with singular values that are far apart."""
    return 0.1 * random((*batch, n, n), dtype, device) + torch.arange(1, n + 1).to(device).diag()


def _baddbmm(x):
    flat = x.reshape(-1, *x.shape[-2:])
    return torch.baddbmm(flat[:, :1], flat, flat.sin(), beta=0.5, alpha=-2).view_as(x)


PRODUCT = "matmul|mm|bmm|baddbmm|contract"  # transforms turn one into another
# Each has a pattern for the line of `explain` that shows our kernel.
CALLS = {
    "broadcast matmul": (
        PRODUCT,
        lambda x: x[..., None, :, :] @ x.sin()[..., None],
    ),
    "folded matmul": (PRODUCT, lambda x: x @ x.new_ones(x.size(-1), 2).tril()),
    "einsum": (PRODUCT, lambda x: torch.einsum("...ij,...kj,...kl->...li", x, x, x.sin())),
    "baddbmm": (PRODUCT, _baddbmm),
    "det": ("det", linalg.det),
    "slogdet": ("slogdet", lambda x: linalg.slogdet(x).logabsdet),
    "logdet": ("slogdet", torch.logdet),
    "inv": ("inv", linalg.inv),
    "solve": ("solve", lambda x: linalg.solve(x, x.sin())),
    "solve with vectors": ("solve", lambda x: linalg.solve_ex(x, x[..., 0].sin()).result),
    "solve from the right": ("solve", lambda x: linalg.solve(x, x.sin(), left=False)),
    "solve_triangular": ("solve_tri", lambda x: linalg.solve_triangular(x, x.sin(), upper=True)),
    "cholesky": ("cholesky", lambda x: linalg.cholesky((x + x.mT) / 2)),
    "cholesky_solve": ("cholesky_solve", lambda x: torch.cholesky_solve(x.sin(), x.tril())),
    "cholesky_inverse": ("cholesky_inverse", lambda x: torch.cholesky_inverse(x.tril())),
    "qr": ("qr", lambda x: linalg.qr(x).R),
    "eigvalsh": ("eig", lambda x: linalg.eigvalsh(x + x.mT)),
    "svd": ("svd", lambda x: linalg.svd(x).U.square()),
}
