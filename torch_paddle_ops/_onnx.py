"""The lowerings for ONNX, which has no slogdet and no inverse."""

from __future__ import annotations

from typing import NoReturn

import torch
from torch import Tensor

from ._decompositions import PRIMITIVES, Table

_ops = torch.ops.paddle_ops
_LARGEST = 32  # each row adds some twenty nodes to the graph


def _nonzero(divisor: Tensor) -> Tensor:
    return torch.where(divisor == 0, 1, divisor)


def _slogdet_by_elimination(x: Tensor) -> tuple[Tensor, Tensor]:
    """With partial pivoting, on rows scaled to 1, so that nothing overflows."""
    n = x.shape[-1]
    if x.is_complex() or not isinstance(n, int) or not 0 < n <= _LARGEST:
        raise ValueError(
            f"slogdet: ONNX has no such operator, so x must hold real matrices of a fixed size "
            f"from 1 to {_LARGEST}, but it is {x.dtype} with shape {list(x.shape)}"
        )
    rest = x.to(torch.promote_types(x.dtype, torch.float32))
    scales = _nonzero(rest.abs().amax(-1, keepdim=True))
    rest, logarithm = rest / scales, scales.log().sum(-2, keepdim=True)
    sign = torch.ones_like(logarithm)
    for size in range(n, 0, -1):
        place = rest[..., :1].abs().argmax(-2, keepdim=True)
        chosen = torch.arange(size, device=x.device).unsqueeze(-1) == place
        row = torch.where(chosen, rest, 0).sum(-2, keepdim=True)
        pivot = row[..., :1]
        sign = torch.where(place == 0, sign, -sign) * pivot.sign()
        logarithm = logarithm + pivot.abs().log()
        if size > 1:
            rest = torch.where(chosen, rest[..., :1, :], rest)[..., 1:, :]
            rest = rest[..., 1:] - rest[..., :1] / _nonzero(pivot) * row[..., 1:]
    return sign[..., 0, 0].to(x.dtype), logarithm[..., 0, 0].to(x.dtype)


def _refuse_inverse(x: Tensor) -> NoReturn:
    raise ValueError("inv: ONNX has no matrix inverse, which a determinant's gradient needs too")


LOWERINGS: Table = PRIMITIVES | {
    _ops._slogdet_pair.default: _slogdet_by_elimination,
    _ops._invert.default: _refuse_inverse,
    _ops._factorize.default: _refuse_inverse,
    _ops._cofactors.default: _refuse_inverse,
}
