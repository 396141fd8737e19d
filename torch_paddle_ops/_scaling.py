"""A product's `alpha`, which may change from call to call in compiled code."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ._numbers import Number, is_default, is_inexact, is_number
from ._prepack import plain
from ._torch_private import assert_async


def _autocast(x: Tensor) -> Tensor:
    device = x.device.type
    is_cast = x.is_floating_point() and x.dtype != torch.float64
    if is_cast and device != "meta" and torch.is_autocast_enabled(device):
        return x.to(torch.get_autocast_dtype(device))
    return x


def scaled_product(
    function: str,
    multiply: Callable[..., Tensor],
    x: Any,
    y: Any,
    flip_x: bool,
    flip_y: bool,
    alpha: Any,
) -> Tensor:
    """multiply(x, y, flip_x, flip_y, alpha), whose operator takes only a constant for `alpha`."""
    if is_default(alpha):
        return multiply(x, y, flip_x, flip_y, 1.0)
    if not is_dynamo_compiling() and isinstance(alpha, numbers.Real):
        return multiply(x, y, flip_x, flip_y, float(alpha))
    # The operator would read a tensor's value, and silently drop its gradient.
    factor = Number(function, "alpha", alpha) if is_number(alpha) else None
    if factor is None or factor.dtype.is_complex:
        raise TypeError(f"{function}: alpha must be a real number, not {type(alpha).__name__}")
    if factor.is_constant():
        return multiply(x, y, flip_x, flip_y, factor.value * 1.0)
    x, y = _autocast(plain(x)), _autocast(plain(y))
    if x.dtype == y.dtype == torch.float16:  # the product alone might overflow
        with torch.autocast(x.device.type, enabled=False):
            result = multiply(x.float(), y.float(), flip_x, flip_y, 1.0)
        return (result * factor.tensor(torch.float32)).half()
    result = multiply(x, y, flip_x, flip_y, 1.0)
    scale = factor.tensor(torch.float64)
    if is_inexact(result.dtype):
        return result * scale
    assert_async(
        (scale == scale.trunc()) & (scale.abs() < 2**53),
        f"{function}: alpha must be a whole number below 2^53 for integers",
    )
    return result * scale.long()
