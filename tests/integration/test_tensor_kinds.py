"""Tensors that are not plain and dense: each kind works, or is refused with a clear error."""

import warnings
from functools import partial

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import random
from .programs import PROGRAMS, inputs

OF_ONE = {
    "slogdet": P.slogdet,
    "det": P.linalg.det,
    "inv": P.linalg.inv,
    "qr": partial(P.linalg.qr, mode="r"),
    "eigh": lambda x: P.linalg.eigh(x)[1],
    "svdvals": P.linalg.svdvals,
    "pinv": P.linalg.pinv,
    "polar": lambda x: P.linalg.polar(x)[1],
    "matrix_exph": P.linalg.matrix_exph,
}
FUNCTIONS = {
    "matmul": P.matmul,
    "scaled": lambda x, y: P.matmul(x, y, alpha=2),
    "legacy": P.legacy.matmul,
    "prepack": lambda x, y: P.matmul(x, P.prepack(y)),
    "dot": P.dot,
    "vecdot": P.vecdot,
    "einsum": partial(P.einsum, "ij,jk"),
    "solve": P.linalg.solve,
    "triangular_solve": P.linalg.triangular_solve,
    "cholesky_solve": P.linalg.cholesky_solve,
    **{name: lambda x, y, f=function: f(x) for name, function in OF_ONE.items()},
    "multiply": P.multiply,
    "lerp": lambda x, y: P.lerp(x, y, 0.5),
    "where": lambda x, y: P.where(True, x, y),
}
UNSUPPORTED = {
    "coo": lambda t: t.to_sparse(),
    "csr": lambda t: t.to_sparse_csr(),
    "nested": lambda t: torch.nested.nested_tensor([t, t[:2]]),
    "jagged": lambda t: torch.nested.nested_tensor([t, t[:2]], layout=torch.jagged),
    "quantised": lambda t: torch.quantize_per_tensor(t, 0.1, 0, torch.qint8),
    "float8": lambda t: t.to(torch.float8_e4m3fn),
    "complex32": lambda t: t.to(torch.complex32),
    "mkldnn": lambda t: (
        t.cpu().to_mkldnn() if torch.backends.mkldnn.is_available() else t.to_sparse()
    ),
    "freed": lambda t: (t := t.clone(), t.untyped_storage().resize_(0))[0],
    "shrunk": lambda t: (t := t.clone(), t.untyped_storage().resize_(8))[0],
    "array": lambda t: t.cpu().numpy(),
}


@pytest.mark.parametrize("kind", UNSUPPORTED)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_tensors_that_are_not_dense_numbers_are_refused(name, kind, device_type):
    plain = random((3, 3), torch.float32, device_type)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch calls several of these experimental
        odd = UNSUPPORTED[kind](plain)
    for operands in [(odd, odd), (odd, plain), (plain, odd)][: 1 if name in OF_ONE else 3]:
        with pytest.raises(
            (TypeError, ValueError, NotImplementedError), match=r"^\w+: |paddle_ops"
        ):
            FUNCTIONS[name](*operands)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_meta_tensors_subclasses_and_zero_tensors_work(name):
    from torch.testing._internal.two_tensor import TwoTensor

    class Marked(torch.Tensor):
        pass

    function, (x, y) = FUNCTIONS[name], random((2, 3, 3))
    expected = function(x, y)
    on_meta = function(x.to("meta"), y.to("meta"))
    assert (on_meta.shape, on_meta.dtype, on_meta.is_meta) == (expected.shape, expected.dtype, True)
    marked = function(x.as_subclass(Marked), y)
    assert type(marked) is Marked and torch.equal(marked, expected)
    assert_close(function(torch.nn.Parameter(x), y), expected)
    both = function(TwoTensor(x, 2 * x), y)
    assert_close((both.a, both.b), (expected, function(2 * x, y)))
    zeros = torch._efficientzerotensor((3, 3), dtype=x.dtype)
    assert_close(function(zeros, y), function(0 * x, y), equal_nan=True)


def test_programs_run_on_meta_tensors():
    for program in PROGRAMS.values():
        x, w = (t.detach().to("meta").requires_grad_() for t in inputs("cpu"))
        assert torch.autograd.grad(program.ours(x, w), x)[0].shape == x.shape
