"""Weights that are laid out for the packed kernel once, instead of in every product."""

from __future__ import annotations

import copy
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.nn import Parameter

from ._arguments import check_tensors
from ._native import module
from ._torch_private import is_under_a_mode_or_transform

_contract = torch.ops.paddle_ops._contract.default

_FORMAT = 1
_PANEL_BYTES = 256  # a row of a panel: kPanelBytes in csrc/plan/contraction/plan.h


def _check_weight(weight: Any) -> None:
    check_tensors("prepack", weight=weight)
    if weight.dim() == 0 or weight.layout != torch.strided:
        raise ValueError("prepack: weight must be a dense tensor with at least one axis")
    if not torch.compiler.is_compiling():
        module.check_dense("prepack", "weight", weight)


def _snapshot(weight: Tensor) -> Tensor:
    # An inference tensor could not be saved for the other operand's gradient.
    with torch.inference_mode(False):
        return weight.detach().clone(memory_format=torch.contiguous_format)


class Prepacked:
    """A weight that `matmul` accepts on either side. `prepack` makes one."""

    __module__ = "torch_paddle_ops"  # saved files name it

    def __init__(self, weight: Tensor) -> None:
        _check_weight(weight)
        # A parameter itself, or a snapshot of any other tensor.
        self._weight = weight if isinstance(weight, Parameter) else _snapshot(weight)
        self._panels: dict[bool, Tensor] = {}

    @property
    def _follows(self) -> bool:
        return isinstance(self._weight, Parameter)

    @property
    def shape(self) -> torch.Size:
        return self._weight.shape

    @property
    def dtype(self) -> torch.dtype:
        return self._weight.dtype

    @property
    def device(self) -> torch.device:
        return self._weight.device

    def unpack(self) -> Tensor:
        """A copy of the weight that `matmul` would use now."""
        return self._weight.detach().clone(memory_format=torch.contiguous_format)

    def to(self, *args: Any, **kwargs: Any) -> Prepacked:
        """Converted as by `Tensor.to`. If that changes anything, the result is a snapshot."""
        return Prepacked(self._weight.to(*args, **kwargs))

    def __repr__(self) -> str:
        kind = "follows a parameter" if self._follows else "a snapshot"
        return f"Prepacked({kind} of {list(self.shape)}, {self.dtype}, on {self.device})"

    def __copy__(self) -> Prepacked:
        return Prepacked(self._weight)

    def __deepcopy__(self, memo: dict[int, Any]) -> Prepacked:
        return Prepacked(copy.deepcopy(self._weight, memo) if self._follows else self._weight)

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _FORMAT, "weight": self.unpack() if self._follows else self._weight}

    def __setstate__(self, state: Any) -> None:
        if not isinstance(state, dict) or "format" not in state:
            raise ValueError("this prepacked weight is damaged: it has no format number")
        if state["format"] != _FORMAT:
            raise ValueError(
                f"this prepacked weight has format {state['format']!r}, but this version of "
                f"torch_paddle_ops reads format {_FORMAT}; upgrade it"
            )
        if "weight" not in state:
            raise ValueError("this prepacked weight is damaged: its weight is missing")
        try:
            _check_weight(state["weight"])
        except (TypeError, ValueError) as error:
            cause = str(error).removeprefix("prepack: ")
            raise ValueError(f"this prepacked weight is damaged: its {cause}") from None
        weight = state["weight"]
        self._weight = _snapshot(weight) if weight.is_inference() else weight.detach()
        self._panels = {}

    @property
    def requires_grad(self) -> bool:
        return self._weight.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Prepacked:
        return self if requires_grad == self.requires_grad else _refuse_gradient()

    @property
    def grad(self) -> NoReturn:
        _refuse_gradient()

    @classmethod
    def __torch_function__(cls, function: Any, *_: Any, **__: Any) -> NoReturn:
        if function in (torch.autograd.grad, torch.autograd.backward, Tensor.backward):
            _refuse_gradient()
        raise TypeError("only torch_paddle_ops.matmul takes a prepacked weight; use its unpack()")

    def _panels_along(self, rows: bool) -> Tensor:
        """[panels, K, width], with the snapshot's rows or its columns along the last axis."""
        if rows not in self._panels:
            with torch.inference_mode(False):
                matrix = self._weight.T if rows else self._weight
                width = _PANEL_BYTES // matrix.itemsize
                padded = torch.nn.functional.pad(matrix, (0, -matrix.shape[1] % width))
                self._panels[rows] = padded.unflatten(1, (-1, width)).transpose(0, 1).contiguous()
        return self._panels[rows]


def _refuse_gradient() -> NoReturn:
    raise RuntimeError(
        "a prepacked weight follows a parameter or is a snapshot for inference, and has no "
        "gradient of its own; to train it, prepack an nn.Parameter, and use that one's gradient"
    )


def prepack(weight: Tensor) -> Prepacked:
    """Packs a weight, for faster `matmul` on the CPU when the other operand has few rows.

    Made from a plain tensor, or loaded from a file, the result is a snapshot without a gradient.
    Made from an `nn.Parameter`, it follows that parameter and is no faster than it.

    >>> import torch_paddle_ops as P
    >>> P.matmul(torch.ones(1, 3), prepack(torch.ones(3, 2)))
    tensor([[3., 3.]])
    """
    return Prepacked(weight)


def plain(operand: Any) -> Any:
    return operand._weight if isinstance(operand, Prepacked) else operand


def _is_plain_cpu_call(other: Any, weight: Tensor) -> bool:
    """Tracing and transforms would wrap the panels, and must not leave them behind."""
    return (
        type(other) in (Tensor, Parameter)
        and type(weight) in (Tensor, Parameter)
        and other.is_cpu
        and weight.is_cpu
        and other.layout == torch.strided
        and not (torch.is_autocast_enabled("cpu") or torch.jit.is_tracing())
        and not is_under_a_mode_or_transform()
    )


def multiply_panels(
    x: Any, y: Any, transpose_x: bool, transpose_y: bool, alpha: float
) -> Tensor | None:
    """The product through a prepacked operand's panels; None leaves it to the plain operator."""
    on_left = not isinstance(y, Prepacked)
    packed, other, turned = (x, y, transpose_y) if on_left else (y, plain(x), transpose_x)
    weight = packed._weight
    # A parameter's panels could go stale: fused optimisers and writes through `.data` leave its
    # version as it is, and comparing its entries costs more than packing saves.
    if packed._follows or torch.compiler.is_compiling():
        return None
    if not _is_plain_cpu_call(other, weight) or other.dtype != weight.dtype or not other.dim():
        return None
    if weight.dtype not in (torch.float32, torch.float64) or weight.dim() != 2:
        return None
    rows = not transpose_x if on_left else bool(transpose_y)
    length, depth = weight.shape if rows else weight.shape[::-1]
    if other.dim() > 1 and bool(turned) != on_left:
        other = other.mT
    if min(length, depth) < 64 or other.shape[-1] != depth:
        return None
    if other.numel() == depth:  # one vector streams the plain matrix twice as fast
        return None
    panels = packed._panels_along(rows)
    size = [*other.shape[:-1], panels.shape[0], panels.shape[2]]
    out = _contract(other, panels, "k,pkw->pw", size, alpha)
    # The weight has just emptied the caches, so even a view that changes nothing would cost 3%.
    out = out.view(*size[:-2], size[-2] * size[-1])
    if length % size[-1]:
        out = out[..., :length].contiguous()
    return out.mT.contiguous() if on_left else out


torch.serialization.add_safe_globals([Prepacked])
