"""The samples of slogdet, det and inv, and references that do not go through torch's."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import LAYOUTS, precise, random

# For each LU kernel, the thresholds that send even small matrices to it.
KERNELS = {
    "usual": {},
    "medium": {"small_matrix": 0, "small_matrix_8_bytes": 0, "small_matrix_16_bytes": 0},
    "aten": {"medium_matrix": 0},
}


def well_conditioned(shape, dtype=torch.float64, device="cpu"):
    """Matrices with singular values from 0.7 to 1.4, whose elimination needs pivoting."""
    wide = torch.complex128 if dtype.is_complex else torch.float64
    rotations = torch.linalg.qr(random(shape, wide))[0]
    return (rotations * 2 ** (torch.rand(*shape[:-2], 1, shape[-1]) - 0.5)).to(device, dtype)


@dataclass(frozen=True)
class Sample:
    batch: tuple
    n: int
    layout: str = "dense"

    def __str__(self):
        return "x".join(map(str, (*self.batch, self.n, self.n))) + f".{self.layout}"

    def operand(self, dtype, device, requires_grad=False):
        shape = (*self.batch, self.n, self.n)
        view = LAYOUTS[self.layout](lambda size: random(size, dtype, device), shape)
        distinct = view[:1] if self.layout == "expanded" else view
        distinct.copy_(well_conditioned(distinct.shape, dtype, device))
        return view.detach().requires_grad_(requires_grad)


def check(x):
    """Compares slogdet, det, inv and two gradients with NumPy's in double precision."""
    exact, n = precise(x).resolve_conj().resolve_neg().numpy(), x.shape[-1]
    sign, logarithm = (torch.tensor(part) for part in np.linalg.slogdet(exact))
    inverse, determinant = torch.tensor(np.linalg.inv(exact)), sign * logarithm.exp()
    computed = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps
    tolerance = 8 * (n + 1) * computed + torch.finfo(x.dtype).eps

    def compare(actual, expected, dtype=x.dtype):
        assert actual.dtype == dtype and actual.is_contiguous()
        size = max(1, expected.abs().max().item()) if expected.numel() else 1
        assert_close(precise(actual), precise(expected), rtol=0, atol=tolerance * size)

    for x in (x.detach(), x.detach().requires_grad_()):  # noqa: B020
        pair, product = P.compat.slogdet(x), P.linalg.det(x)
        compare(pair.sign, sign)
        compare(pair.logabsdet, logarithm, x.dtype.to_real())
        compare(P.slogdet(x), torch.stack([sign, logarithm]))
        compare(product, determinant)
    compare(P.linalg.inv(x), inverse)
    compare(torch.autograd.grad(pair.logabsdet.sum(), x)[0], inverse.mH)
    cofactors = (inverse * determinant[..., None, None]).mH
    compare(torch.autograd.grad(product, x, torch.ones_like(product))[0], cofactors)


def eliminate(x):
    """Sign, logarithm and inverse from plain arithmetic, for matrices that need no pivoting."""
    n = x.shape[-1]
    identity = torch.eye(n, dtype=x.dtype, device=x.device)
    rows, determinant = torch.cat([x, identity.expand_as(x)], -1), 1
    for k in range(n):
        pivot = rows[..., k, k]
        reduced = rows[..., k, None, :] / pivot[..., None, None]
        rows = rows - (rows[..., :, k, None] - identity[:, k, None]) * reduced
        determinant = determinant * pivot
    size = (determinant * determinant.conj()).real.sqrt()
    return determinant / size, size.log(), rows[..., n:]


SMALL = [
    Sample((), 0),
    Sample((3,), 0),
    Sample((0,), 3),
    Sample((2, 0), 2),
    *(Sample((), n) for n in (1, 2, 3)),
    *(Sample((2,), n) for n in (1, 2, 3, 4, 5)),
    Sample((2, 1, 2), 3, "sliced"),
    Sample((2,), 3, "transposed"),
    Sample((2,), 3, "conjugate"),
]
SAMPLES = [
    *SMALL,
    *(Sample((37,), n) for n in range(1, 18)),
    *(Sample((5,), n) for n in (20, 21, 24, 25, 31, 32, 33, 40, 41, 48, 49, 63, 64, 65, 100)),
    Sample((2,), 300),
    *(
        Sample((3, 7), n, layout)
        for layout in LAYOUTS
        if layout not in ("dense", "constant")
        for n in (3, 7, 34)
    ),
    Sample((2,) * 12, 2, "reversed"),  # more axes than a plan holds
]


def logarithm(x):
    return P.slogdet(x)[1]
