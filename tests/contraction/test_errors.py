"""What the products say to bad input."""

import pytest
import torch
from expecttest import assert_expected_inline

import torch_paddle_ops as P

from ..helpers import complaint, ops

ones = torch.ones


def test_messages_of_matmul():
    x = ones(2, 2)
    complaints = [
        complaint(P.matmul, ones(4, 2), ones(3, 4)),
        complaint(P.matmul, ones(5, 4, 2), ones(2, 3), transpose_x=True),
        complaint(P.matmul, ones(0, 2, 3), ones(7, 2, 3, 2)),
        complaint(P.matmul, ones(3), ones(())),
        complaint(P.matmul, x.bool(), x.bool()),
        complaint(P.matmul, x, x.double()),
        complaint(P.matmul, x, x.cdouble()),
        complaint(P.matmul, x, x.to("meta")),
        complaint(P.matmul, x.to_sparse(), x),
        complaint(P.matmul, x, [[1.0]]),
        complaint(P.matmul, x),
        complaint(P.matmul, x, x, input=x),
        complaint(P.matmul, x, x, out=ones(3)),
        complaint(P.matmul, x, x, out=x.double()),
        complaint(P.matmul, x, ones(2, 2, requires_grad=True), out=x),
        complaint(ops.matmul_v2_grad, x, x, ones(2)),
        complaint(ops.matmul_v2_grad, x, x, x.double()),
        complaint(ops.matmul_v2_grad_grad, x, x, x, None, ones(1, 2, 2)),
        complaint(ops._contract, x, ones(3), "mk,k->m", [2]),
        complaint(ops._contract, x, x, "mk", [2]),
        complaint(torch.vmap(P.matmul), x, ones(2)),
        complaint(P.explain, "matmul"),
    ]
    assert_expected_inline(
        "\n".join(complaints),
        """\
ValueError: matmul: cannot multiply x [4, 2] by y [3, 4]: the summed axes differ: axis 1 of x has size 2 and axis 0 of y has size 3
ValueError: matmul: cannot multiply x [5, 4, 2] (transposed) by y [2, 3]: the summed axes differ: axis 1 of x has size 4 and axis 0 of y has size 2
ValueError: matmul: cannot multiply x [0, 2, 3] by y [7, 2, 3, 2]: the batch axes do not broadcast: axis 0 of x has size 0 and axis 1 of y has size 2
ValueError: matmul: cannot multiply x [3] by y []: y needs at least one axis
TypeError: matmul: x is bool, but must be float16, bfloat16, float32, float64, complex64, complex128, int32 or int64
TypeError: matmul: x is float32 but y is float64; convert one of them with .to()
TypeError: matmul: x is float32 but y is complex128; convert one of them with .to()
ValueError: matmul: x is on cpu but y is on meta; move one of them with .to()
TypeError: matmul: x must be a dense tensor, but it is Sparse
TypeError: matmul: y must be a tensor, not list
TypeError: matmul: y must be a tensor, not NoneType
TypeError: matmul: x and input are the same argument; pass only one
ValueError: matmul: out has shape [3], but the result has [2, 2]
TypeError: matmul: out is torch.float64, but the result is torch.float32
ValueError: matmul: out= cannot be differentiated, but an argument requires a gradient
ValueError: matmul_v2_grad: dout must have shape [2, 2], but has [2]
TypeError: matmul_v2_grad: dout must be float32, but is float64
ValueError: matmul_v2_grad_grad: ddy must have shape [2, 2], but has [1, 2, 2]
ValueError: contract: x [2, 2], y [3] and size [2] do not fit the equation mk,k->m
ValueError: contract: equation must look like 'mk,kn->mn', not 'mk'
ValueError: matmul: cannot multiply x [2] by y []: y needs at least one axis (these are the shapes of one sample)
TypeError: explain: fn must be a function, such as matmul, not str""",
    )


def test_messages_of_dot_and_vecdot():
    x = torch.ones(2, 3)
    complaints = [
        complaint(P.dot, x, x[0]),
        complaint(P.dot, x, x[:1]),
        complaint(P.dot, x, x.double()),
        complaint(P.vecdot, x, x.T),
        complaint(P.vecdot, x, x, axis=2),
        complaint(ops.dot_grad, x, x, x),
    ]
    assert_expected_inline(
        "\n".join(complaints),
        """\
ValueError: dot: cannot multiply x [2, 3] by y [3]: both need one axis, or both two; vecdot takes any
ValueError: dot: cannot multiply x [2, 3] by y [1, 3]: they differ at axis 0; vecdot broadcasts
TypeError: dot: x is float32 but y is float64; convert one of them with .to()
ValueError: vecdot: cannot broadcast x [2, 3] and y [3, 2] with axis=-1: lined up as [2, 3] and [3, 2], they differ at axis 0
ValueError: vecdot: x [2, 3] and y [2, 3] broadcast to [2, 3], which has no axis 2
ValueError: dot_grad: dout must have shape [2], but has [2, 3]""",
    )


def test_bad_flags_and_alphas():
    x = torch.ones(3)
    for flags in [(True, False), (False, True)]:
        with pytest.raises(ValueError, match="the summed axes differ"):
            P.legacy.matmul(x, x, *flags)
    with pytest.raises(ValueError, match=r"alpha is 0\.5, but must be a whole number"):
        P.matmul(x.int(), x.int(), alpha=0.5)
    with pytest.raises(TypeError, match="alpha must be a real number, not Tensor"):
        P.matmul(x, x, alpha=torch.ones((), requires_grad=True))


def test_a_gpu_and_a_cpu_operand(cuda):
    with pytest.raises(ValueError, match="x is on cuda:0 but y is on cpu"):
        P.matmul(ones(2, 2, device=cuda), ones(2, 2))


def test_compiled_code_gives_the_same_message(fresh_compiler):
    with pytest.raises((ValueError, RuntimeError), match="the summed axes differ"):
        torch.compile(P.matmul, backend="aot_eager", fullgraph=True)(ones(4, 2), ones(3, 4))
