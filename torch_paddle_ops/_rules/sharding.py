"""Running our operators on DTensors. Every axis of a call gets a name, which the tensors that
share that axis have in common; `distributed` says how the names decide the placements."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from .._torch_private import handle_dtensors
from .declarations import DECLARATIONS, Declaration, is_one, split_axis

Names = Sequence[Hashable]  # one for each axis of a tensor; None if the axis must stay whole


class _Layout(NamedTuple):
    inputs: Sequence[Names]
    outputs: Sequence[Names]
    shape_arguments: Sequence[int] = ()  # the places of those that give each output's shape


def _from_the_right(rank: int) -> Names:
    return range(-rank, 0)


def _contraction(declared: Declaration, args: Sequence[Any], outputs: Sequence[Tensor]) -> _Layout:
    x, y, out = declared.product(args[0].shape, args[1].shape, args[2:]).axes
    return _Layout([x, y], [out], [3] if declared.name == "_contract" else [])


def _linalg(declared: Declaration, args: Sequence[Any], outputs: Sequence[Tensor]) -> _Layout:
    def names(tensor: Tensor, before: int, core: int) -> Names:
        return [*[None] * before, *_from_the_right(tensor.dim() - before - core), *[None] * core]

    inputs = [names(t, 0, core) for t, (_, core) in zip(args, declared.inputs, strict=False)]
    return _Layout(inputs, [names(t, *n) for t, n in zip(outputs, declared.results, strict=True)])


def _map(declared: Declaration, args: Sequence[Any], outputs: Sequence[Tensor]) -> _Layout:
    (inputs, axis), rank = split_axis(args), outputs[0].dim()
    firsts = [rank - t.dim() if axis == -1 or t.dim() == rank else axis for t in inputs]
    named = [range(first, first + t.dim()) for first, t in zip(firsts, inputs, strict=True)]
    return _Layout(named, [range(rank)] * len(outputs))


def _map_gradient(declared: Declaration, args: Sequence[Any], outputs: Sequence[Tensor]) -> _Layout:
    inputs = [_from_the_right(tensor.dim()) for tensor in args[:4]]
    return _Layout(inputs, [_from_the_right(len(shape)) for shape in args[5:8]], [5, 6, 7])


_LAYOUTS = {
    "contraction": _contraction,
    "linalg": _linalg,
    "map": _map,
    "map_gradient": _map_gradient,
}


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
def _run(declared: Declaration, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    whole = _as_sequence(op(*map(_on_meta, args)))  # which also checks the arguments
    layout = _LAYOUTS[declared.form](declared, args, whole)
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


for _declared in DECLARATIONS.values():
    handle_dtensors(_declared.op, partial(_run, _declared))
