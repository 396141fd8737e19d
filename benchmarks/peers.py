"""Each operator as we spell it, and the best honest spellings in plain torch."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import torch_paddle_ops as P

from . import spectral_peers
from .cases import Case, Function, Workload


@dataclass(frozen=True)
class Operator:
    contenders: Callable[[Case], dict[str, Function]]  # "ours" and "torch" first
    formula: Callable[[Case, Any], Function | None]  # for a compiler, given torch or jax.numpy
    flops: Callable[[Case, Workload], float]
    # Takes the outputs of a workload to what all contenders must agree on.
    comparable: Callable[[tuple[Tensor, ...]], tuple[Tensor, ...]] = tuple
    condition: float = 1  # by how much the problem enlarges each contender's rounding errors


def _summed_length(case: Case) -> int:
    x = case.shapes[0]
    return x[-2] if case.attrs.get("transpose_x") and len(x) > 1 else x[-1]


def _einsum(x: Tensor, y: Tensor) -> Tensor:
    left, right = "...m" if x.dim() > 1 else "", "n" if y.dim() > 1 else ""
    out = "..." + left[3:] + right
    return torch.einsum(f"{left}k,{'...' if right else ''}k{right}->{out}", x, y)


def _multiply_and_sum(x: Tensor, y: Tensor) -> Tensor:
    return (x.unsqueeze(-1) * y.unsqueeze(-3)).sum(-2, dtype=x.dtype)


def _on_views(case: Case, peer: Function) -> Function:
    flip_x, flip_y = case.attrs.get("transpose_x"), case.attrs.get("transpose_y")
    return lambda x, y: peer(x.mT if flip_x else x, y.mT if flip_y else y)


def _matmul_contenders(case: Case) -> dict[str, Function]:
    peers: dict[str, Function] = {"torch": torch.matmul, "einsum": _einsum}
    if _summed_length(case) <= 8 and min(map(len, case.shapes)) > 1:
        peers["mul+sum"] = _multiply_and_sum
    ours = {"ours": partial(P.matmul, **case.attrs)}
    return ours | {name: _on_views(case, peer) for name, peer in peers.items()}


def _matmul_formula(case: Case, library: Any) -> Function | None:
    """Inductor hands a matmul to the kernels that eager torch uses."""
    if library is torch:
        return _matmul_contenders(case).get("mul+sum")
    return _on_views(case, library.matmul)


def _product_flops(case: Case, work: Workload) -> float:
    products = {"forward": 1, "backward": 3, "second": 5}[work.mode]
    each = 8 if case.dtype.is_complex else 2
    return products * each * math.prod(work.result_shape) * _summed_length(case)


def _einsum_contenders(case: Case) -> dict[str, Function]:
    return {
        "ours": partial(P.einsum, case.attrs["equation"]),
        "torch": _einsum_formula(case, torch),
    }


def _einsum_formula(case: Case, library: Any) -> Function:
    return partial(library.einsum, case.attrs["equation"])


def _slogdet_contenders(case: Case) -> dict[str, Function]:
    return {"ours": lambda x: P.compat.slogdet(x)[1], "torch": lambda x: torch.linalg.slogdet(x)[1]}


def _slogdet_formula(case: Case, library: Any) -> Function | None:
    return None if library is torch else lambda x: library.linalg.slogdet(x)[1]


def _linalg_contenders(case: Case) -> dict[str, Function]:
    return {"ours": getattr(P.linalg, case.op), "torch": getattr(torch.linalg, case.op)}


def _linalg_formula(case: Case, library: Any) -> Function | None:
    return None if library is torch else getattr(library.linalg, case.op)


def _factorization_flops(case: Case, work: Workload) -> float:
    of_modes = (2, 6, 14) if case.op == "inv" else (2 / 3, 2, 6)
    cubes = of_modes[["forward", "backward", "second"].index(work.mode)]
    each = 4 if case.dtype.is_complex else 1
    return cubes * each * math.prod(case.shapes[0]) * case.shapes[0][-1]


# Torch's forms that do not check for errors, since that would make the host wait.
SYSTEMS: dict[str, Function] = {
    "solve": lambda x, y: torch.linalg.solve_ex(x, y).result,
    "triangular_solve": partial(torch.linalg.solve_triangular, upper=True),
    "cholesky": lambda x: torch.linalg.cholesky_ex(x).L,
    "cholesky_solve": torch.cholesky_solve,
    "qr": torch.linalg.qr,
}


def _system_contenders(case: Case) -> dict[str, Function]:
    return {"ours": getattr(P.linalg, case.op), "torch": SYSTEMS[case.op]}


def _system_formula(case: Case, library: Any) -> Function | None:
    if library is torch:
        return None
    from jax.scipy.linalg import cho_solve, solve_triangular

    def with_whole_batch(function: Function) -> Function:
        def of(matrix: Any, sides: Any) -> Any:
            return function(
                library.broadcast_to(matrix, sides.shape[:-1] + matrix.shape[-1:]), sides
            )

        return of

    if case.op == "cholesky_solve":
        return lambda x, y: with_whole_batch(lambda a, b: cho_solve((a, True), b))(y, x)
    if case.op == "triangular_solve":
        return with_whole_batch(solve_triangular)
    return getattr(library.linalg, case.op)


def _with_triangular_gradient(outputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Torch gives a gradient to the triangle of a Cholesky factor that it never reads."""
    return outputs if len(outputs) == 1 else (*outputs[:2], outputs[2].tril())


