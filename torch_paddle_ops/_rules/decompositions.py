"""Lowering an exported program: replacing our operators with ATen's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._torch_private import composite_kernel
from .declarations import COMPOSITES, DECLARATIONS


def decompositions() -> dict[Any, Callable[..., Any]]:
    """The table that lowers our operators to ATen's, so that a program runs without this package.

    >>> import torch, torch_paddle_ops as P
    >>> class Score(torch.nn.Module):
    ...     def forward(self, x):
    ...         return P.dot(x, x)
    >>> program = torch.export.export(Score(), (torch.ones(2, 3),))
    >>> "paddle_ops" in str(program.run_decompositions(P.decompositions()).graph)
    False
    """
    references = {declared.op: declared.reference for declared in DECLARATIONS.values()}
    return references | {op: composite_kernel(op) for op in COMPOSITES}
