"""What the elementwise functions say to bad input."""

import pytest
import torch
from expecttest import assert_expected_inline

import torch_paddle_ops as P

from ..helpers import complaint, ops, run_python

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


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_division_by_zero_is_an_assertion_on_a_gpu(dtype, cuda):
    """A failed device assertion leaves CUDA unusable, so this runs in a process of its own."""
    script = (
        "import torch, torch_paddle_ops as P\n"
        f"x = torch.arange(-500, 9, device='cuda', dtype=torch.{dtype})\n"
        "print(P.remainder(x, x).sum().item())"
    )
    run = run_python("-c", script)
    assert run.returncode and "integer division by zero" in run.stdout + run.stderr
