"""Importing this teaches `DTensor` our operators. DDP and FSDP2 need nothing.

Along each dimension of the mesh, a call keeps one axis sharded: that of its largest operand which
is sharded along an axis that may be. The other operands are redistributed to match. A result that
has the axis is sharded along it, and one that sums over it is `Partial`.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from ._axes import CONTRACTIONS, is_one
from ._decompositions import split_axis
from ._native import module

__all__: list[str] = []

_ops = torch.ops.paddle_ops
Names = Sequence[Hashable]  # one for each axis of a tensor; None if the axis must stay whole


class _Layout(NamedTuple):
    inputs: Sequence[Names]
    outputs: Sequence[Names]
    shape_arguments: Sequence[int] = ()  # the places of those that give each output's shape


def _from_the_right(shape: Sequence[int]) -> Names:
    return range(-len(shape), 0)


def _contraction(op: Any, args: Sequence[Any], outputs: Sequence[Tensor]) -> _Layout:
    axes = CONTRACTIONS[op.overloadpacket](args[0].dim(), args[1].dim(), *args[2:])
    return _Layout([axes.x, axes.y], [axes.out], [3] if op is _ops._contract.default else [])


def _factorization(op: Any, args: Sequence[Any], outputs: Sequence[Tensor]) -> _Layout:
    batch = list(range(args[0].dim() - 2))
    if op is _ops.slogdet.default:
        return _Layout([[*batch, None, None]], [[None, *batch]])
    inputs, results = (
        [[*batch, None, None][: t.dim()] for t in tensors if isinstance(t, Tensor)]
        for tensors in (args, outputs)
    )
    return _Layout(inputs, results)


def _elementwise(op: Any, args: Sequence[Any], outputs: Sequence[Tensor]) -> _Layout:
    (inputs, axis), rank = split_axis(args), outputs[0].dim()
    firsts = [rank - t.dim() if axis == -1 or t.dim() == rank else axis for t in inputs]
    named = [range(first, first + t.dim()) for first, t in zip(firsts, inputs, strict=True)]
    return _Layout(named, [range(rank)] * len(outputs))


def _map_gradient(op: Any, args: Sequence[Any], outputs: Sequence[Tensor]) -> _Layout:
    inputs = [_from_the_right(tensor.shape) for tensor in args[:4]]
    return _Layout(inputs, [_from_the_right(shape) for shape in args[5:8]], [5, 6, 7])


def _place_of(axis: Hashable, names: Names, shape: Sequence[int]) -> int | None:
    """Where a tensor varies along an axis."""
    places = (d for d, name in enumerate(names) if name == axis and not is_one(shape[d]))
    return None if axis is None else next(places, None)


def _axis_to_shard(inputs: Sequence[tuple[Tensor, Names]], mesh_dim: int) -> Hashable:
    for tensor, names in sorted(inputs, key=lambda pair: -pair[0].numel()):
        placement = tensor.placements[mesh_dim] if isinstance(tensor, DTensor) else None
        if type(placement) is Shard:
            axis = names[placement.dim]
            if _place_of(axis, names, tensor.shape) is not None:
                return axis
    return None


def _placements(
    axes: Sequence[Hashable], names: Names, shape: Sequence[int], if_absent: Placement
) -> list[Placement]:
    def placement(axis: Hashable) -> Placement:
        place = _place_of(axis, names, shape)
        return Replicate() if axis is None else if_absent if place is None else Shard(place)

    return list(map(placement, axes))


def _mesh_of(op: Any, tensors: Sequence[Tensor]) -> Any:
    meshes = {tensor.device_mesh for tensor in tensors if isinstance(tensor, DTensor)}
    if len(meshes) > 1 or any(t.dim() and not isinstance(t, DTensor) for t in tensors):
        raise ValueError(
            f"{op.overloadpacket.__name__}: with one DTensor, every operand that has axes must "
            f"be a DTensor on the same mesh; use distribute_tensor"
        )
    return meshes.pop()


def _as_sequence(results: Any) -> Sequence[Any]:
    return [results] if isinstance(results, Tensor) else results


def _on_meta(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")


@torch.no_grad()
def _run(layout_of: Any, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    whole = _as_sequence(op(*map(_on_meta, args)))  # which also checks the arguments
    layout = layout_of(op, args, whole)
    inputs = list(zip(args, layout.inputs, strict=False))
    mesh = _mesh_of(op, args[: len(inputs)])
    axes = [_axis_to_shard(inputs, mesh_dim) for mesh_dim in range(mesh.ndim)]

    local = list(args)
    lengths: dict[Any, int] = {}
    for i, (tensor, names) in enumerate(inputs):
        if isinstance(tensor, DTensor):
            wanted = _placements(axes, names, tensor.shape, Replicate())
            local[i] = cast(DTensor, tensor.detach()).redistribute(mesh, wanted).to_local()
            lengths |= {names[p.dim]: local[i].shape[p.dim] for p in wanted if isinstance(p, Shard)}
    for i, names in zip(layout.shape_arguments, layout.outputs, strict=False):
        sizes = zip(names, args[i], strict=True)
        local[i] = [size if is_one(size) else lengths.get(name, size) for name, size in sizes]

    def assemble(piece: Tensor | None, like: Tensor, names: Names) -> DTensor | None:
        if piece is None:
            return None
        placements = _placements(axes, names, like.shape, Partial())
        return DTensor.from_local(piece, mesh, placements, shape=like.shape, stride=like.stride())

    results = tuple(map(assemble, _as_sequence(op(*local)), whole, layout.outputs))
    return results[0] if len(results) == 1 else results


for _names, _layout_of in [
    ([packet.__name__ for packet in CONTRACTIONS], _contraction),
    (["slogdet", "_slogdet_pair", "_factorize", "_invert", "_det", "_cofactors"], _factorization),
    (["_inverse_product", "_cofactor_change"], _factorization),
    ([*module.elementwise_names(), "_spoil"], _elementwise),
    (["_map_gradient"], _map_gradient),
]:
    # register_sharding could not turn the shapes among a call's arguments into local ones.
    for _name in _names:
        _op = getattr(_ops, _name).default
        DTensor._op_dispatcher._custom_op_handlers[_op] = partial(_run, _layout_of)
