"""The parts of Paddle's calling conventions that several functions share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def aliased(op: str, **spellings: Any) -> Any:
    """The value of an argument that has several names."""
    given = [value for value in spellings.values() if value is not None]
    if len(given) > 1:
        names = " and ".join(name for name, value in spellings.items() if value is not None)
        raise TypeError(f"{op}: {names} are the same argument; pass only one")
    return given[0] if given else None


def check_tensors(op: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Tensor) and not hasattr(type(value), "__torch_function__"):
            raise TypeError(f"{op}: {name} must be a tensor, not {type(value).__name__}")


def check_axis(op: str, axis: object) -> None:
    if isinstance(axis, bool) or not hasattr(type(axis), "__index__"):
        raise TypeError(f"{op}: axis must be an integer, not {type(axis).__name__}")


# What our operators raise for bad input.
COMPLAINTS = (TypeError, ValueError, ZeroDivisionError)


def rename(error: Exception, function: str) -> None:
    """Makes an operator's complaint name the function that the user called."""
    op, colon, cause = str(error).partition(": ")
    if colon and op.isidentifier():
        error.args = (f"{function}: {cause}",)


def _check_out(op: str, result: Tensor, out: Tensor) -> None:
    check_tensors(op, out=out)
    if torch.is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise ValueError(
            f"{op}: out= cannot be differentiated, but an argument requires a gradient"
        )
    if out.dtype != result.dtype:
        raise TypeError(f"{op}: out is {out.dtype}, but the result is {result.dtype}")
    if out.device != result.device:
        raise ValueError(f"{op}: out is on {out.device}, but the result is on {result.device}")
    if out.shape != result.shape and out.numel():
        raise ValueError(
            f"{op}: out has shape {list(out.shape)}, but the result has {list(result.shape)}"
        )


def deliver_all(op: str, results: Sequence[Tensor], outs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Copies results to `out=`, which may overlap the inputs. An empty `out` is resized."""
    for result, out in zip(results, outs, strict=True):
        _check_out(op, result, out)
    for result, out in zip(results, outs, strict=True):
        (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
    return outs


def deliver(op: str, result: Tensor, out: Tensor | None) -> Tensor:
    return result if out is None else deliver_all(op, [result], [out])[0]
