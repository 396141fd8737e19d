"""Calling matmul from Python: keywords, `out=`, and what tracers and modes see."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import torch_paddle_ops as P

from ..helpers import ops, random

ones = torch.ones


def test_keywords():
    x, y = random((3, 2)), random((3, 4))
    assert_close(P.matmul(input=x, other=y, transpose_x=True, name="ignored"), x.T @ y)
    assert_close(P.matmul(x, y, 1, 0), x.T @ y)
    assert_close(P.legacy.matmul_v2(y, x.T, trans_x=True, trans_y=True), y.T @ x)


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


def test_modes_subclasses_and_the_profiler_see_the_operator():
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
