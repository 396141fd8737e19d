"""Eigenproblems, the SVD and what is made from them, as users spell them in torch and in JAX."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import torch_paddle_ops as P

from .cases import VECTORS, Case, Function, as_tuple

# On a GPU, torch's eigh asks for a quarter of a megabyte for each matrix.
_PIECE = 1 << 15


def _in_pieces(function: Function, x: Tensor) -> Any:
    if not x.is_cuda or len(x) <= _PIECE:
        return function(x)
    pieces = [as_tuple(function(piece)) for piece in x.split(_PIECE)]
    return tuple(map(torch.cat, zip(*pieces, strict=True)))


def _adjoint(x: Any) -> Any:
    return x.conj().swapaxes(-1, -2)


def _eigh(library: Any, x: Any) -> Any:
    return _in_pieces(torch.linalg.eigh, x) if library is torch else library.linalg.eigh(x)


def _eigvalsh(library: Any, x: Any) -> Any:
    return _in_pieces(torch.linalg.eigvalsh, x) if library is torch else library.linalg.eigvalsh(x)


def _svd(library: Any, x: Any) -> Any:
    return library.linalg.svd(x, full_matrices=False)


def _polar(library: Any, x: Any) -> Any:
    u, s, vh = _svd(library, x)
    return u @ vh, _adjoint(vh) * s[..., None, :] @ vh


def _through_eigh(function: Callable[[Any, Any], Any]) -> Function:
    def formula(library: Any, x: Any) -> Any:
        w, q = _eigh(library, x)
        return q * function(library, w)[..., None, :] @ _adjoint(q)

    return formula


# Each takes torch or jax.numpy, and then the matrices.
FORMULAS: dict[str, Function] = {
    "eigh": _eigh,
    "eigvalsh": _eigvalsh,
    "svd": _svd,
    "svdvals": lambda library, x: library.linalg.svdvals(x),
    "pinv": lambda library, x: library.linalg.pinv(x),
    "polar": _polar,
    "matrix_sqrth": _through_eigh(lambda library, w: library.sqrt(w)),
    "matrix_rsqrth": _through_eigh(lambda library, w: 1 / library.sqrt(w)),
    "matrix_logh": _through_eigh(lambda library, w: library.log(w)),
    "matrix_exph": _through_eigh(lambda library, w: library.exp(w)),
}


def contenders(case: Case) -> dict[str, Function]:
    found = {"ours": getattr(P.linalg, case.op), "torch": partial(FORMULAS[case.op], torch)}
    return found | {"matrix_exp": torch.matrix_exp} if case.op == "matrix_exph" else found


def formula(case: Case, library: Any) -> Function | None:
    return None if library is torch else partial(FORMULAS[case.op], library)


def comparable(op: str, outputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Vectors without their signs. The residual tests show that ours fit together."""
    return tuple(t.abs() if i in VECTORS.get(op, ()) else t for i, t in enumerate(outputs))
