"""Names for the axes of a contraction, which lowering, counting and sharding all need."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

_ops = torch.ops.paddle_ops


def is_one(size: Any) -> bool:
    """A symbolic size is never 1: tracing makes those constants."""
    return isinstance(size, int) and size == 1


class Contraction(NamedTuple):
    """A letter for each axis of x, y and the result, and whether x and y are conjugated."""

    x: str
    y: str
    out: str
    conjugate_x: bool = False
    conjugate_y: bool = False


def _named(equation: str, ranks: Sequence[int | None]) -> Contraction:
    """Axes before the equation's line up from the right. A rank of None takes them all."""
    starred = re.split(",|->", equation)
    terms = [term.rstrip("*") for term in starred]
    spare = [letter for letter in string.ascii_letters if letter not in equation]
    leading = [0 if rank is None else rank - len(t) for rank, t in zip(ranks, terms, strict=True)]
    if ranks[2] is None:
        leading[2] = max(leading)
    x, y, out = ("".join(spare[:n][::-1]) + term for n, term in zip(leading, terms, strict=True))
    return Contraction(x, y, out, starred[0].endswith("*"), starred[1].endswith("*"))


def _of_matmul(
    x_rank: int, y_rank: int, trans_x: bool = False, trans_y: bool = False
) -> Contraction:
    x = "k" if x_rank == 1 else "km" if trans_x else "mk"
    y = "k" if y_rank == 1 else "nk" if trans_y else "kn"
    return _named(f"{x},{y}->{(x + y).replace('k', '')}", [x_rank, y_rank, None])


def _of_dot(x_rank: int, y_rank: int) -> Contraction:
    return _named("k,k->", [x_rank, y_rank, None])


def _of_contract(
    x_rank: int, y_rank: int, equation: str, size: Sequence[int], alpha: float = 1.0
) -> Contraction:
    return _named(equation, [x_rank, y_rank, len(size)])


# Each takes its operator's arguments, with ranks in place of the two tensors.
CONTRACTIONS: dict[Any, Any] = {
    _ops.matmul_v2: _of_matmul,
    _ops.dot: _of_dot,
    _ops._contract: _of_contract,
}
