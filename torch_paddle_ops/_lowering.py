"""Under `torch.compile`, floating-point elementwise operators become ATen's, which Inductor fuses.

This happens below autograd, so our gradient rules still hold. Export keeps our operators.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensorMode

from ._native import module

Lowering = Callable[..., Sequence[Tensor | None] | None]


def _is_compiling() -> bool:
    return torch._guards.CompileContext.try_get() is not None and not torch.compiler.is_exporting()


def _register(name: str, lower: Lowering) -> None:
    def rule(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if _is_compiling():
            with mode:
                results = lower(*args, **kwargs)
            if results is not None:
                return results[0] if len(results) == 1 else tuple(results)
        return mode.__torch_dispatch__(op, types, args, kwargs)

    torch.library.register_torch_dispatch(f"paddle_ops::{name}", FunctionalTensorMode, rule)


def _lowering_of(name: str) -> Lowering:
    def lower(*args: Any) -> Sequence[Tensor] | None:
        inputs, axis = (args, -1) if isinstance(args[-1], Tensor) else (args[:-1], args[-1])
        return module.lower_elementwise(name, inputs, axis)

    return lower


def _lower_gradient(*args: Any) -> Sequence[Tensor | None] | None:
    return module.lower_elementwise_gradient(args[:4], args[4], args[5:8], args[8])


for _name in module.elementwise_names():
    _register(_name, _lowering_of(_name))
_register("_map_gradient", _lower_gradient)
