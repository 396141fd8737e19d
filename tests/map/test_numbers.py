"""Python's and NumPy's numbers as operands, and as `alpha`."""

import numpy as np
import pytest
import torch
from torch import tensor
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import PRECISE, name_of, random
from .samples import NUMPY

CALLS = {
    "add": lambda x, s: P.add(x, s),
    "divide": lambda x, s: P.divide(s, x),
    "less_than": lambda x, s: P.less_than(x, s),
    "where": lambda x, s: P.where(x > 2, x, s),
    "alpha of subtract": lambda x, s: P.subtract(x, x.T, alpha=s),
    "alpha of matmul": lambda x, s: P.matmul(x, x, alpha=s),
    "alpha of legacy.matmul": lambda x, s: P.legacy.matmul(x, x, alpha=s),
}


@pytest.mark.parametrize("shape", [(), (2,)], ids=["0-D", "1-D"])
@pytest.mark.parametrize("name", NUMPY)
def test_a_number_keeps_its_precision_beside_16_bit_floats(name, shape, device_type):
    for dtype, value, number in [
        (torch.float16, 0.01, 65536.0),
        (torch.bfloat16, 256, 257),
        (torch.float16, 0.1, 0.1),
        (torch.float16, 3, 1e-9),
    ]:
        x = torch.full(shape, value, dtype=dtype, device=device_type)
        for operands in [(x, number), (number, x)]:
            operands = {"where": (x > 1, *operands), "lerp": (*operands, 0.25)}.get(name, operands)
            wide = [t.float() if t is x else t for t in operands]
            actual, expected = (getattr(P, name)(*given) for given in (operands, wide))
            if name == "divmod":
                actual, expected = torch.stack(actual), torch.stack(expected)
            expected = expected.to(dtype) if expected.is_floating_point() else expected
            assert_close(actual, expected, rtol=0, atol=0)


def test_examples_beside_16_bit_floats(device):
    assert P.multiply(tensor(0.01, device=device).half(), 65536.0).item() == 655.5
    assert P.floor_divide(tensor([256, 512], device=device).bfloat16(), 257).tolist() == [0, 1]
    assert not P.equal(tensor([256], device=device).bfloat16(), 257).item()


def test_an_integer_out_of_range_gives_the_true_answer_or_an_error(device_type):
    x = tensor([0, 255], dtype=torch.uint8, device=device_type)
    assert P.less_than(x, 256).all() and P.greater_than(x, -1).all() and not P.equal(256, x).any()
    assert P.less_than(x[0], 256) and P.add(x, -1).tolist() == [255, 254]
    for call in (P.add, P.multiply, P.minimum, P.floor_divide, P.pow):
        with pytest.raises(ValueError, match="y is 256, which does not fit uint8"):
            call(x, 256)
    with pytest.raises(ValueError, match="where: y is 1099511627776, which does not fit int32"):
        P.where(x > 0, x.int(), 2**40)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.int32], ids=name_of)
def test_numpys_scalars_act_as_pythons(name, dtype, fresh_compiler):
    f, x = CALLS[name], tensor([[7, 2], [1, 4]], dtype=dtype)
    compiled = torch.compile(f, backend="aot_eager", fullgraph=True)
    floats = [np.float32(2.5), np.float64(0.1)] * dtype.is_floating_point
    for number in (np.int64(2), np.array(3), np.int8(-1), *floats):
        for call in (f, compiled):
            assert_close(call(x, number), f(x, number.item()))


def test_a_compiled_numpy_integer_is_checked_too(fresh_compiler):
    x, large = tensor([0, 255], dtype=torch.uint8), np.int64(256)
    assert torch.compile(P.less_than, backend="aot_eager", fullgraph=True)(x, large).all()
    with pytest.raises(RuntimeError, match="y does not fit uint8"):
        torch.compile(P.minimum, backend="aot_eager", fullgraph=True)(x, large)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("kind", [float, int])
def test_a_changing_number_takes_two_graphs(name, kind, device_type, fresh_compiler):
    f, x = CALLS[name], random((3, 3), device=device_type, requires_grad=True)
    compiled = torch.compile(f, backend="aot_eager", fullgraph=True)
    for step in range(3, 15):
        number = (step if kind is int else step / 4) - 2 * (step == 3)
        actual, expected = compiled(x, number), f(x, number)
        assert_close(actual, expected)
        if expected.requires_grad:
            assert_close(grad(actual.sum(), x), grad(expected.sum(), x))
    assert fresh_compiler["stats"]["unique_graphs"] <= 2


def test_a_changing_alpha_under_inductor_does_not_overflow_float16(device_type, fresh_compiler):
    x = torch.full((2, 2), 200.0, device=device_type)
    compiled = torch.compile(lambda x, s: P.add(P.matmul(x, x, alpha=s), s), fullgraph=True)
    with torch.autocast(device_type, torch.float16):
        for alpha in (0.5, 0.125, 0.25):
            assert_close(compiled(x, alpha), torch.full_like(x, 80000 * alpha).half())
    assert fresh_compiler["stats"]["unique_graphs"] == 2


def test_compiled_results_are_fresh_tensors(device_type, fresh_compiler):
    def unchanged(x):
        y = x.sin()
        return (
            y,
            P.multiply(1, y),
            P.multiply(x, 1.0),
            P.add(x, 0),
            P.subtract(x, 0.0),
            P.divide(x, 1),
            P.pow(x, 1),
        )

    x = random((5,), torch.float32, device_type)
    results = torch.compile(unchanged, fullgraph=True)(x)
    assert len({t.data_ptr() for t in (x, *results)}) == 8


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_the_derivatives_of_a_scaled_sum(dtype, device_type):
    operands = [random(shape, dtype, device_type, True) for shape in [(2, 3), (3,), (2, 1)]]
    gradcheck(torch.ops.paddle_ops._add_scaled, operands, check_forward_ad=True)
    gradgradcheck(torch.ops.paddle_ops._add_scaled, operands, check_fwd_over_rev=True)


@pytest.mark.parametrize("dtype", [torch.int32, torch.float16, torch.float64], ids=name_of)
def test_a_symbolic_trace_does_not_guess_the_dtype(dtype):
    def model(x, y):
        return [
            P.divide(x, y),
            P.divide(x, y, rounding_mode="trunc"),
            P.multiply(x, 0.1),
            P.add(x, y, alpha=3),
            P.where(P.less_than(x, 2.5), x, 0.1),
            P.lerp(x * 1.0, 7, 0.1),
        ]

    x, y = torch.tensor([[1, 7], [2, 3]], dtype=dtype)
    assert_close(torch.fx.symbolic_trace(model)(x, y), model(x, y), rtol=0, atol=0)
