"""Python's and NumPy's numbers as operands. Each becomes a 0-D CPU tensor."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ._torch_private import assert_async

HALVES = (torch.float16, torch.bfloat16)
_WHOLE = (
    torch.uint8,
    torch.uint16,
    torch.uint32,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
)
_KNOWN = (*_WHOLE, *HALVES, torch.float32, torch.float64, torch.complex64, torch.complex128)
_PYTHONS = (bool, int, float, complex, torch.SymInt, torch.SymFloat)
_numpy = sys.modules.get("numpy")  # torch has imported it, if it is installed
_NUMPYS = (_numpy.generic, _numpy.ndarray) if _numpy else ()


class _WholeOne(int):
    pass


class _One(float):
    pass


# Defaults for `alpha`. Compiled code knows them by their types, and so need not guard on a value.
WHOLE_ONE, ONE = _WholeOne(1), _One(1)


def is_default(alpha: Any) -> bool:
    return type(alpha) is _One or type(alpha) is _WholeOne


def is_number(operand: Any) -> bool:
    """Whether it is anything but a tensor, or what stands for one."""
    if isinstance(operand, _NUMPYS):
        return True
    return not isinstance(operand, Tensor) and not hasattr(type(operand), "__torch_function__")


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def promoted(operands: Sequence[Any]) -> torch.dtype:
    """The dtype that holds all the tensors among them. An operator will refuse any others."""
    dtype = torch.bool
    for operand in operands:
        if isinstance(operand, Tensor) and operand.dtype in _KNOWN:
            is_first = dtype == torch.bool
            dtype = operand.dtype if is_first else torch.promote_types(dtype, operand.dtype)
    return dtype


class Number:
    """A number, with the widest dtype of its kind. `value` is Python's number, or a 0-D tensor for
    one of NumPy's in compiled code, whose value is not known yet."""

    def __init__(self, function: str, name: str, value: Any) -> None:
        self.function, self.name = function, name
        self.value = _from_numpy(value) if isinstance(value, _NUMPYS) else value
        if not isinstance(self.value, (*_PYTHONS, Tensor)):
            kind = type(value).__name__
            raise TypeError(f"{function}: {name} must be a tensor or a number, not {kind}")
        self.dtype = _widest(self.value)

    def is_constant(self) -> bool:
        """False in compiled code that is to take other values too."""
        if isinstance(self.value, Tensor | torch.SymInt | torch.SymFloat):
            return False
        return not is_dynamo_compiling() or torch.fx.experimental.symbolic_shapes.has_static_value(
            self.value
        )

    def negate(self) -> None:
        self.dtype = torch.promote_types(self.dtype, torch.int64)
        # Older compilers make a constant of a float that is negated.
        is_variable = self.dtype == torch.float64 and not self.is_constant()
        is_tensor = is_variable or isinstance(self.value, Tensor)
        self.value = -(self.tensor(self.dtype) if is_tensor else self.value)

    def fits(self, dtype: torch.dtype, signed: bool = False) -> Any:
        """For an integer. With `signed`, an unsigned dtype holds the negatives of its values."""
        info = torch.iinfo(dtype)
        lowest = -info.max if signed and not info.min else info.min
        if isinstance(self.value, Tensor):
            return (self.value.long() >= lowest) & (self.value.long() <= info.max)
        return lowest <= self.value <= info.max

    def check_fits(self, dtype: torch.dtype, signed: bool = False) -> None:
        fits, kind = self.fits(dtype, signed), str(dtype).removeprefix("torch.")
        if isinstance(fits, Tensor):
            assert_async(fits, f"{self.function}: {self.name} does not fit {kind}")
        elif not fits:
            raise ValueError(
                f"{self.function}: {self.name} is {self.value}, which does not fit {kind}"
            )

    def tensor(self, dtype: torch.dtype) -> Tensor:
        if isinstance(self.value, Tensor):
            return self.value.to(dtype)
        wide = torch.float64 if self.dtype == torch.int64 and is_inexact(dtype) else self.dtype
        if self.dtype == torch.float64 and not self.is_constant():
            # As a factor, a float stays a variable; as an argument, it would be a constant.
            return (torch.ones((), dtype=wide, device="cpu") * self.value).to(dtype)
        if dtype == torch.float64 and self.is_constant() and torch.compiler.is_exporting():
            # The ONNX exporter rounds a scalar_tensor to float32.
            return torch.tensor(self.value, dtype=dtype, device="cpu")
        return torch.scalar_tensor(self.value, dtype=wide, device="cpu").to(dtype)

    def beside(self, dtype: torch.dtype, signed: bool = False) -> Tensor:
        """A tensor that promotes with others of that dtype as the number does in torch, but that
        is never rounded to 16 bits."""
        if self.dtype.is_complex:
            real = dtype if is_inexact(dtype) else torch.get_default_dtype()
            return self.tensor(torch.promote_types(real, torch.complex64))
        if is_inexact(dtype):
            return self.tensor(torch.float32 if dtype in HALVES else dtype)
        if self.dtype.is_floating_point:
            return self.tensor(torch.get_default_dtype())
        if self.dtype == torch.bool:
            return self.tensor(torch.bool)
        dtype = torch.int64 if dtype == torch.bool else dtype
        self.check_fits(dtype, signed)
        return self.tensor(dtype)


def _from_numpy(value: Any) -> Any:
    """None for anything but one number."""
    if value.ndim:
        return None
    if is_dynamo_compiling():
        return torch.as_tensor(value)
    convert = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
    return convert[value.dtype.kind](value) if value.dtype.kind in convert else None


def _widest(value: Any) -> torch.dtype:
    if isinstance(value, Tensor):
        if is_inexact(value.dtype):
            return torch.promote_types(value.dtype, torch.float64)
        return torch.bool if value.dtype == torch.bool else torch.int64
    if isinstance(value, complex):
        return torch.complex128
    if isinstance(value, float | torch.SymFloat):
        return torch.float64
    return torch.bool if isinstance(value, bool) else torch.int64
