"""`torch.autograd.Function` classes over Paddle's gradient operators, to subclass or to hook.

They are differentiable to any order in reverse mode. They define no `jvp`, so forward mode raises;
the plain functions support it, and cost less.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

__all__ = ["MatmulV2", "Slogdet"]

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
