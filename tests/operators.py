"""A row for each operator. `integration/test_operators.py` takes every row through every transform,
and `integration/two_ranks.py` through DTensor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

import torch_paddle_ops as P

from .helpers import ops, random
from .linalg.spectra.samples import OPERATORS as SPECTRAL
from .linalg.spectra.samples import smooth

BATCH = "batch"


@dataclass(frozen=True)
class Row:
    ours: Callable
    reference: Callable  # the same in plain torch
    shapes: list  # of the inputs; BATCH may stand first in each
    prepare: Callable = lambda *inputs: inputs  # from random tensors to valid inputs
    takes_complex: bool = True
    autocast: str | None = None  # "lower" or "float32", if autocast casts its inputs
    in_onnx: bool = True  # otherwise the export must be refused
    rerouted: bool = False  # `accelerate` sends the reference to our kernels

    def inputs(self, batch=2, dtype=torch.float64, device="cpu"):
        shapes = [[batch if size is BATCH else size for size in shape] for shape in self.shapes]
        prepared = self.prepare(*(random(shape, dtype, device) for shape in shapes))
        return tuple(tensor.contiguous() for tensor in prepared)

    def batch_dims(self):
        return [0 if BATCH in shape else None for shape in self.shapes]


def invertible(x, *others):
    return 0.2 * x + torch.eye(*x.shape[-2:], dtype=x.dtype, device=x.device), *others


def hermitian(x):
    return (x + x.mH) / 2


def positive(*inputs):
    return [x - x.real + x.real.abs() + 0.5 for x in inputs]


def stacked_slogdet(x):
    sign, logarithm = torch.linalg.slogdet(x)
    return torch.stack([sign, logarithm.to(x.dtype)])


def slogdet_grad(x, dout):
    return ops.slogdet_grad(x, P.slogdet(x), torch.stack([0 * dout, dout]))


def _system(ours, reference, shapes, prepare=invertible):
    return Row(ours, reference, shapes, prepare, autocast="float32", in_onnx=False, rerouted=True)


def _cholesky(upper):
    """It reads one triangle, but its gradient is that of a function of Hermitian matrices."""
    return _system(
        lambda x: P.linalg.cholesky(hermitian(x), upper),
        lambda x: torch.linalg.cholesky(hermitian(x), upper=upper),
        [SQUARE],
        lambda x: invertible(hermitian(x) / 2),
    )


def apart(x):
    """Its eigenvalues and singular values are positive, and far from one another."""
    steps = torch.arange(1, 1 + x.shape[-1], device=x.device)
    return (0.1 * x + torch.eye(*x.shape[-2:], dtype=x.dtype, device=x.device) * steps,)


def _spectral(name, shape):
    """Torch's own vectors have other signs, but the reference turns them to ours."""
    return Row(
        smooth(name),
        smooth(name, torch),
        [shape],
        (lambda x: apart(hermitian(x))) if SPECTRAL[name].is_hermitian else apart,
        takes_complex=SPECTRAL[name].takes_complex,
        autocast="float32",
        in_onnx=False,
        rerouted=True,
    )


SQUARE, SIDES, ROWS_OF_4 = (BATCH, 3, 3), (BATCH, 3, 2), (BATCH, 4)
X, Y, OUT = (BATCH, 2, 3), (3, 4), (BATCH, 2, 4)

