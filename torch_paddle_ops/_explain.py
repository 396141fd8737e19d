"""Showing which kernels a call runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._native import module


class _Text(str):
    """Reads at a prompt as it does when printed."""

    def __repr__(self) -> str:
        return str(self)


def explain(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """Calls `fn(*args, **kwargs)`, and returns a line for each kernel of ours that ran meanwhile.

    `fn` may be one of our functions, or a whole training step. A line gives the operator, the back
    end, the kernel, the dtype and the sizes. On a GPU it ends with the compiled instances that
    were launched. The wording may change.

    >>> import torch, torch_paddle_ops as P
    >>> P.explain(P.matmul, torch.ones(1000, 3, 3), torch.ones(1000, 3, 3))
    matmul_v2 [...] direct float32 batch=1000 M=3 N=3 K=3
    """
    if not callable(fn):
        raise TypeError(f"explain: fn must be a function, such as matmul, not {type(fn).__name__}")
    mark = module.start_plan_log()
    try:
        fn(*args, **kwargs)
    finally:
        lines = module.stop_plan_log(mark)
    return _Text("\n".join(lines) or "no kernel ran")
