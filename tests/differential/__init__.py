"""Seeded random problems, checked against float64 to second order. `make soak` runs many."""

import torch

from torch_paddle_ops import _thresholds

from . import contraction, linalg, map
from .draw import Draw

FAMILIES = [contraction, map, contraction, linalg, map]
SPECIALISED = {"specialised_bytes": 0}
# Our BLAS calls follow torch's settings, which let cuBLAS add up a split sum in 16 bits.
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def check_seed(seed, device, specialised=False):
    """The problems are small, so a GPU gives them generic kernels. If `specialised`, it compiles
    kernels for this one, which takes seconds."""
    torch.manual_seed(seed)
    draw, family = Draw(seed, device), FAMILIES[seed % len(FAMILIES)]
    limits = draw.limits(family.LIMITS) | (draw.note(SPECIALISED) if specialised else {})
    with _thresholds.limits(device, **limits):
        try:
            family.check(draw)
        except Exception as error:
            raise AssertionError(f"seed {seed} on {device}: {draw.notes}: {error}") from error
