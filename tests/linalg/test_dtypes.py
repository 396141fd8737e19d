"""Factorisations of 16-bit matrices."""

import pytest
import torch
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import name_of, random
from .samples import logarithm, well_conditioned


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
def test_16_bit_matrices_are_computed_in_float32(dtype, device, kernel):
    for n in (3, 10, 40):
        x = (1000 * random((20, n, n))).to(device, dtype).requires_grad_()
        for f in (P.slogdet, P.linalg.inv):
            assert torch.equal(f(x.detach()), f(x.float()).to(dtype))
        assert torch.equal(*(grad(logarithm(t).sum(), x)[0] for t in (x, x.float())))


@pytest.mark.parametrize("f", [P.slogdet, P.linalg.det, P.linalg.inv, P.autograd.Slogdet.apply])
def test_autocast_computes_in_float32(f, device_type):
    x = well_conditioned((3, 4, 4), torch.bfloat16, device_type).requires_grad_()
    with torch.autocast(device_type, torch.bfloat16):
        actual = f(x)
    expected = f(x.float())
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(out.sum(), x) for out in (actual, expected)))
