"""The cases of `suite.json`, and the work that each mode times."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import torch_paddle_ops as P

SUITE = Path(__file__).with_name("suite.json")
Function = Callable[..., Any]  # gives a tensor, or a tuple of them
Entry = dict[str, Any]  # a case for both devices, as `suite.json` has it


def _near_identity(x: Tensor) -> Tensor:
    return x / (4 * math.sqrt(x.shape[-1])) + torch.eye(*x.shape[-2:], device=x.device)


def _definite(x: Tensor) -> Tensor:
    return _near_identity((x + x.mH) / 4)


def _needing_pivots(x: Tensor) -> Tensor:
    """Each matrix has its rows in an order of its own."""
    order = torch.rand(x.shape[:-1], device=x.device).argsort(-1)
    return _near_identity(x).take_along_dim(order.unsqueeze(-1), -2)


def _basis(x: Tensor) -> Tensor:
    """A random one. Torch's QR would take minutes on a GPU."""
    return P.linalg.qr(x)[0]


def _spread(x: Tensor, first: float) -> Tensor:
    """Random values from `first` to 2 above it. They keep apart, or the peers' vectors and
    derivatives could not be compared."""
    n = x.shape[-1]
    offsets = torch.rand(*x.shape[:-2], 1, n, device=x.device) / 2
    return first + (torch.arange(n, device=x.device) + offsets) * 2 / n


def _hermitian(x: Tensor, first: float = 0.25) -> Tensor:
    basis = _basis(x)
    whole = basis * _spread(x, first) @ basis.mH
    return (whole + whole.mH) / 2


def _with_spread_values(x: Tensor) -> Tensor:
    m, n = x.shape[-2:]
    if m < n:
        return _with_spread_values(x.mT).mT
    return _basis(x) * _spread(x, 0.25) @ _basis(torch.randn_like(x[..., :n, :]))


# Which operand is the matrix, and how random numbers become a well-conditioned one.
_MATRICES: dict[str, tuple[int, Function]] = {
    "solve": (0, _needing_pivots),
    "triangular_solve": (0, lambda x: _near_identity(x).triu()),
    "cholesky": (0, _definite),
    "cholesky_solve": (1, lambda x: _definite(x).tril()),
    "qr": (0, _needing_pivots),
    **dict.fromkeys(("eigh", "eigvalsh", "matrix_exph"), (0, partial(_hermitian, first=-1))),
    **dict.fromkeys(("matrix_sqrth", "matrix_rsqrth", "matrix_logh"), (0, _hermitian)),
    **dict.fromkeys(("svd", "svdvals", "pinv", "polar"), (0, _with_spread_values)),
}
# These get plain random matrices, of which nine in ten must agree with the peer's.
ON_RANDOM_MATRICES = ("slogdet", "det", "inv")
# The results whose signs are arbitrary.
VECTORS = {"eigh": (1,), "svd": (0, 2)}


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    op: str
    shapes: list[list[int]]
    dtype: torch.dtype
    modes: list[str]
    attrs: dict[str, Any]
    device: str

    def __str__(self) -> str:
        shapes = (str(shape).replace(" ", "") for shape in self.shapes)
        flags = (f"{name}={value}" for name, value in self.attrs.items() if value is not False)
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{dtype} {self.op}({', '.join([*shapes, *flags])})"

    def operands(self) -> list[Tensor]:
        operands = [self.random(shape, self.dtype) for shape in self.shapes]
        if self.op in _MATRICES:
            place, prepare = _MATRICES[self.op]
            operands[place] = prepare(operands[place]).contiguous()
        elif self.op in ON_RANDOM_MATRICES and math.prod(self.shapes[0][:-2]) < 10:
            operands[0] = _needing_pivots(operands[0])  # so few have no tenth to spare
        return operands

    def random(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        if dtype.is_floating_point or dtype.is_complex:
            return torch.randn(shape, dtype=dtype, device=self.device)
        return torch.randint(-9, 10, shape, dtype=dtype, device=self.device)


def from_entry(entry: Entry, device: str, scale: float = 1) -> Case:
    """`scale` multiplies the size of the case's data."""
    power = len({d - len(s) for s in entry["shapes"] for d, n in enumerate(s) if n == "B"})
    # A round size stays round: cuBLAS is several times slower on 16-bit rows of odd length.
    unit = math.gcd(entry["B"][device], 64)
    size = unit * math.ceil(entry["B"][device] * scale ** (1 / power) / unit)
    return Case(
        entry["name"],
        entry["group"],
        entry["op"],
        [[size if n == "B" else n for n in shape] for shape in entry["shapes"]],
        getattr(torch, entry["dtype"][device]),
        entry["modes"],
        entry.get("attrs", {}),
        device,
    )


def load(path: Path, device: str, scale: float = 1) -> list[Case]:
    return [from_entry(entry, device, scale) for entry in json.loads(path.read_text())]


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple) else (results,)


class Workload:
    """The tensors that every contender of one case and mode gets."""

    def __init__(self, case: Case, mode: str, function: Function) -> None:
        self.mode, self.vectors = mode, VECTORS.get(case.op, ())
        self._fitted: dict[Function, tuple[Tensor, ...]] = {}
        self.operands = case.operands()
        results = as_tuple(function(*self.operands))
        self.result_shape = results[0].shape
        self.cotangents = tuple(case.random(result.shape, result.dtype) for result in results)
        self.directions = case.operands() if mode == "second" else []
        for operand in self.operands:
            operand.requires_grad_(mode != "forward")

    def cotangents_for(self, results: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Those of a loss that no vector's sign can change."""
        pairs = enumerate(zip(self.cotangents, results, strict=True))
        return tuple(g.real * out.detach() if i in self.vectors else g for i, (g, out) in pairs)

    def run(self, function: Function) -> tuple[Tensor, ...]:
        """The results, and then the gradients of each order."""
        results = as_tuple(function(*self.operands))
        if self.mode == "forward":
            return results
        second = self.mode == "second"
        if self.vectors and function not in self._fitted:
            self._fitted[function] = self.cotangents_for(results)
        cotangents = self._fitted.get(function, self.cotangents)
        grads = torch.autograd.grad(results, self.operands, cotangents, create_graph=second)
        if not second:
            return *results, *grads
        return *results, *grads, *torch.autograd.grad(grads, self.operands, self.directions)

    def bytes_moved(self) -> int:
        """Each operand, result, cotangent and gradient, once."""
        operands, result = (sum(t.nbytes for t in ts) for ts in (self.operands, self.cotangents))
        if self.mode == "forward":
            return operands + result
        return (4 if self.mode == "second" else 2) * operands + 2 * result
