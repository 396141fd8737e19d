"""Where tracing replaces our operators with ATen's by itself: all of them in an ONNX export, and
those that Inductor fuses under `torch.compile`. `torch.export` replaces none."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import torch

from .._torch_private import intercept_while_tracing, is_compiling_a_frame
from . import inductor, onnx
from .declarations import DECLARATIONS, Declaration


def _is_compiling() -> bool:
    return is_compiling_a_frame() and not torch.compiler.is_exporting()


def _is_exporting_to_onnx() -> bool:
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()


def _rule(declared: Declaration, mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if _is_exporting_to_onnx():
        lower = onnx.lower
    elif _is_compiling() and inductor.fuses(declared, args):
        lower = inductor.lower
    else:
        return mode.__torch_dispatch__(op, types, args, kwargs)
    with mode:
        return lower(declared, *args)


for _declared in DECLARATIONS.values():
    intercept_while_tracing(_declared.op, partial(_rule, _declared))