ROWS = {
    "matmul": Row(P.matmul, torch.matmul, [X, Y], autocast="lower", rerouted=True),
    "matmul with alpha": Row(
        partial(P.matmul, transpose_y=True, alpha=0.5),
        lambda x, y: 0.5 * torch.bmm(x, y.mT),
        [X, X],
        autocast="lower",
        rerouted=True,
    ),
    "legacy matmul": Row(P.legacy.matmul, torch.matmul, [X, (3,)], autocast="lower"),
    "matmul_v2_grad": Row(
        ops.matmul_v2_grad, lambda x, y, g: (g @ y.mH, (x.mH @ g).sum(0)), [X, Y, OUT]
    ),
    "matmul_v2_grad_grad": Row(
        ops.matmul_v2_grad_grad,
        lambda x, y, g, dx, dy: (g @ dy.mH, (dx.mH @ g).sum(0), dx @ y + x @ dy),
        [X, Y, OUT, X, Y],
    ),
    "dot": Row(P.dot, lambda x, y: (x * y).sum(-1), [ROWS_OF_4] * 2, autocast="float32"),
    "dot_grad": Row(
        ops.dot_grad,
        lambda x, y, g: (g[:, None] * y.conj(), g[:, None] * x.conj()),
        [ROWS_OF_4, ROWS_OF_4, (BATCH,)],
    ),
    "dot_grad_grad": Row(
        ops.dot_grad_grad,
        lambda x, y, g, dx, dy: (
            g[:, None] * dy.conj(),
            g[:, None] * dx.conj(),
            (dx * y + x * dy).sum(-1),
        ),
        [ROWS_OF_4, ROWS_OF_4, (BATCH,), ROWS_OF_4, ROWS_OF_4],
    ),
    "vecdot": Row(P.vecdot, torch.linalg.vecdot, [X, (3,)], autocast="lower", rerouted=True),
    "einsum": Row(
        partial(P.einsum, "...ij,jk,...lk->...li"),
        partial(torch.einsum, "...ij,jk,...lk->...li"),
        [X, Y, OUT],
        autocast="lower",
        rerouted=True,
    ),
    "slogdet": Row(
        P.slogdet, stacked_slogdet, [SQUARE], invertible, autocast="float32", rerouted=True
    ),
    "slogdet as a pair": Row(
        P.compat.slogdet, torch.linalg.slogdet, [SQUARE], invertible, autocast="float32"
    ),
    "slogdet_grad": Row(
        slogdet_grad,
        lambda x, dout: dout.real[:, None, None] * torch.linalg.inv(x).mH,
        [SQUARE, (BATCH,)],
        invertible,
        in_onnx=False,
    ),
    "det": Row(
        P.linalg.det, torch.linalg.det, [SQUARE], invertible, autocast="float32", rerouted=True
    ),
    "torch's det": Row(
        lambda x: ops._torchs_det(x, False)[0], torch.det, [SQUARE], invertible, in_onnx=False
    ),
    "torch's slogdet": Row(
        lambda x: ops._torchs_slogdet(x, False)[:2],
        torch.slogdet,
        [SQUARE],
        invertible,
        in_onnx=False,
    ),
    "inv": Row(
        P.linalg.inv,
        torch.linalg.inv,
        [SQUARE],
        invertible,
        autocast="float32",
        in_onnx=False,
        rerouted=True,
    ),
    "solve": _system(P.linalg.solve, torch.linalg.solve, [SQUARE, SIDES]),
    "solve with a shared matrix": _system(P.linalg.solve, torch.linalg.solve, [(3, 3), SIDES]),
    "solve with a vector": _system(P.linalg.solve, torch.linalg.solve, [SQUARE, (3,)]),
    "solve from the right": _system(
        partial(P.linalg.solve, left=False), partial(torch.linalg.solve, left=False), [SQUARE, X]
    ),
    "triangular_solve": _system(
        P.linalg.triangular_solve,
        partial(torch.linalg.solve_triangular, upper=True),
        [SQUARE, SIDES],
    ),
    "triangular_solve with a shared unit transpose": _system(
        partial(P.linalg.triangular_solve, transpose=True, unitriangular=True),
        lambda x, y: torch.linalg.solve_triangular(x.mT, y, upper=False, unitriangular=True),
        [(3, 3), SIDES],
    ),
    "cholesky_solve": _system(
        lambda factor, y: P.linalg.cholesky_solve(y, factor),
        lambda factor, y: torch.cholesky_solve(y, factor.tril()),
        [SQUARE, SIDES],
    ),
    "cholesky_solve with a shared upper factor": _system(
        lambda factor, y: P.linalg.cholesky_solve(y, factor, upper=True),
        lambda factor, y: torch.cholesky_solve(y, factor.triu(), upper=True),
        [(3, 3), SIDES],
    ),
    "cholesky": _cholesky(upper=False),
    "upper cholesky": _cholesky(upper=True),
    "qr": _system(P.linalg.qr, torch.linalg.qr, [SIDES]),
    "qr of a wide matrix": _system(
        partial(P.linalg.qr, mode="complete"), partial(torch.linalg.qr, mode="complete"), [X]
    ),
    "qr without Q": _system(
        partial(P.linalg.qr, mode="r"), lambda x: torch.linalg.qr(x).R, [SQUARE]
    ),
    **{name: _spectral(name, SQUARE) for name in SPECTRAL if name != "eigh upper"},
    "svd of a wide matrix": _spectral("svd", X),
    "pinv of a tall matrix": _spectral("pinv", SIDES),
    "polar of a tall matrix": _spectral("polar", SIDES),
    "add with alpha": Row(partial(P.add, alpha=3), partial(torch.add, alpha=3), [X, (3,)]),
    "divmod": Row(P.divmod, lambda x, y: ((x / y).floor(), x % y), [X, (3,)], takes_complex=False),
    "where": Row(
        lambda x, y: P.where(x.real > 0, x, y), lambda x, y: x.where(x.real > 0, y), [X, (3,)]
    ),
    "lerp": Row(P.lerp, torch.lerp, [X, (3,), (2, 1)], takes_complex=False),
    "elementwise_grad": Row(
        lambda x, y, g: ops._elementwise_grad(x, y, g, "elementwise_mul", -1, [True, True]),
        lambda x, y, g: (g * y.conj(), (g * x.conj()).sum((0, 1))),
        [X, (3,), X],
    ),
}


def _binary(ours, reference, **options):
    """With y along the middle axis of x."""
    return Row(partial(ours, axis=1), lambda x, y: reference(x, y[:, None]), [X, (2,)], **options)


_real = partial(_binary, takes_complex=False)

ROWS |= {
    "add": _binary(P.add, torch.add),
    "subtract": _binary(P.subtract, torch.sub),
    "multiply": _binary(P.multiply, torch.mul),
    "divide": _binary(P.divide, torch.div, prepare=positive),
    "pow": _binary(P.pow, torch.pow, prepare=positive),
    "maximum": _real(P.maximum, torch.maximum),
    "minimum": _real(P.minimum, torch.minimum),
    "fmax": _real(P.fmax, torch.fmax),
    "fmin": _real(P.fmin, torch.fmin),
    "remainder": _real(P.remainder, torch.remainder),
    "floor_divide": _real(P.floor_divide, lambda x, y: (x / y).floor()),
    "heaviside": _real(P.heaviside, lambda x, y: torch.where(x == 0, y, x.sign().relu())),
    "equal": _binary(P.equal, torch.eq),
    "not_equal": _binary(P.not_equal, torch.ne),
    "less_than": _real(P.less_than, torch.lt),
    "less_equal": _real(P.less_equal, torch.le),
    "greater_than": _real(P.greater_than, torch.gt),
    "greater_equal": _real(P.greater_equal, torch.ge),
}
