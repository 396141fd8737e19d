"""The operators as Paddle 1.x and 2.0 had them."""

from __future__ import annotations

from torch import Tensor

from . import _products

__all__ = ["matmul_v2"]


def matmul_v2(x: Tensor, y: Tensor, trans_x: bool = False, trans_y: bool = False) -> Tensor:
    """`matmul`, except that two vectors give shape `[1]`.

    >>> import torch
    >>> matmul_v2(torch.ones(3), torch.ones(3))
    tensor([3.])
    """
    result = _products.matmul(x, y, trans_x, trans_y)
    return result.unsqueeze(0) if result.dim() == 0 else result
