"""Seeded random problems, checked against float64 to second order. `make soak` runs many."""

import torch

from torch_paddle_ops import _thresholds

from . import contraction, linalg, map
from .draw import Draw

FAMILIES = [contraction, map, contraction, linalg, map]
SPECIALISED = {"specialised_bytes": 0, "boxes_side": 1 << 30, "boxes_side_16_bits": 1 << 30}
# Our BLAS calls follow torch's settings, which let cuBLAS add up a split sum in 16 bits.
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def check_seed(seed, device, specialise_every=101):
    """The problems are small, so a GPU would give them all generic kernels. Some get their own
    instead, which take seconds to compile."""
    torch.manual_seed(seed)
    draw, family = Draw(seed, device), FAMILIES[seed % len(FAMILIES)]
    limits = draw.limits(family.LIMITS) | (
        draw.note(SPECIALISED) if seed % specialise_every == 0 else {}
    )
    with _thresholds.limits(device, **limits):
        try:
            family.check(draw)
        except Exception as error:
            raise AssertionError(f"seed {seed} on {device}: {draw.notes}: {error}") from error
