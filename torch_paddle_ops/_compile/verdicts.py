"""Asking the planners about a call in a graph. Nothing here makes the graph depend on a size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._native import module
from .._torch_private import is_plain_in_a_graph, is_transformed, likely_size, outside_tracing

FUSED: str = module.FUSED
UNLISTED = ""  # a reason that the report leaves out


def why_not(
    op: str,
    operands: Sequence[Any],
    dtype: torch.dtype,
    equation: str = "",
    is_trained: bool = False,
) -> str | None:
    """None if the call should be ours. `dtype` is the one that its operands are cast to."""
    if not all(map(is_plain_in_a_graph, operands)):
        return UNLISTED
    device = operands[0].device
    if device.type not in ("cpu", "cuda") or any(x.device != device for x in operands):
        return UNLISTED
    is_dynamic = any(isinstance(size, torch.SymInt) for x in operands for size in x.shape)
    with outside_tracing():
        outlines = [_outline(x, dtype) for x in operands]
        return module.decline_in_graph(
            op,
            outlines,
            equation,
            device,
            any(map(is_transformed, operands)),
            is_dynamic,
            is_trained,
        )


def _outline(x: Tensor, dtype: torch.dtype) -> Tensor:
    sizes, strides = ([likely_size(n) for n in numbers] for numbers in (x.shape, x.stride()))
    return torch.empty_strided(sizes, strides, dtype=dtype, device="meta")
