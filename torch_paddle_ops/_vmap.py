"""Batching rules for `torch.func.vmap`.

The dispatcher drops trailing arguments that equal their defaults, so each rule repeats them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._decompositions import split_axis
from ._native import module

_ops = torch.ops.paddle_ops
Dims = Sequence[int | None]


def _sample_shape(tensor: Tensor, dim: int | None) -> list[int]:
    return [size for axis, size in enumerate(tensor.shape) if axis != dim]


def _mapped_first(tensor: Tensor, dim: int | None, rank: int) -> Tensor:
    """Puts the mapped axis in front of `rank` others, where broadcasting will carry it."""
    if dim is None:
        return tensor
    return tensor.movedim(dim, 0)[(slice(None), *[None] * (rank + 1 - tensor.dim()))]


@torch.library.register_vmap("paddle_ops::_contract")
def _contract(
    info: Any, dims: Dims, x: Tensor, y: Tensor, equation: str, size: list[int], alpha: float = 1.0
) -> tuple[Tensor, int]:
    x_axes, y_axes, out_axes = map(len, re.split(",|->", equation.replace("*", "")))
    leading = max(
        len(_sample_shape(x, dims[0])) - x_axes,
        len(_sample_shape(y, dims[1])) - y_axes,
        len(size) - out_axes,
    )
    x, y = _mapped_first(x, dims[0], leading + x_axes), _mapped_first(y, dims[1], leading + y_axes)
    padded = [info.batch_size, *[1] * (leading + out_axes - len(size)), *size]
    return _ops._contract(x, y, equation, padded, alpha).view(info.batch_size, *size), 0


@torch.library.register_vmap("paddle_ops::matmul_v2")
def _matmul_v2(
    info: Any, dims: Dims, x: Tensor, y: Tensor, trans_x: bool = False, trans_y: bool = False
) -> tuple[Tensor, int]:
    x_rank, y_rank = len(_sample_shape(x, dims[0])), len(_sample_shape(y, dims[1]))
    if not x_rank or not y_rank:  # a batch of numbers must not pass for a vector
        raise ValueError(
            f"matmul_v2: {'y' if x_rank else 'x'} needs at least one axis in each sample"
        )
    rank = max(x_rank, y_rank, 2)
    x, y = _mapped_first(x, dims[0], rank), _mapped_first(y, dims[1], rank)
    # A mapped vector is now a row: x as it should be, and y transposed.
    out = _ops.matmul_v2(x, y, trans_x and x_rank > 1, trans_y or y_rank == 1)
    if x_rank == 1 and dims[0] is not None:
        out = out.squeeze(-2 if y.dim() > 1 else -1)
    if y_rank == 1 and dims[1] is not None:
        out = out.squeeze(-1)
    return out, 0


def _register_over_matrices(name: str, shown: str, out_dim: int) -> None:
    """For an operator whose argument is a batch of square matrices."""
    op = getattr(_ops, name)

    def rule(info: Any, dims: Dims, x: Tensor) -> tuple[Any, Any]:
        if x.dim() < 3:  # a batch of vectors must not pass for a matrix
            raise ValueError(f"{shown}: x needs at least two axes in each sample")
        out = op(_mapped_first(x, dims[0], x.dim() - 1))
        return out, out_dim if isinstance(out, Tensor) else (out_dim,) * len(out)

    torch.library.register_vmap(op.default, rule)


_register_over_matrices("slogdet", "slogdet", out_dim=1)
_register_over_matrices("_slogdet_pair", "slogdet", out_dim=0)
_register_over_matrices("_factorize", "slogdet", out_dim=0)
_register_over_matrices("_invert", "inv", out_dim=0)
_register_over_matrices("_det", "det", out_dim=0)
_register_over_matrices("_cofactors", "det", out_dim=0)


def _register_over_pairs(op: Any) -> None:
    """For an operator whose tensors all have the same batch axes."""

    def rule(info: Any, dims: Dims, *args: Any) -> tuple[Tensor, int]:
        def mapped(value: Any, dim: int | None) -> Any:
            if dim is not None:
                return value.movedim(dim, 0)
            is_tensor = isinstance(value, Tensor)
            return value.expand(info.batch_size, *value.shape) if is_tensor else value

        return op(*map(mapped, args, dims)), 0

    torch.library.register_vmap(op, rule)


_register_over_pairs(_ops._inverse_product.default)
_register_over_pairs(_ops._cofactor_change.default)


@torch.library.register_vmap("paddle_ops::_spoil")
def _spoil(info: Any, dims: Dims, value: Tensor, sign: Tensor) -> tuple[Tensor, int]:
    rank = max(len(_sample_shape(value, dims[0])), len(_sample_shape(sign, dims[1])))
    return _ops._spoil(_mapped_first(value, dims[0], rank), _mapped_first(sign, dims[1], rank)), 0


@torch.library.register_vmap("paddle_ops::dot")
def _dot(info: Any, dims: Dims, x: Tensor, y: Tensor) -> tuple[Tensor, int]:
    shape, other = _sample_shape(x, dims[0]), _sample_shape(y, dims[1])
    if shape != other or len(shape) not in (1, 2):
        raise ValueError(
            f"dot: samples of x {shape} and y {other} need equal shapes of rank 1 or 2"
        )
    x, y = _mapped_first(x, dims[0], len(shape)), _mapped_first(y, dims[1], len(shape))
    return _ops._contract(x, y, "k,k->", [info.batch_size, *shape[:-1]]), 0


def _register_elementwise(name: str) -> None:
    op = getattr(_ops, name).default

    def rule(info: Any, dims: Dims, *args: Any) -> tuple[Any, Any]:
        inputs, axis = split_axis(args)
        # Alignment and promotion go by the samples, which may be 0-D.
        samples = [
            tensor if dim is None else tensor.new_empty(()).expand(_sample_shape(tensor, dim))
            for tensor, dim in zip(inputs, dims, strict=False)
        ]
        prepared = module.prepare_elementwise(name, samples, axis)
        rank, operands = max(rank for rank, _ in prepared), []
        for tensor, dim, sample, (own_rank, dtype) in zip(
            inputs, dims, samples, prepared, strict=False
        ):
            shape = [*sample.shape, *[1] * own_rank][:own_rank]
            if dim is not None:
                tensor, shape = (
                    tensor.movedim(dim, 0),
                    [info.batch_size, *[1] * (rank - own_rank), *shape],
                )
            operands.append(tensor.reshape(shape).to(dtype) if shape else tensor)
        out = op(*operands)
        return out, 0 if isinstance(out, Tensor) else (0, 0)

    torch.library.register_vmap(op, rule)


for _name in module.elementwise_names():
    _register_elementwise(_name)


@torch.library.register_vmap("paddle_ops::_map_gradient")
def _map_gradient(info: Any, dims: Dims, *args: Any) -> tuple[Any, Any]:
    tensors, name, shapes, mask = args[:4], args[4], args[5:8], args[8]
    rank = max(len(_sample_shape(t, dim)) for t, dim in zip(tensors, dims, strict=False))
    g, *inputs = (_mapped_first(t, dim, rank) for t, dim in zip(tensors, dims, strict=False))
    if dims[0] is None:
        g = g.expand(info.batch_size, *[1] * (rank - g.dim()), *g.shape)
    padded = ([info.batch_size, *[1] * (rank - len(shape)), *shape] for shape in shapes)
    grads = _ops._map_gradient(g, *inputs, name, *padded, mask)
    return tuple(
        grad.reshape(info.batch_size, *shape) if wanted else None
        for grad, shape, wanted in zip(grads, shapes, mask, strict=True)
    ), tuple(0 if wanted else None for wanted in mask)
