"""Programs that are written twice, with our operators and with torch's."""

from dataclasses import dataclass
from functools import partial

import pytest
import torch
from torch.autograd import grad

import torch_paddle_ops as P

from ..helpers import ops, random
from ..linalg.samples import eliminate


@dataclass(frozen=True)
class Program:
    """A real scalar function of x, [batch, n, n], and w, [n, k]."""

    ours: object
    torchs: object


def _products(matmul, x, w):
    y = matmul(matmul(x.sin(), w, True, False), w, False, True)
    v = matmul(matmul(y.unsqueeze(1), x, True, True), w[:, 0], False, True)
    return 1e-2 * (v * v.conj()).real.sum() + matmul(w[0], w[1], True, False).real


def torch_matmul(x, y, flip_x, flip_y):
    return (x.mT if flip_x and x.dim() > 1 else x) @ (y.mT if flip_y and y.dim() > 1 else y)


def _determinants(factorize, x, w):
    sign, logarithm, inverse, determinant = factorize(x + 0.05 * w[:, :1] * w[:, 1].sin())
    total = (sign * w[0, 0]).sum() + logarithm.sin().sum() + (inverse * w[:, 0]).sum()
    return (total + (determinant * w[1, 1]).sum()).real


def _factorize(x):
    return P.compat.slogdet(x).sign, P.slogdet(x)[1].real, P.linalg.inv(x), P.linalg.det(x)


def _eliminate(x):
    """Torch's own slogdet has wrong higher and batched derivatives."""
    sign, logarithm, inverse = eliminate(x)
    return sign, logarithm, inverse, sign * logarithm.exp()


def _broadcasts(x, w):
    column = w[:, 0]
    y = P.divide(P.multiply(x, column, axis=1), P.add(P.pow(P.add(x, 3), column), 2))
    y = P.where(P.less_than(column.real, 0), P.subtract(1, y), P.maximum(y.real, x.real), axis=1)
    return (
        P.vecdot(y, x, axis=1).sum()
        + P.dot(w, w.sin()).sum()
        + P.lerp(x.real, y.real, column.real).sum()
    ).real


def _torch_broadcasts(x, w):
    column = w[:, 0]
    y = x * column[:, None] / ((x + 3) ** column + 2)
    y = torch.where(column.real[:, None] < 0, 1 - y, torch.maximum(y.real, x.real).to(y.dtype))
    return (
        (y.conj() * x).sum()
        + (w * w.sin()).sum()
        + (x.real + column.real * (y.real - x.real)).sum()
    ).real


PROGRAMS = {
    "broadcast": Program(_broadcasts, _torch_broadcasts),
    "matmul": Program(partial(_products, P.matmul), partial(_products, torch_matmul)),
    "slogdet": Program(partial(_determinants, _factorize), partial(_determinants, _eliminate)),
}


def inputs(device, batch=2, n=3, k=4, dtype=torch.float64):
    x = 0.15 * random((batch, n, n), dtype, device) + torch.eye(n, device=device)
    return x.requires_grad_(), random((n, k), dtype, device, requires_grad=True)


def value_and_grads(f, x, w):
    value = f(x, w)
    return value, grad(value, (x, w))


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def through_onnx(function, example, args, dynamic=None):
    runtime = pytest.importorskip("onnxruntime", reason="needs onnxruntime")
    pytest.importorskip("onnxscript", reason="torch.onnx needs onnxscript")
    exported = torch.onnx.export(
        Model(function).eval(), example, dynamic_shapes=dynamic, verbose=False
    )
    assert {node.domain for node in exported.model_proto.graph.node} == {""}
    session = runtime.InferenceSession(exported.model_proto.SerializeToString())
    given = {f"inputs_{i}": arg for i, arg in enumerate(args)}
    results = session.run(None, {i.name: given[i.name].numpy() for i in session.get_inputs()})
    return [torch.tensor(result) for result in results]


def linear_algebra(x, w):
    """The operators that came with 0.2."""
    square, L = x @ x.mT, P.linalg
    factor = L.cholesky(square)
    return [
        P.einsum("bij,jk,blk->bli", x, w, x @ w),
        L.solve(x, w),
        L.triangular_solve(x, w, upper=False),
        factor,
        L.cholesky_solve(w, factor),
        *L.qr(x),
        *L.eigh(square),
        L.eigvalsh(square, "U"),
        *L.svd(x @ w),
        L.svdvals(x),
        L.pinv(x @ w),
        L.pinv(square, torch.tensor(1e-9), hermitian=True),
        *L.polar(x, proper=True),
        *(f(square) for f in (L.matrix_sqrth, L.matrix_rsqrth, L.matrix_logh, L.matrix_exph)),
    ]


def every_operator(x, w):
    """What the programs leave out: the gradient operators, alpha, integers and the comparisons."""
    row, whole, out = x[:, 0], (9 * x.real).int(), P.matmul(x, w)
    return [
        *(program.ours(x, w) for program in PROGRAMS.values()),
        P.matmul(x, w, alpha=0.5),
        P.legacy.matmul(w[0], w[:, 0], True, True, 3),
        *ops.matmul_v2_grad(x, w, out),
        *ops.matmul_v2_grad_grad(x, w, out, x, w),
        *ops.dot_grad(row, row, row[:, 0]),
        *ops.dot_grad_grad(row, row, row[:, 0], row, row),
        ops.slogdet_grad(x, P.slogdet(x), P.slogdet(x)),
        *ops._elementwise_grad(x, w[:, 0], x, "elementwise_div", 1, [True, True]),
        *ops._cofactors(x),
        *P.divmod(whole, -4),
        P.legacy.elementwise_div(whole, 2),
        P.vecdot(whole, whole),
        *(f(x.real, w.real[:, 0], axis=1) for f in (P.minimum, P.fmax, P.fmin, P.heaviside)),
        *(f(x.real, w.real[:, 0]) for f in (P.remainder, P.floor_divide, P.greater_than)),
        *(f(whole, 1) for f in (P.equal, P.not_equal, P.less_equal, P.greater_equal)),
    ]
