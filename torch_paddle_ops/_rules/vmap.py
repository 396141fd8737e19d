"""Batching rules for `torch.func.vmap`. Each makes the mapped axis one more batch axis of a single
call. A sample is what the mapped function sees: a tensor without that axis."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._native import module
from .declarations import DECLARATIONS, Declaration, split_axis

Dims = Sequence[int | None]


def _sample_shape(tensor: Tensor, dim: int | None) -> list[int]:
    return [size for axis, size in enumerate(tensor.shape) if axis != dim]


def _mapped_first(tensor: Tensor, dim: int | None, rank: int) -> Tensor:
    """Puts the mapped axis in front of `rank` others, where broadcasting will carry it."""
    if dim is None:
        return tensor
    return tensor.movedim(dim, 0)[(slice(None), *[None] * (rank + 1 - tensor.dim()))]


def _contraction(
    declared: Declaration, info: Any, dims: Dims, x: Tensor, y: Tensor, *attributes: Any
) -> tuple[Tensor, int]:
    shapes = _sample_shape(x, dims[0]), _sample_shape(y, dims[1])
    try:
        product = declared.product(*shapes, attributes)
    except ValueError as error:
        error.args = (f"{error} (these are the shapes of one sample)",)
        raise
    x_named, y_named, out_named = product.named_ranks
    leading = max(map(operator.sub, product.ranks, product.named_ranks))
    x = _mapped_first(x, dims[0], leading + x_named)
    y = _mapped_first(y, dims[1], leading + y_named)
    size = [info.batch_size, *[1] * (leading + out_named - len(product.shape)), *product.shape]
    out = torch.ops.paddle_ops._contract(x, y, product.equation, size, product.alpha)
    return out.view(info.batch_size, *product.shape), 0


def _linalg(declared: Declaration, info: Any, dims: Dims, *args: Any) -> tuple[Any, Any]:
    inputs = list(zip(args, dims, declared.inputs, strict=False))
    batch_rank = 0
    for tensor, dim, (name, core) in inputs:
        rank = len(_sample_shape(tensor, dim))
        if rank < core:  # a batch of vectors must not pass for a matrix
            axes = "one axis" if core == 1 else "two axes"
            raise ValueError(f"{declared.shown}: {name} needs at least {axes} in each sample")
        batch_rank = max(batch_rank, rank - core)
    mapped = [_mapped_first(tensor, dim, batch_rank + core) for tensor, dim, (_, core) in inputs]
    out = declared.op(*mapped, *args[len(inputs) :])
    out_dims = tuple(before_batch for before_batch, _ in declared.results)
    return out, out_dims[0] if isinstance(out, Tensor) else out_dims


def _map(declared: Declaration, info: Any, dims: Dims, *args: Any) -> tuple[Any, Any]:
    inputs, axis = split_axis(args)
    # Alignment and promotion go by the samples, which may be 0-D.
    samples = [
        tensor if dim is None else tensor.new_empty(()).expand(_sample_shape(tensor, dim))
        for tensor, dim in zip(inputs, dims, strict=False)
    ]
    prepared = module.prepare_elementwise(declared.name, samples, axis)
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
    out = declared.op(*operands)
    return out, 0 if isinstance(out, Tensor) else (0, 0)


def _map_gradient(declared: Declaration, info: Any, dims: Dims, *args: Any) -> tuple[Any, Any]:
    tensors, name, shapes, mask = args[:4], args[4], args[5:8], args[8]
    rank = max(len(_sample_shape(t, dim)) for t, dim in zip(tensors, dims, strict=False))
    g, *inputs = (_mapped_first(t, dim, rank) for t, dim in zip(tensors, dims, strict=False))
    if dims[0] is None:
        g = g.expand(info.batch_size, *[1] * (rank - g.dim()), *g.shape)
    padded = ([info.batch_size, *[1] * (rank - len(shape)), *shape] for shape in shapes)
    grads = declared.op(g, *inputs, name, *padded, mask)
    return tuple(
        grad.reshape(info.batch_size, *shape) if wanted else None
        for grad, shape, wanted in zip(grads, shapes, mask, strict=True)
    ), tuple(0 if wanted else None for wanted in mask)


_RULES: dict[str, Callable[..., Any]] = {
    "contraction": _contraction,
    "linalg": _linalg,
    "map": _map,
    "map_gradient": _map_gradient,
}

for _declared in DECLARATIONS.values():
    torch.library.register_vmap(_declared.op, partial(_RULES[_declared.form], _declared))
