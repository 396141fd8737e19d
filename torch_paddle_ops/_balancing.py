"""Scaling matrices by powers of two, so that a lowered factorisation stays in range."""

from __future__ import annotations

import math

import torch
from torch import Tensor


def in_single(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _times_power_of_two(x: Tensor, exponent: Tensor) -> Tensor:
    """In three steps, which take any number to 0 or infinity."""
    most = 126 if exponent.dtype == torch.float32 else 1022
    for _ in range(3):
        step = exponent.clamp(-most, most)
        x, exponent = x * torch.pow(2, step), exponent - step
    return x


class Balanced:
    """`matrices` is x with the largest entry of each row, and then of each column, near 1."""

    def __init__(self, x: Tensor) -> None:
        x = in_single(x)
        if not x.shape[-1]:
            self.matrices = x
            self.rows = self.columns = x.real
            return
        size = x.detach().resolve_conj()
        size = torch.view_as_real(size).abs().amax(-1) if x.is_complex() else size.abs()
        exponents = (size.log() / math.log(2)).floor()

        def largest(exponents: Tensor, axis: int) -> Tensor:
            most = exponents.amax(axis, keepdim=True)
            return torch.where(most == -math.inf, 0, most)

        self.rows = largest(exponents, -1)
        self.columns = largest(exponents - self.rows, -2)
        self.matrices = _times_power_of_two(x, -self.rows - self.columns)

    def _exponent(self) -> Tensor:
        return self.rows.sum((-2, -1)) + self.columns.sum((-2, -1))

    # Each takes the result for `matrices`, and gives that for x.

    def logarithm(self, logarithm: Tensor) -> Tensor:
        # The ONNX exporter would round Python's logarithm to float32.
        return logarithm + self._exponent() * torch.full_like(logarithm, 2).log()

    def determinant(self, determinant: Tensor) -> Tensor:
        return _times_power_of_two(determinant, self._exponent())

    def inverse(self, inverse: Tensor) -> Tensor:
        return _times_power_of_two(inverse, -self.rows.mT - self.columns.mT)
