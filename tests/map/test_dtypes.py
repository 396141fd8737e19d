"""Type promotion in the elementwise functions, and the dtypes of their gradients."""

import itertools

import numpy as np
import torch
from torch import tensor
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import COMPLEXES, FLOATS, random


def test_promotion_is_torchs(device_type):
    dtypes = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64, *FLOATS, *COMPLEXES]
    tensors = [torch.ones(s, dtype=d, device=device_type) for d in dtypes for s in [(), (2,)]]
    for x, y in itertools.product(
        tensors, [*tensors, True, 3, 2.5, 2j, np.float32(2), tensor(2.0)]
    ):
        if "complex32" not in str(torch.result_type(x, y)):  # nor bcomplex32, since torch 2.16
            assert_close(P.multiply(x, y), x * y)
            assert_close(P.divide(y, x), torch.divide(y, x))


def test_gradients_have_their_operands_dtypes(device):
    x = torch.ones(100_000, dtype=torch.float16, device=device, requires_grad=True)
    scale = torch.ones((), requires_grad=True)  # on the CPU, and its sum is too large for float16
    assert grad(P.multiply(x, scale), scale, x)[0].item() == 100_000
    real, other = (
        random((3,), device=device, requires_grad=True),
        random((2, 3), torch.complex128, device, True),
    )
    torch.autograd.gradcheck(P.divide, (real, other), check_forward_ad=True)
    torch.autograd.gradgradcheck(P.divide, (real, other))


def test_wide_unsigned_integers():
    x = torch.tensor([2**32 - 1, 5], dtype=torch.uint32)
    assert P.floor_divide(x, 2).tolist() == [2**31 - 1, 2]
    assert P.add(x.to(torch.uint16), 1).tolist() == [0, 6]
