"""Schemas, fake kernels and autograd registration of the linalg operators."""

import pytest
import torch

from torch_paddle_ops import _thresholds

from ..helpers import name_of, ops
from .samples import KERNELS, SMALL, Sample


@pytest.mark.parametrize("sample", SMALL, ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
def test_opcheck(sample, dtype, device_type):
    x = sample.operand(dtype, device_type, requires_grad=dtype.is_complex or sample.n % 2 == 1)
    torch.library.opcheck(ops.slogdet.default, (x,))


@pytest.mark.parametrize(
    "op", ["_slogdet_pair", "_factorize", "_det", "_cofactors", "_inv", "_invert"]
)
def test_opcheck_of_private_operators(op, device_type):
    for n, dtype in [(3, torch.float64), (4, torch.complex128)]:
        x = Sample((2,), n).operand(dtype, device_type, requires_grad=True)
        torch.library.opcheck(getattr(ops, op).default, (x,))
    with _thresholds.limits(device_type, **KERNELS["aten"]):
        torch.library.opcheck(getattr(ops, op).default, (x.detach(),), test_utils="test_faketensor")


@pytest.mark.parametrize("n", [3, 5])
def test_opcheck_of_the_derivatives_operators(n, device_type):
    x, v = (Sample((2,), n).operand(torch.complex128, device_type, True) for _ in range(2))
    torch.library.opcheck(ops._cofactor_change.default, (x, v))
    torch.library.opcheck(ops._inverse_product.default, (x, v.mH, x[:, 0, 0] != 0, -1.0))
