"""Results that share memory with an input."""

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import random


def test_out_may_alias_an_input(device_type):
    x, y = random((2, 50, 3, 3), device=device_type)
    for out in (x, y, x.mT):
        expected = x @ y
        assert_close(P.matmul(x, y, out=out), expected)
    expected = torch.linalg.slogdet(x)
    assert_close(P.compat.slogdet(x, out=(x[:, 0, 0], x[:, 1, 1])), tuple(expected))
    with pytest.raises(RuntimeError, match="more than one element"):
        P.matmul(x, y, out=x[:1].expand_as(x))
