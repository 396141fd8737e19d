"""The Python spellings of the elementwise functions, and what they say to bad input."""

import pickle
import re

import numpy as np
import pytest
import torch
from expecttest import assert_expected_inline
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds

from ..helpers import complaint, ops
from .samples import OP_NAMES, Sample

ones = torch.ones


def test_error_messages():
    x = ones(2, 3, 4)
    complaints = [
        complaint(P.add, x, ones(3)),
        complaint(P.add, ones(4), x, axis=1),
        complaint(P.add, x, ones(4, 2), axis=2),
        complaint(P.add, x, ones(()), axis=3),
        complaint(P.add, x, ones(4), axis=-2),
        complaint(P.add, x, ones(2, 1, 4), axis=1),
        complaint(P.add, x, x, axis=1.5),
        complaint(P.add, x, [1]),
        complaint(P.add, x.int(), 2**70),
        complaint(P.add, x, x.to("meta")),
        complaint(P.add, x.to_sparse(), x),
        complaint(P.add, x.to(torch.uint64), 1),
        complaint(P.subtract, x.bool(), True),
        complaint(P.maximum, x, 1j),
        complaint(P.where, x, x, x),
        complaint(P.where, ones(3).bool(), x, ones(2), axis=0),
        complaint(P.lerp, x.int(), x.int(), ones(())),
        complaint(P.remainder, x.int(), 0),
        complaint(P.legacy.elementwise_add, x, x, act="gelu"),
        complaint(P.autograd.Elementwise.apply, x, x, "plus"),
        complaint(torch.vmap(P.add), x, ones(2, 3)),
        complaint(
            ops._map_gradient, x, x, x, x, "elementwise_mul", [5], [], [], [True, False, False]
        ),
    ]
    assert_expected_inline(
        "\n".join(complaints),
        """\
ValueError: add: cannot broadcast x [2, 3, 4] and y [3] with axis=-1: lined up as [2, 3, 4] and [1, 1, 3], they differ at axis 2
ValueError: add: cannot broadcast x [4] and y [2, 3, 4] with axis=1: lined up as [1, 4, 1] and [2, 3, 4], they differ at axis 1
ValueError: add: cannot broadcast x [2, 3, 4] and y [4, 2] with axis=2: lined up as [2, 3, 4] and [1, 1, 4, 2], y sticks out past the last axis
ValueError: add: cannot broadcast x [2, 3, 4] and y [] with axis=3: axis must be -1, or from 0 to 2
ValueError: add: cannot broadcast x [2, 3, 4] and y [4] with axis=-2: axis must be -1, or from 0 to 2
ValueError: add: cannot broadcast x [2, 3, 4] and y [2, 1, 4] with axis=1: with equal ranks, axis must be -1 or 0
TypeError: add: axis must be an integer, not float
TypeError: add: y must be a tensor or a number, not list
ValueError: add: y is 1180591620717411303424, which does not fit int32
ValueError: add: x is on cpu but y is on meta; move one of them with .to()
TypeError: add: x must be a dense tensor, but it is Sparse
TypeError: add: x is uint64, which no operator of ours takes
TypeError: subtract: x is bool and y is bool, but it is not defined for bool
TypeError: maximum: x is float32 and y is complex64, but it is not defined for complex64
TypeError: where: condition must be bool, but is float32
ValueError: where: cannot broadcast condition [3], x [2, 3, 4] and y [2] with axis=0: lined up as [3, 1, 1], [2, 3, 4] and [2, 1, 1], they differ at axis 0
TypeError: lerp: x is int32 and y is int32, but it is not defined for int32
ZeroDivisionError: remainder: integer division by zero: y holds a 0
ValueError: elementwise_add: act must be None, 'relu', 'sigmoid' or 'tanh', not 'gelu'
ValueError: Elementwise: op_name is 'plus', but must be one of add, sub, mul, div, max, min, fmax, fmin, pow, mod, floordiv, heaviside
ValueError: add: cannot broadcast x [3, 4] and y [3] with axis=-1: lined up as [3, 4] and [1, 3], they differ at axis 1
ValueError: elementwise_grad: cannot sum [2, 3, 4] to [5]""",
    )


def test_plans():
    def plans(table, x, y):
        operands = [torch.empty(shape, requires_grad=True) for shape in (x, y)]
        with _thresholds.limits("cpu", **_native.module.limits(table)):
            text = P.explain(lambda: P.multiply(*operands).sum().backward())
        return re.sub(r".*?\] ", f"{table} {x} * {y}: ", text)

    shapes = [
        ((100000, 3), (3,)),
        ((8, 16, 3136), (8, 16, 1)),
        ((64, 256, 49), (256, 1)),
        ((500, 1, 3), (500, 3)),
    ]
    assert_expected_inline(
        "\n".join(plans(table, *pair) for table in ("cpu", "cuda") for pair in shapes),
        """\
cpu (100000, 3) * (3,): map float32 tile=672x3 steps=4 tasks=38
cpu (100000, 3) * (3,): map+sum float32 tile=672x3 steps=30 tasks=5 parts=5 gradient
cpu (8, 16, 3136) * (8, 16, 1): map float32 tile=1568 steps=4 tasks=64
cpu (8, 16, 3136) * (8, 16, 1): map+sum float32 tile=1568 steps=2 tasks=128 gradient
cpu (64, 256, 49) * (256, 1): map float32 tile=40x49 steps=7 tasks=70
cpu (64, 256, 49) * (256, 1): map+sum float32 tile=40x49 steps=32 tasks=14 parts=2 gradient
cpu (500, 1, 3) * (500, 3): map float32 tile=500x3 steps=7 tasks=72
cpu (500, 1, 3) * (500, 3): map+sum float32 tile=500x3 steps=1 tasks=500 gradient
cpu (500, 1, 3) * (500, 3): map+sum float32 tile=500x3 steps=32 tasks=16 parts=16 gradient
cuda (100000, 3) * (3,): map float32 tile=160x3 steps=4 tasks=157
cuda (100000, 3) * (3,): map+sum float32 tile=160x3 steps=32 tasks=20 parts=20 gradient
cuda (8, 16, 3136) * (8, 16, 1): map float32 tile=256 steps=4 tasks=512
cuda (8, 16, 3136) * (8, 16, 1): map+sum float32 tile=128 steps=25 tasks=128 gradient
cuda (64, 256, 49) * (256, 1): map float32 tile=8x49 steps=4 tasks=512
cuda (64, 256, 49) * (256, 1): map+sum float32 tile=8x49 steps=32 tasks=64 parts=2 gradient
cuda (500, 1, 3) * (500, 3): map float32 tile=40x3 steps=4 tasks=2000
cuda (500, 1, 3) * (500, 3): map+sum float32 tile=40x3 steps=13 tasks=500 gradient
cuda (500, 1, 3) * (500, 3): map+sum float32 tile=128x3 steps=32 tasks=64 parts=16 gradient""",
    )


def test_identical_shapes_ignore_axis_and_ones_may_overhang():
    assert P.add(ones(2, 3), ones(2, 3), axis=7).shape == (2, 3)
    assert P.add(ones(2, 3, 4), ones(4, 1), axis=2).shape == (2, 3, 4)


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


def test_wide_unsigned_integers():
    x = torch.tensor([2**32 - 1, 5], dtype=torch.uint32)
    assert P.floor_divide(x, 2).tolist() == [2**31 - 1, 2]
    assert P.add(x.to(torch.uint16), 1).tolist() == [0, 6]
