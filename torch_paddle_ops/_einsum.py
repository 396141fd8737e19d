"""The ways to spell an einsum. csrc/ops/contraction/subscripts.cpp reads the equation itself."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._arguments import check_tensors

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def _spelled(labels: Any) -> str:
    if not isinstance(labels, list | tuple):
        raise TypeError(
            f"einsum: without an equation, each operand needs a list of labels after it, not "
            f"{type(labels).__name__}"
        )
    for label in labels:
        if label is not ... and not (isinstance(label, int) and 0 <= label < len(_LETTERS)):
            raise ValueError(f"einsum: label {label!r} in {labels} must be from 0 to 51, or ...")
    return "".join(["..." if label is ... else _LETTERS[label] for label in labels])


def _equation(inputs: list[Any], outputs: list[Any]) -> str:
    """Labels 0 and 26 become A and a, which Paddle's grammar would take for one."""
    left = ",".join([_spelled(labels) for labels in inputs])
    right = [_spelled(labels) for labels in outputs]
    for label in outputs[0] if outputs else ():
        if label is not ... and _LETTERS[label] not in left:
            raise ValueError(f"einsum: label {label} of the output is in no operand")
    return "->".join([left, *right])


def einsum(equation: Any, *operands: Any) -> Tensor:
    """A sum of products, in the notation of `paddle.einsum` and `torch.einsum`.

    No operand is transposed or expanded into a copy. Three or more are multiplied in the order that
    does the least work. As in torch, the operands may come in one list, or each be followed by a
    list of numbers in place of the equation.

    >>> einsum("cij,nj->cni", torch.ones(2, 3, 3), torch.ones(1000, 3)).shape
    torch.Size([2, 1000, 3])
    """
    if isinstance(equation, Tensor):
        given = [equation, *operands]
        output = [given.pop()] if operands and len(given) % 2 else []
        equation, operands = _equation(given[1::2] or [None], output), tuple(given[::2])
    elif not isinstance(equation, str):
        raise TypeError(f"einsum: equation must be a string, not {type(equation).__name__}")
    elif len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    if not operands:
        raise ValueError("einsum: there must be at least one operand")
    check_tensors("einsum", **{f"operand {i}": operand for i, operand in enumerate(operands)})
    return torch.ops.paddle_ops.einsum.default(equation, list(operands))
