"""The parts of Paddle's calling conventions that several functions share."""

from __future__ import annotations

import torch
from torch import Tensor


def aliased(op: str, **spellings: Tensor | None) -> Tensor | None:
    """The value of an argument that has several names."""
    given = [value for value in spellings.values() if value is not None]
    if len(given) > 1:
        raise TypeError(f"{op}: {' and '.join(spellings)} are the same argument; pass only one")
    return given[0] if given else None


def check_tensors(op: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Tensor) and not hasattr(type(value), "__torch_function__"):
            raise TypeError(f"{op}: {name} must be a tensor, not {type(value).__name__}")


def deliver(op: str, result: Tensor, out: Tensor) -> Tensor:
    """Copies a result to `out=`, which may overlap the inputs. An empty `out` is resized."""
    check_tensors(op, out=out)
    if torch.is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise ValueError(
            f"{op}: out= cannot be differentiated, but an argument requires a gradient"
        )
    if out.dtype != result.dtype:
        raise TypeError(f"{op}: out is {out.dtype}, but the result is {result.dtype}")
    if out.device != result.device:
        raise ValueError(f"{op}: out is on {out.device}, but the result is on {result.device}")
    if out.shape != result.shape:
        if out.numel():
            raise ValueError(
                f"{op}: out has shape {list(out.shape)}, but the result has {list(result.shape)}"
            )
        out.resize_(result.shape)
    return out.copy_(result)
