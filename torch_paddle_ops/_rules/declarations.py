"""What the operators' declarations in csrc/ops say about them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._native import module

Shape = Sequence[int]


class Product(NamedTuple):
    """One call of a contraction. The triples are for x, y and the result."""

    equation: str
    alpha: float
    shape: Shape
    ranks: tuple[int, int, int]
    named_ranks: tuple[int, int, int]  # how many of the last axes the equation names

    @property
    def axes(self) -> list[str]:
        """A letter for each axis of x, y and the result."""
        return module.name_axes(self.equation, self.ranks)


class Declaration(NamedTuple):
    name: str  # in the schema
    shown: str  # in errors
    form: str  # "contraction", "linalg", "map" or "map_gradient"
    # These two are for the linalg form. Core axes are those after the batch.
    inputs: Sequence[tuple[str, int]]  # each one's name, and its number of core axes
    results: Sequence[tuple[int, int]]  # each one's number of axes before the batch, and after

    @property
    def op(self) -> Any:
        return overload(self.name)

    def reference(self, *args: Any) -> Any:
        """The operator's results, from ATen's operators."""
        return _as_returned(module.lower(self.name, args, False))

    def for_onnx(self, *args: Any) -> Any:
        """The same, from those that ONNX has, or else a `ValueError`."""
        return _as_returned(module.lower(self.name, args, True))

    def product(self, x: Shape, y: Shape, attributes: Sequence[Any]) -> Product:
        """For the contraction form. It checks the shapes."""
        return Product(*module.describe_product(self.name, x, y, attributes))


def overload(name: str) -> Any:
    return getattr(torch.ops.paddle_ops, name).default


def _as_returned(results: list[Tensor]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


DECLARATIONS = {row[0]: Declaration(*row) for row in module.describe_operators()}
COMPOSITES = [overload(name) for name in module.composite_names()]


def is_one(size: Any) -> bool:
    """A symbolic size is never 1: tracing makes those constants."""
    return isinstance(size, int) and size == 1


def split_axis(arguments: Sequence[Any]) -> tuple[Sequence[Tensor], int]:
    """A map's inputs, and its axis, which the dispatcher drops if it is -1."""
    given = isinstance(arguments[-1], int)
    return (arguments[:-1], arguments[-1]) if given else (arguments, -1)


def aligned(name: str, inputs: list[Tensor], axis: int) -> list[Tensor]:
    """A map's inputs, with the axes of size 1 that `axis` puts after their own."""
    prepared = zip(inputs, module.prepare_elementwise(name, inputs, axis), strict=True)
    return [t.reshape([*t.shape, *[1] * rank][:rank]) for t, (rank, _) in prepared]
