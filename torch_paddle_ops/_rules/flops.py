"""Formulas for `torch.utils.flop_counter.FlopCounterMode`. As torch does, they count matrix
products alone, with two flops for each multiply-add."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
from torch.utils.flop_counter import register_flop_formula

from .declarations import DECLARATIONS, Declaration, Shape, is_one


def _count(
    declared: Declaration, x: Shape, y: Shape, *attributes: Any, out_shape: Shape, **_: Any
) -> int:
    axes = "".join(declared.product(x, y, attributes).axes)
    named = zip(axes, (*x, *y, *out_shape), strict=True)
    return 2 * math.prod({axis: size for axis, size in named if not is_one(size)}.values())


for _declared in DECLARATIONS.values():
    if _declared.form == "contraction":
        register_flop_formula(_declared.op.overloadpacket)(partial(_count, _declared))


@register_flop_formula(torch.ops.paddle_ops._inverse_product)
def _count_inverse_product(x: Shape, *_: Any, out_shape: Shape, **__: Any) -> int:
    return 2 * math.prod(out_shape) * x[-1]