def _with_hermitian_gradient(outputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Only this part of the gradient means anything, and JAX's has no other."""
    return (outputs[0], *((gradient + gradient.mH) / 2 for gradient in outputs[1:]))


def _dot_contenders(case: Case) -> dict[str, Function]:
    return {
        "ours": getattr(P, case.op),
        "torch": torch.linalg.vecdot,
        "einsum": partial(torch.einsum, "...k,...k->..."),
    }


def _dot_formula(case: Case, library: Any) -> Function:
    return lambda x, y: (x * y).sum(-1)


def _elementwise_formula(case: Case, library: Any) -> Function:
    theirs, axis = getattr(library, case.op), case.attrs.get("axis", -1)
    behind = 0 if axis == -1 else len(case.shapes[0]) - len(case.shapes[1]) - axis
    index = (..., *[None] * behind)
    return (lambda x, y: theirs(x, y[index])) if behind else theirs


def _elementwise_contenders(case: Case) -> dict[str, Function]:
    ours = partial(getattr(P, case.op), **case.attrs)
    return {"ours": ours, "torch": _elementwise_formula(case, torch)}


def _bound_by_memory(case: Case, work: Workload) -> float:
    return 0


OPERATORS = {
    **dict.fromkeys(("dot", "vecdot"), Operator(_dot_contenders, _dot_formula, _bound_by_memory)),
    **dict.fromkeys(
        ("add", "subtract", "multiply", "divide", "maximum"),
        Operator(_elementwise_contenders, _elementwise_formula, _bound_by_memory),
    ),
    **dict.fromkeys(SYSTEMS, Operator(_system_contenders, _system_formula, _bound_by_memory)),
    "cholesky": Operator(
        _system_contenders, _system_formula, _bound_by_memory, _with_hermitian_gradient
    ),
    "cholesky_solve": Operator(
        _system_contenders, _system_formula, _bound_by_memory, _with_triangular_gradient
    ),
    **{
        op: Operator(
            spectral_peers.contenders,
            spectral_peers.formula,
            _bound_by_memory,
            partial(spectral_peers.comparable, op),
            condition=50,  # the gaps between values, which the peers divide by
        )
        for op in spectral_peers.FORMULAS
    },
    "matmul": Operator(_matmul_contenders, _matmul_formula, _product_flops),
    "einsum": Operator(_einsum_contenders, _einsum_formula, _bound_by_memory),
    "slogdet": Operator(_slogdet_contenders, _slogdet_formula, _factorization_flops),
    **dict.fromkeys(
        ("det", "inv"), Operator(_linalg_contenders, _linalg_formula, _factorization_flops)
    ),
}
