"""Calling the elementwise functions from Python: their other names, and scalar operands."""

import pickle

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from .samples import OP_NAMES, Sample

ones = torch.ones


@pytest.mark.parametrize("function", OP_NAMES)
def test_the_legacy_forms_and_the_class(function):
    x, y = Sample((2, 3), (2,)).operands(function, torch.float32, "cpu")
    expected, legacy = getattr(P, function)(x, y, axis=0), getattr(P.legacy, OP_NAMES[function])
    assert_close(legacy(x, y, 0), expected)
    for act in ("relu", "sigmoid", "tanh"):
        assert_close(legacy(x, y, axis=0, act=act), getattr(torch, act)(expected))
    for name in (function, OP_NAMES[function], OP_NAMES[function].split("_")[1]):
        assert_close(P.autograd.Elementwise.apply(x, y, name, 0), expected)
    assert pickle.loads(pickle.dumps(legacy)) is legacy


def test_numbers_and_cpu_scalars_go_with_any_device(device_type):
    x = torch.full((2,), 4.0, device=device_type)
    assert P.subtract(1, x).tolist() == [-3, -3] == P.subtract(ones(()), x).tolist()
    assert P.where(x > 0, 1.5, 0).tolist() == [1.5, 1.5]
    assert P.where(False, x, 2).tolist() == [2, 2]
    assert P.lerp(0, x, 0.25).tolist() == [1, 1]
    assert P.mod(7, 4).item() == 3
    assert P.add(P.multiply(x, np.bool_(True)), np.int8(2)).tolist() == [6, 6]
    with torch.device(device_type):
        assert P.add(x, 1).tolist() == [5, 5]
