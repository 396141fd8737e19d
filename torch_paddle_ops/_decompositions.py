"""Each of our operators in terms of standard ATen ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._axes import CONTRACTIONS, is_one
from ._balancing import Balanced, in_single
from ._native import module

_ops = torch.ops.paddle_ops
Table = dict[Any, Callable[..., Any]]


def _promoted(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(x.dtype, y.dtype)
    return x.to(dtype), y.to(dtype)


def _matmul_v2(x: Tensor, y: Tensor, trans_x: bool = False, trans_y: bool = False) -> Tensor:
    x, y = _promoted(x, y)
    x, y = x.mT if trans_x and x.dim() > 1 else x, y.mT if trans_y and y.dim() > 1 else y
    return torch.matmul(x, y).contiguous()


def _widened(x: Tensor) -> Tensor:
    return in_single(x) if x.is_floating_point() else x


def _dot(x: Tensor, y: Tensor) -> Tensor:
    x, y = _promoted(x, y)
    return (_widened(x) * _widened(y)).sum(-1).to(x.dtype)


def _contract(
    x: Tensor, y: Tensor, equation: str, size: Sequence[int], alpha: float = 1.0
) -> Tensor:
    axes = CONTRACTIONS[_ops._contract](x.dim(), y.dim(), equation, size)
    x, y = _promoted(x.conj() if axes.conjugate_x else x, y.conj() if axes.conjugate_y else y)
    named = zip(axes.x + axes.y, x.shape + y.shape, strict=True)
    varying = {a: n for a, n in named if not is_one(n)}
    kept = {a: n for a, n in zip(axes.out, size, strict=True) if a in varying and not is_one(n)}
    summed = {a: n for a, n in varying.items() if a not in kept}

    def along_the_sum(operand: Tensor, own: str) -> tuple[Tensor, str]:
        """Or einsum would add the other operand up first, which might overflow."""
        names = "".join(a for a in summed if a not in own) + own
        operand = operand if alpha == 1 else _widened(operand)
        return operand.expand([summed.get(a, -1) for a in names]), names

    (a, a_axes), (b, b_axes) = along_the_sum(x, axes.x), along_the_sum(y, axes.y)
    out = torch.einsum(f"{a_axes},{b_axes}->{''.join(kept)}", a, b)
    if alpha != 1:
        out = out * (alpha if out.is_floating_point() or out.is_complex() else int(alpha))
    return out.to(x.dtype).reshape([kept.get(a, 1) for a in axes.out]).expand(size).contiguous()


def _for_determinant(x: Tensor) -> Tensor:
    """Torch's determinants exchange the columns of a contiguous real matrix, and ours the rows."""
    return x if x.is_complex() else x.mT.contiguous()


def _slogdet_pair(x: Tensor) -> tuple[Tensor, Tensor]:
    balanced = Balanced(x)
    sign, logarithm = torch.linalg.slogdet(_for_determinant(balanced.matrices))
    logarithm = balanced.logarithm(logarithm)
    sign = torch.where(logarithm.isnan(), torch.nan, sign)
    return sign.to(x.dtype), logarithm.to(logarithm.dtype if x.is_complex() else x.dtype)


def _slogdet(x: Tensor) -> Tensor:
    return torch.stack([part.to(x.dtype) for part in _ops._slogdet_pair(x)])


def _invert(x: Tensor) -> tuple[Tensor, Tensor]:
    balanced = Balanced(x)
    inverse, zero_pivot = torch.linalg.inv_ex(balanced.matrices)
    inverse, regular = balanced.inverse(inverse), zero_pivot == 0
    return torch.where(regular[..., None, None], inverse, torch.nan).contiguous(), regular


def _inverse_product(x: Tensor, y: Tensor, regular: Tensor, alpha: float) -> Tensor:
    kept = regular | ((x != 0).any(-1).any(-1) & (y != 0).any(-1).any(-1))
    return torch.where(kept[..., None, None], x @ y * alpha, 0).contiguous()


