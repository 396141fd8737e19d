"""`torch.autograd.Function` classes over Paddle's gradient operators, to subclass or to hook.

They are differentiable to any order in reverse mode. They define no `jvp`, so forward mode raises;
the plain functions support it, and cost less.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._elementwise import NAMES

__all__ = ["Dot", "Elementwise", "MatmulV2", "Slogdet"]

_ops = torch.ops.paddle_ops


def _as_computed(tensor: Tensor, grad: Tensor) -> Tensor:
    """An input in the precision that autocast gave it on the way forward."""
    return tensor if grad.is_complex() else tensor.to(grad.dtype)


class MatmulV2(torch.autograd.Function):
    """`MatmulV2.apply(x, y, trans_x=False, trans_y=False)`, whose backward is `matmul_v2_grad`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, y: Tensor, trans_x: bool = False, trans_y: bool = False) -> Tensor:
        return _ops.matmul_v2(x, y, trans_x, trans_y)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.flags = inputs[2:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, y = (_as_computed(saved, grad) for saved in ctx.saved_tensors)
        dx, dy = _ops.matmul_v2_grad(x, y, grad, *ctx.flags, mask=ctx.needs_input_grad[:2])
        return dx, dy, None, None


class Slogdet(torch.autograd.Function):
    """`Slogdet.apply(x)`, whose backward is `slogdet_grad`, which factorises x again."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor) -> Tensor:
        return _ops.slogdet(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.save_for_backward(inputs[0], output)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        x, out = ctx.saved_tensors
        return _ops.slogdet_grad(_as_computed(x, grad), out, grad)


class Dot(torch.autograd.Function):
    """`Dot.apply(x, y)`, whose backward is `dot_grad`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, y: Tensor) -> Tensor:
        return _ops.dot(x, y)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, y = (_as_computed(saved, grad) for saved in ctx.saved_tensors)
        return _ops.dot_grad(x, y, grad, ctx.needs_input_grad)


_SHORT_NAMES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "maximum": "max",
    "minimum": "min",
    "remainder": "mod",
    "floor_divide": "floordiv",
}


def _elementwise_op(op_name: str) -> str:
    short = str(op_name).removeprefix("elementwise_")
    name = f"elementwise_{_SHORT_NAMES.get(short, short)}"
    if name not in NAMES:
        known = ", ".join(name.split("_")[1] for name in NAMES if not name.startswith("_"))
        raise ValueError(f"Elementwise: op_name is {op_name!r}, but must be one of {known}")
    return name


class Elementwise(torch.autograd.Function):
    """`Elementwise.apply(x, y, op_name, axis=-1)`, with both gradients from the fused kernel.

    `op_name` is "elementwise_mul", "mul" or "multiply", and likewise for the other eleven.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, y: Tensor, op_name: str, axis: int = -1) -> Tensor:
        return getattr(_ops, _elementwise_op(op_name))(x, y, axis)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, y, op_name, ctx.axis = inputs
        ctx.save_for_backward(x, y)
        ctx.op = _elementwise_op(op_name)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, y = ctx.saved_tensors
        dx, dy = _ops._elementwise_grad(x, y, grad, ctx.op, ctx.axis, ctx.needs_input_grad[:2])
        return dx, dy, None, None
