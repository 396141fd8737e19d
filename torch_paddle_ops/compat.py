"""The operators of `paddle.compat`, which have torch's signatures."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from ._arguments import check_tensors, deliver_all

__all__ = ["SlogdetResult", "slogdet"]

_slogdet_pair = torch.ops.paddle_ops._slogdet_pair.default


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def slogdet(x: Tensor, out: tuple[Tensor, Tensor] | None = None) -> SlogdetResult:
    """`linalg.slogdet` as a pair, like `torch.linalg.slogdet`. The logarithm is real.

    >>> slogdet(torch.tensor([[0.0, 1.0], [1.0, 0.0]]))
    SlogdetResult(sign=tensor(-1.), logabsdet=tensor(0.))
    """
    check_tensors("slogdet", x=x)
    results = _slogdet_pair(x)
    if out is not None:
        if not isinstance(out, tuple | list) or len(out) != 2:
            raise TypeError("slogdet: out must be a pair of tensors, (sign, logabsdet)")
        results = deliver_all("slogdet", results, out)
    return SlogdetResult(results[0], results[1])
