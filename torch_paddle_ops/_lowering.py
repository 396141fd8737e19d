"""Where tracing replaces our operators with ATen's by itself. `torch.export` never does.

An ONNX export replaces them all. `torch.compile` replaces floating-point elementwise operators,
which Inductor then fuses; that happens below autograd, so our gradient rules still hold.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from ._decompositions import PRIMITIVES, split_axis
from ._native import module
from ._onnx import LOWERINGS

_ELEMENTWISE = set(module.elementwise_names())


def _is_compiling() -> bool:
    return torch._guards.CompileContext.try_get() is not None and not torch.compiler.is_exporting()


def _is_exporting_to_onnx() -> bool:
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()


def _fuses(name: str, arguments: Sequence[Any]) -> bool:
    """Inductor cannot fuse complex arithmetic, and its integer division traps on overflow."""
    if name in _ELEMENTWISE:
        inputs, _ = split_axis(arguments)
        return any(t.is_floating_point() for t in inputs) and not any(
            t.is_complex() for t in inputs
        )
    return name == "_map_gradient" and arguments[0].is_floating_point()


def _rule(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if _is_exporting_to_onnx():
        lowering = LOWERINGS[op]
    elif _is_compiling() and _fuses(op.overloadpacket.__name__, args):
        lowering = PRIMITIVES[op]
    else:
        return mode.__torch_dispatch__(op, types, args, kwargs)
    with mode:
        return lowering(*args, **kwargs)


for _op in PRIMITIVES:
    torch.library.register_torch_dispatch(_op, FunctionalTensorMode, _rule)
