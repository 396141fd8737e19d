"""Formulas for `torch.utils.flop_counter.FlopCounterMode`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.utils.flop_counter import register_flop_formula

from ._axes import CONTRACTIONS, Contraction, is_one

Shape = Sequence[int]


def _count(
    axes_of: Callable[..., Contraction], x: Shape, y: Shape, *rest: Any, out_shape: Shape, **_: Any
) -> int:
    """Two for each multiply-add, as torch counts its own products."""
    axes = axes_of(len(x), len(y), *rest)
    named = zip(axes.x + axes.y + axes.out, (*x, *y, *out_shape), strict=True)
    return 2 * math.prod({axis: size for axis, size in named if not is_one(size)}.values())


for _op, _axes_of in CONTRACTIONS.items():
    register_flop_formula(_op)(partial(_count, _axes_of))


@register_flop_formula(torch.ops.paddle_ops._inverse_product)
def _count_inverse_product(x: Shape, *_: Any, **__: Any) -> int:
    return 2 * math.prod(x) * x[-1]
