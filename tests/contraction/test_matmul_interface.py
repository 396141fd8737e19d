"""The Python spellings of matmul, and what they say to bad input."""

import pytest
import torch
from expecttest import assert_expected_inline
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import torch_paddle_ops as P

from ..helpers import complaint, ops, random

ones = torch.ones


def test_error_messages():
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
ValueError: matmul: y needs at least one axis in each sample
TypeError: explain: fn must be a function, such as matmul, not str""",
    )


def test_a_gpu_and_a_cpu_operand(cuda):
    with pytest.raises(ValueError, match="x is on cuda:0 but y is on cpu"):
        P.matmul(ones(2, 2, device=cuda), ones(2, 2))


def test_compiled_code_gives_the_same_message(fresh_compiler):
    with pytest.raises((ValueError, RuntimeError), match="the summed axes differ"):
        torch.compile(P.matmul, backend="aot_eager", fullgraph=True)(ones(4, 2), ones(3, 4))


def test_keywords():
    x, y = random((3, 2)), random((3, 4))
    assert_close(P.matmul(input=x, other=y, transpose_x=True, name="ignored"), x.T @ y)
    assert_close(P.matmul(x, y, 1, 0), x.T @ y)
    assert_close(P.legacy.matmul_v2(y, x.T, trans_x=True, trans_y=True), y.T @ x)


def test_legacy_keeps_an_axis_for_two_vectors():
    assert P.matmul(ones(3), ones(3)).shape == ()
    assert P.legacy.matmul_v2(ones(3), ones(3)).shape == (1,)
    assert P.legacy.matmul_v2(ones(2, 3), ones(3)).shape == (2,)


def test_out_may_be_empty_strided_or_an_input(device_type):
    x, y = random((3, 3), device=device_type), random((3, 3), device=device_type)
    expected = x @ y
    for out in (x.new_empty(0), x.new_empty(3, 3).T, x):
        assert P.matmul(x, y, out=out) is out
        assert_close(out, expected)


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no torch.jit.trace")
def test_torchscript_traces_the_operator():
    traced = torch.jit.trace(lambda a: P.matmul(a, a), ones(2, 2))
    assert "paddle_ops::matmul_v2" in str(traced.graph)


def test_the_short_cut_hides_the_operator_from_nobody():
    seen = []

    class Functions(TorchFunctionMode):
        def __torch_function__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **(kwargs or {}))

    class Dispatches(TorchDispatchMode):
        __torch_dispatch__ = Functions.__torch_function__

    class Subclass(torch.Tensor):
        pass

    x = ones(2, 2)
    for mode in (Functions, Dispatches):
        with mode():
            P.matmul(x, x)
        assert seen.pop() is ops.matmul_v2.default
    assert type(P.matmul(x.as_subclass(Subclass), x)) is Subclass
    assert "paddle_ops.matmul_v2" in torch.fx.symbolic_trace(lambda a: P.matmul(a, a)).code
    with torch.autograd.profiler.profile() as profile:
        P.matmul(x, x)
    assert "paddle_ops::matmul_v2" in [event.name for event in profile.function_events]


def test_explain_nests_sees_backward_and_survives_errors(device_type):
    x = random((3, 3), device=device_type, requires_grad=True)
    with pytest.raises(ValueError):
        P.explain(P.matmul, x, x[:2])
    inner = []
    outer = P.explain(
        lambda: (P.matmul(x, x).sum().backward(), inner.append(P.explain(P.matmul, x, x)))
    )
    assert (len(outer.splitlines()), len(inner[0].splitlines())) == (4, 1)
