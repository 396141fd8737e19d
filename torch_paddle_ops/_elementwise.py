"""Paddle's elementwise functions, with `axis`."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ._arguments import check_axis
from ._native import module

Operand = Tensor | complex
NAMES: list[str] = module.elementwise_names()
_short_cut = module.elementwise
_16_BIT = (torch.float16, torch.bfloat16)
_WHOLE = (
    torch.uint8,
    torch.uint16,
    torch.uint32,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
)
_NUMBERS = (*_WHOLE, *_16_BIT, torch.float32, torch.float64, torch.complex64, torch.complex128)


def _number_as_tensor(function: str, name: str, value: Any, others: list[Tensor]) -> Tensor:
    """A 0-D CPU tensor that promotes with the others as the number would in torch."""
    if not isinstance(value, bool | int | float | complex | torch.SymInt | torch.SymFloat):
        is_numpy_scalar = getattr(value, "shape", None) == () and hasattr(value, "item")
        number = value.item() if is_numpy_scalar else value
        if not isinstance(number, bool | int | float | complex):
            kind = type(value).__name__
            raise TypeError(f"{function}: {name} must be a tensor or a number, not {kind}")
        value = number
    # The operator will refuse any other dtype, by name.
    dtypes = [other.dtype for other in others if other.dtype in _NUMBERS] or [torch.bool]
    dtype = dtypes[0]
    for later in dtypes[1:]:
        dtype = torch.promote_types(dtype, later)
    inexact = dtype.is_floating_point or dtype.is_complex
    if isinstance(value, complex) and not dtype.is_complex:
        dtype = torch.promote_types(dtype if inexact else torch.get_default_dtype(), torch.cfloat)
    elif isinstance(value, float | torch.SymFloat) and not inexact:
        dtype = torch.get_default_dtype()
    elif not inexact and not isinstance(value, bool):
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise ValueError(f"{function}: {name} is {value}, which does not fit an int64")
        wide = torch.scalar_tensor(value, dtype=torch.int64, device="cpu")
        return wide if dtype == torch.bool else wide.to(dtype)
    elif dtype in _16_BIT and any(other.dim() and other.is_floating_point() for other in others):
        dtype = torch.float32  # which cannot widen them, and keeps the number's range
    widest = torch.complex128 if dtype.is_complex else torch.float64
    return torch.scalar_tensor(value, dtype=widest, device="cpu").to(dtype)


def _as_tensors(function: str, **operands: Any) -> list[Tensor]:
    def is_number(value: Any) -> bool:
        return not isinstance(value, Tensor) and not hasattr(type(value), "__torch_function__")

    others = [value for value in operands.values() if isinstance(value, Tensor)]
    return [
        _number_as_tensor(function, name, value, others) if is_number(value) else value
        for name, value in operands.items()
    ]


def caller(function: str, op_name: str) -> Callable[[Any, Any, int], Any]:
    """Calls an operator of two operands, either of which may be a number."""
    op, place = getattr(torch.ops.paddle_ops, op_name).default, NAMES.index(op_name)

    def call(x: Any, y: Any, axis: int) -> Any:
        result = None if is_dynamo_compiling() else _short_cut(place, x, y, axis)
        if result is not None:
            return result
        check_axis(function, axis)
        x, y = _as_tensors(function, x=x, y=y)
        return op(x, y, axis)

    return call


class Binary(Protocol):
    def __call__(
        self, x: Operand, y: Operand, name: str | None = None, *, axis: int = -1
    ) -> Tensor: ...


def _binary(function: str, op_name: str, summary: str) -> Binary:
    call = caller(function, op_name)

    def binary(x: Operand, y: Operand, name: str | None = None, *, axis: int = -1) -> Tensor:
        return call(x, y, axis)

    binary.__name__ = binary.__qualname__ = function
    binary.__doc__ = (
        f"{summary}\n\nThe operand of lower rank starts at `axis`; -1 lines the last axes up."
    )
    return binary


add = _binary("add", "elementwise_add", "x + y.")
subtract = _binary("subtract", "elementwise_sub", "x - y.")
multiply = _binary("multiply", "elementwise_mul", "x * y.")
maximum = _binary("maximum", "elementwise_max", "The larger; NaN wins. A tie halves the gradient.")
minimum = _binary("minimum", "elementwise_min", "The smaller; NaN wins. A tie halves the gradient.")
fmax = _binary("fmax", "elementwise_fmax", "The larger; NaN loses, and x wins a tie.")
fmin = _binary("fmin", "elementwise_fmin", "The smaller; NaN loses, and x wins a tie.")
pow = _binary("pow", "elementwise_pow", "x to the power y. Integers wrap.")
remainder = mod = _binary("remainder", "elementwise_mod", "x % y, with the sign of y.")
floor_divide = _binary("floor_divide", "elementwise_floordiv", "x // y, rounded down.")
heaviside = _binary("heaviside", "elementwise_heaviside", "1 where x > 0, y where x == 0, else 0.")
equal = _binary("equal", "_equal", "x == y, for each element.")
not_equal = _binary("not_equal", "_not_equal", "x != y.")
less_than = _binary("less_than", "_less_than", "x < y.")
less_equal = _binary("less_equal", "_less_equal", "x <= y.")
greater_than = _binary("greater_than", "_greater_than", "x > y.")
greater_equal = _binary("greater_equal", "_greater_equal", "x >= y.")

_divide = caller("divide", "elementwise_div")
_divmod = caller("divmod", "_divmod")


def _is_exact(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not (value.is_floating_point() or value.is_complex())
    return isinstance(value, numbers.Integral | torch.SymInt)


def divide(x: Operand, y: Operand, name: str | None = None, *, axis: int = -1) -> Tensor:
    """x / y. Integers give the default float dtype.

    >>> divide(torch.tensor([[1, 2], [3, 4]]), torch.tensor([2, 4]), axis=0)
    tensor([[0.5000, 1.0000],
            [0.7500, 1.0000]])
    """
    if _is_exact(x) and _is_exact(y):
        x, y = (
            v.to(torch.get_default_dtype()) if isinstance(v, Tensor) else v * 1.0 for v in (x, y)
        )
    return _divide(x, y, axis)


def divmod(
    x: Operand, y: Operand, name: str | None = None, *, axis: int = -1
) -> tuple[Tensor, Tensor]:
    """`floor_divide` and `remainder`, in one pass.

    >>> divmod(torch.tensor([-7, 7]), 2)
    (tensor([-4,  3]), tensor([1, 1]))
    """
    return _divmod(x, y, axis)


def where(
    condition: Tensor | bool, x: Operand, y: Operand, name: str | None = None, *, axis: int = -1
) -> Tensor:
    """x where the condition holds, and y elsewhere. Each operand of lower rank starts at `axis`.

    >>> where(torch.tensor([True, False]), torch.ones(2, 3), 0, axis=0)
    tensor([[1., 1., 1.],
            [0., 0., 0.]])
    """
    check_axis("where", axis)
    operands = *_as_tensors("where", condition=condition), *_as_tensors("where", x=x, y=y)
    return torch.ops.paddle_ops._where.default(*operands, axis)


def lerp(
    x: Operand, y: Operand, weight: Operand, name: str | None = None, *, axis: int = -1
) -> Tensor:
    """x + weight * (y - x), exact at weights 0 and 1. Each operand of lower rank starts at `axis`.

    >>> lerp(torch.tensor([1e20, 0.0]), torch.tensor([1.0, 8.0]), torch.tensor([1.0, 0.25]))
    tensor([1., 2.])
    """
    check_axis("lerp", axis)
    return torch.ops.paddle_ops._lerp.default(*_as_tensors("lerp", x=x, y=y, weight=weight), axis)
