"""Schemas, fake kernels and autograd registration of the product operators."""

import pytest
import torch

from ..helpers import PRECISE, name_of, ops, random
from .samples import SAMPLES, SMALL_DOT_SHAPES

every_sample = pytest.mark.parametrize("sample", SAMPLES, ids=str)


@every_sample
def test_opcheck_of_matmul(sample, device_type):
    x, y = sample.operands(torch.float64, device_type)
    wanted = SAMPLES.index(sample) % 3
    x.requires_grad_(wanted != 0), y.requires_grad_(wanted != 1)
    torch.library.opcheck(ops.matmul_v2.default, (x, y, *sample.flags))


@every_sample
def test_schema_and_fake_results(sample, device):
    x, y = sample.operands(torch.complex64, device)
    checks = ("test_schema", "test_faketensor")
    torch.library.opcheck(ops.matmul_v2.default, (x, y, *sample.flags), test_utils=checks)


@pytest.mark.parametrize("sample", SAMPLES[3:20:4], ids=str)
@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_opcheck_of_gradient_operators(sample, dtype, device_type):
    x, y = sample.operands(dtype, device_type, requires_grad=True)
    dout = torch.randn_like(sample.reference(x, y), requires_grad=True)
    torch.library.opcheck(ops.matmul_v2_grad.default, (x, y, dout, *sample.flags))
    ddx = torch.randn_like(x, requires_grad=True)
    torch.library.opcheck(ops.matmul_v2_grad_grad.default, (x, y, dout, ddx, None, *sample.flags))


def test_opcheck_of_the_primitive(device_type):
    x, y = (random(s, device=device_type, requires_grad=True) for s in [(5, 2, 3), (5, 3, 4)])
    torch.library.opcheck(ops._contract.default, (x, y, "mk,kn->nm", [1, 4, 2], -0.5))


dot_shapes = pytest.mark.parametrize("shape", SMALL_DOT_SHAPES, ids=str)


@dot_shapes
def test_opcheck_of_dot(shape, device_type):
    x, y, ddx = (random(shape, torch.complex128, device_type, True) for _ in range(3))
    dout = random(shape[:-1], torch.complex128, device_type, True)
    torch.library.opcheck(ops.dot.default, (x, y))
    torch.library.opcheck(ops.dot_grad.default, (x, y, dout))
    torch.library.opcheck(ops.dot_grad_grad.default, (x, y, dout, ddx, None))
