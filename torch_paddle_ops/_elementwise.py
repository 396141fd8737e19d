"""Paddle's elementwise functions, with `axis`.

`input` and `other` are other names for `x` and `y`, `out` receives the result, and `name` is
ignored.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ._arguments import COMPLAINTS, aliased, check_axis, deliver, rename
from ._native import module
from ._numbers import HALVES, WHOLE_ONE, Number, is_default, is_inexact, is_number, promoted

Operand = Tensor | complex | None
NAMES: list[str] = module.elementwise_names()
_ops = torch.ops.paddle_ops
_short_cut = module.elementwise
_COMPARISONS = [name for name in NAMES if "equal" in name or "than" in name]
_SUMS = ("elementwise_add", "elementwise_sub", "_add_scaled")


def _parsed(function: str, **operands: Any) -> list[Any]:
    return [Number(function, name, v) if is_number(v) else v for name, v in operands.items()]


def _are_exact(operands: list[Any]) -> bool:
    return all(isinstance(v, Tensor | Number) and not is_inexact(v.dtype) for v in operands)


def _holds(dtype: torch.dtype, operands: list[Any]) -> bool:
    """Whether an integer dtype is known to hold each of the numbers."""
    numbers = [v for v in operands if isinstance(v, Number)]
    return dtype == torch.bool or all(
        not isinstance(number.value, Tensor) and number.fits(dtype) for number in numbers
    )


def _apply(function: str, op_name: str, operands: list[Any], axis: int, *first: Any) -> Any:
    """Calls an operator on tensors and `Number`s, which follow the `first` arguments."""
    check_axis(function, axis)
    dtype, narrow = promoted(operands), None
    if any(isinstance(v, Number) for v in operands):
        tensors, wide = [v for v in operands if isinstance(v, Tensor)], None
        # The number goes as a float32, which only a float with axes would outrank.
        if dtype in HALVES and not any(t.dim() and t.is_floating_point() for t in tensors):
            wide, narrow = torch.float32, dtype
        elif op_name in _COMPARISONS and _are_exact(operands) and not _holds(dtype, operands):
            wide = dtype = torch.int64
        if wide is not None:
            operands = [v.to(wide) if isinstance(v, Tensor) else v for v in operands]
        signed = op_name in _SUMS  # adding -1 is subtracting 1
        operands = [v.beside(dtype, signed) if isinstance(v, Number) else v for v in operands]
    try:
        result = getattr(_ops, op_name).default(*first, *operands, axis)
    except COMPLAINTS as error:
        rename(error, function)
        raise
    if narrow is None:
        return result
    if op_name == "_divmod":
        return result[0].to(narrow), result[1].to(narrow)
    return result.to(narrow) if result.is_floating_point() else result


# Under torch.fx.symbolic_trace no dtype is known, so each function that reads one stays a call.
@torch.fx.wrap
def _call(function: str, op_name: str, axis: int, *first: Any, **operands: Any) -> Any:
    return _apply(function, op_name, _parsed(function, **operands), axis, *first)


def caller(function: str, op_name: str) -> Callable[[Any, Any, int], Any]:
    """Calls an operator of two operands, either of which may be a number."""
    place = NAMES.index(op_name)

    def call(x: Any, y: Any, axis: int) -> Any:
        if not is_dynamo_compiling():
            try:
                if (result := _short_cut(place, x, y, axis)) is not None:
                    return result
            except COMPLAINTS as error:
                rename(error, function)
                raise
        return _call(function, op_name, axis, x=x, y=y)

    return call


def _named(made: Any, function: str, summary: str) -> Any:
    made.__name__ = made.__qualname__ = function
    made.__doc__ = (
        f"{summary}\n\nThe operand of lower rank starts at `axis`; -1 lines the last axes up."
    )
    return made


class Binary(Protocol):
    def __call__(
        self,
        x: Operand = None,
        y: Operand = None,
        name: str | None = None,
        *,
        axis: int = -1,
        out: Tensor | None = None,
        input: Operand = None,
        other: Operand = None,
    ) -> Tensor: ...


def _binary(function: str, op_name: str, summary: str) -> Binary:
    call = caller(function, op_name)

    def binary(
        x: Operand = None,
        y: Operand = None,
        name: str | None = None,
        *,
        axis: int = -1,
        out: Tensor | None = None,
        input: Operand = None,
        other: Operand = None,
    ) -> Tensor:
        if input is not None or other is not None:
            x, y = aliased(function, x=x, input=input), aliased(function, y=y, other=other)
        return call(x, y, axis) if out is None else deliver(function, call(x, y, axis), out)

    return _named(binary, function, summary)


multiply = _binary("multiply", "elementwise_mul", "x * y.")
maximum = _binary("maximum", "elementwise_max", "The larger; NaN wins. A tie halves the gradient.")
minimum = _binary("minimum", "elementwise_min", "The smaller; NaN wins. A tie halves the gradient.")
fmax = _binary("fmax", "elementwise_fmax", "The larger; NaN loses, and x wins a tie.")
fmin = _binary("fmin", "elementwise_fmin", "The smaller; NaN loses, and x wins a tie.")
remainder = _binary("remainder", "elementwise_mod", "x % y, with the sign of y.")
mod = _binary("mod", "elementwise_mod", "The same as `remainder`.")
floor_mod = _binary("floor_mod", "elementwise_mod", "The same as `remainder`.")
floor_divide = _binary("floor_divide", "elementwise_floordiv", "x // y, rounded down.")
heaviside = _binary("heaviside", "elementwise_heaviside", "1 where x > 0, y where x == 0, else 0.")
equal = _binary("equal", "_equal", "x == y, for each element.")
not_equal = _binary("not_equal", "_not_equal", "x != y.")
less_than = _binary("less_than", "_less_than", "x < y.")
less_equal = _binary("less_equal", "_less_equal", "x <= y.")
greater_than = _binary("greater_than", "_greater_than", "x > y.")
greater_equal = _binary("greater_equal", "_greater_equal", "x >= y.")


@torch.fx.wrap
def _scaled_sum(function: str, x: Any, y: Any, alpha: Any, axis: int) -> Tensor:
    if not is_number(alpha):  # its gradient would be lost
        raise TypeError(f"{function}: alpha must be a number, not {type(alpha).__name__}")
    operands, factor = _parsed(function, x=x, y=y), Number(function, "alpha", alpha)
    if _are_exact(operands) and is_inexact(factor.dtype):
        raise TypeError(f"{function}: x and y are integers, so alpha must be one too")
    if _are_exact(operands) and all(v.dtype == torch.bool for v in operands):
        if function == "subtract":
            return _apply(function, "elementwise_sub", operands, axis)  # which refuses them
        factor.value, factor.dtype = factor.value != 0, torch.bool
    elif function == "subtract":
        factor.negate()
    return _apply(function, "_add_scaled", [*operands, factor], axis)


class Sum(Protocol):
    def __call__(
        self,
        x: Operand = None,
        y: Operand = None,
        name: str | None = None,
        *,
        axis: int = -1,
        alpha: complex = WHOLE_ONE,
        out: Tensor | None = None,
        input: Operand = None,
        other: Operand = None,
    ) -> Tensor: ...


def _sum(function: str, op_name: str, summary: str) -> Sum:
    call = caller(function, op_name)

    def scaled_sum(
        x: Operand = None,
        y: Operand = None,
        name: str | None = None,
        *,
        axis: int = -1,
        alpha: complex = WHOLE_ONE,
        out: Tensor | None = None,
        input: Operand = None,
        other: Operand = None,
    ) -> Tensor:
        if input is not None or other is not None:
            x, y = aliased(function, x=x, input=input), aliased(function, y=y, other=other)
        is_plain = is_default(alpha)
        result = call(x, y, axis) if is_plain else _scaled_sum(function, x, y, alpha, axis)
        return result if out is None else deliver(function, result, out)

    return _named(scaled_sum, function, summary)


add = _sum("add", "elementwise_add", "x + alpha * y.")
subtract = _sum("subtract", "elementwise_sub", "x - alpha * y.")

_pow = caller("pow", "elementwise_pow")
_divide = caller("divide", "elementwise_div")
_floor_divide = caller("divide", "elementwise_floordiv")
_divmod = caller("divmod", "_divmod")


def pow(
    x: Operand = None,
    y: Operand = None,
    name: str | None = None,
    *,
    axis: int = -1,
    out: Tensor | None = None,
    input: Operand = None,
    exponent: Operand = None,
) -> Tensor:
    """x to the power y, which is also called `exponent`. Integers wrap.

    >>> pow(torch.tensor([2, 3]), exponent=3)
    tensor([ 8, 27])
    """
    if input is not None or exponent is not None:
        x, y = aliased("pow", x=x, input=input), aliased("pow", y=y, exponent=exponent)
    return deliver("pow", _pow(x, y, axis), out)


@torch.fx.wrap
def _true_quotient(x: Any, y: Any, axis: int) -> Tensor:
    if isinstance(x, Tensor) and x.is_floating_point():
        return _divide(x, y, axis)
    operands = _parsed("divide", x=x, y=y)
    if _are_exact(operands):
        dtype = torch.get_default_dtype()
        operands = [v.tensor(dtype) if isinstance(v, Number) else v.to(dtype) for v in operands]
    return _apply("divide", "elementwise_div", operands, axis)


@torch.fx.wrap
def _truncated_quotient(x: Any, y: Any, axis: int) -> Tensor:
    result = _divide(x, y, axis)
    if result.is_complex():
        raise TypeError("divide: a complex quotient cannot be rounded")
    if result.dtype in HALVES:  # which may have rounded up to a whole number
        x, y = (v.float() if isinstance(v, Tensor) else v for v in (x, y))
        return _divide(x, y, axis).trunc().to(result.dtype)
    return result.trunc() if result.is_floating_point() else result


def divide(
    x: Operand = None,
    y: Operand = None,
    name: str | None = None,
    *,
    axis: int = -1,
    rounding_mode: str | None = None,
    out: Tensor | None = None,
    input: Operand = None,
    other: Operand = None,
) -> Tensor:
    """x / y. Integers give the default float dtype, unless the quotient is rounded: down, with a
    `rounding_mode` of "floor", or towards zero, with "trunc".

    >>> divide(torch.tensor([[1, 2], [3, 4]]), torch.tensor([2, 4]), axis=0)
    tensor([[0.5000, 1.0000],
            [0.7500, 1.0000]])
    >>> divide(torch.tensor([7, -7]), 2, rounding_mode="trunc")
    tensor([ 3, -3])
    """
    if input is not None or other is not None:
        x, y = aliased("divide", x=x, input=input), aliased("divide", y=y, other=other)
    if rounding_mode is None:
        result = _true_quotient(x, y, axis)
    elif rounding_mode == "floor":
        result = _floor_divide(x, y, axis)
    elif rounding_mode == "trunc":
        result = _truncated_quotient(x, y, axis)
    else:
        raise ValueError(
            f"divide: rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}"
        )
    return deliver("divide", result, out)


def divmod(
    x: Operand, y: Operand, name: str | None = None, *, axis: int = -1
) -> tuple[Tensor, Tensor]:
    """`floor_divide` and `remainder`, in one pass.

    >>> divmod(torch.tensor([-7, 7]), 2)
    (tensor([-4,  3]), tensor([1, 1]))
    """
    return _divmod(x, y, axis)


def where(
    condition: Tensor | bool,
    x: Operand = None,
    y: Operand = None,
    name: str | None = None,
    *,
    axis: int = -1,
    out: Tensor | None = None,
    input: Operand = None,
    other: Operand = None,
) -> Any:
    """x where the condition holds, and y elsewhere. Each operand of lower rank starts at `axis`.
    The condition alone gives the indices at which it holds, as a tensor for each axis.

    >>> where(torch.tensor([True, False]), torch.ones(2, 3), 0, axis=0)
    tensor([[1., 1., 1.],
            [0., 0., 0.]])
    """
    if input is not None or other is not None:
        x, y = aliased("where", x=x, input=input), aliased("where", y=y, other=other)
    (mask,) = _parsed("where", condition=condition)
    mask = mask.beside(torch.bool) if isinstance(mask, Number) else mask
    if x is None and y is None and out is None:
        return torch.where(mask)
    return deliver("where", _call("where", "_where", axis, mask, x=x, y=y), out)


def lerp(
    x: Operand,
    y: Operand,
    weight: Operand,
    name: str | None = None,
    *,
    axis: int = -1,
    out: Tensor | None = None,
) -> Tensor:
    """x + weight * (y - x), exact at weights 0 and 1. Each operand of lower rank starts at `axis`.

    >>> lerp(torch.tensor([1e20, 0.0]), torch.tensor([1.0, 8.0]), torch.tensor([1.0, 0.25]))
    tensor([1., 2.])
    """
    return deliver("lerp", _call("lerp", "_lerp", axis, x=x, y=y, weight=weight), out)