def _factorize(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    inverse, regular = _invert(x.mH)
    return *_slogdet_pair(x), torch.where(regular[..., None, None], inverse, 0)


def _det(x: Tensor) -> Tensor:
    balanced = Balanced(x)
    return balanced.determinant(torch.linalg.det(_for_determinant(balanced.matrices))).to(x.dtype)


def _cofactors(x: Tensor) -> tuple[Tensor, Tensor]:
    """Through the singular values, which serve a singular matrix too."""
    u, values, vh = torch.linalg.svd(x)
    itself = torch.eye(x.shape[-1], dtype=torch.bool, device=x.device)
    others = torch.where(itself, 1, values.unsqueeze(-2)).prod(-1)
    phase = (_det(u) * _det(vh)).conj()
    return _det(x), (u * (others * phase.unsqueeze(-1)).unsqueeze(-2)) @ vh


def _spoil(value: Tensor, sign: Tensor) -> Tensor:
    return torch.where((sign != 0) | (value == 0), value, torch.nan).contiguous()


def split_axis(arguments: Sequence[Any]) -> tuple[Sequence[Tensor], int]:
    """An elementwise call's inputs, and its axis, which the dispatcher drops if it is -1."""
    given = isinstance(arguments[-1], int)
    return (arguments[:-1], arguments[-1]) if given else (arguments, -1)


def aligned(name: str, inputs: list[Tensor], axis: int) -> list[Tensor]:
    """An elementwise call's inputs, with the 1s behind that `axis` gives them."""
    prepared = zip(inputs, module.prepare_elementwise(name, inputs, axis), strict=True)
    return [t.reshape([*t.shape, *[1] * rank][:rank]) for t, (rank, _) in prepared]


def _elementwise(name: str, *arguments: Any) -> Any:
    results = module.lower_elementwise(name, *split_axis(arguments))
    return results[0] if len(results) == 1 else tuple(results)


def _map_gradient(*arguments: Any) -> tuple[Tensor | None, ...]:
    tensors, name, shapes, mask = arguments[:4], arguments[4], arguments[5:8], arguments[8]
    return tuple(module.lower_elementwise_gradient(tensors, name, shapes, mask))


PRIMITIVES: Table = {
    _ops.matmul_v2.default: _matmul_v2,
    _ops.dot.default: _dot,
    _ops._contract.default: _contract,
    _ops.slogdet.default: _slogdet,
    _ops._slogdet_pair.default: _slogdet_pair,
    _ops._factorize.default: _factorize,
    _ops._invert.default: _invert,
    _ops._det.default: _det,
    _ops._cofactors.default: _cofactors,
    _ops._cofactor_change.default: module.lower_cofactor_change,
    _ops._inverse_product.default: _inverse_product,
    _ops._spoil.default: _spoil,
    _ops._map_gradient.default: _map_gradient,
    **{getattr(_ops, n).default: partial(_elementwise, n) for n in module.elementwise_names()},
}
_COMPOSITES = (
    "matmul _scaled_matmul_v2 matmul_v2_grad matmul_v2_grad_grad dot_grad dot_grad_grad _vecdot "
    "slogdet_grad _inv _elementwise_grad"
)


def decompositions() -> Table:
    """The table that lowers our operators to ATen's, so that a program runs without this package.

    >>> import torch_paddle_ops as P
    >>> class Score(torch.nn.Module):
    ...     def forward(self, x):
    ...         return P.dot(x, x)
    >>> program = torch.export.export(Score(), (torch.ones(2, 3),))
    >>> "paddle_ops" in str(program.run_decompositions(P.decompositions()).graph)
    False
    """
    composites = (getattr(_ops, name).default for name in _COMPOSITES.split())
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    return PRIMITIVES | {op: partial(op._op_dk, key) for op in composites}
