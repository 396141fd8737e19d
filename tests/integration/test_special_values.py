"""Signed zeros, infinities, NaN and extreme values: eager, compiled, lowered and in ONNX."""

import itertools

import pytest
import torch
from torch import tensor

import torch_paddle_ops as P

from ..differential import special_values
from ..differential.special_values import DTYPES, ROUTES
from ..helpers import name_of


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_eager(dtype, device):
    for seed in range(4):
        assert special_values.faults(seed, "eager", dtype, device) == ([], [])


def check_route(route, dtype, device):
    ours, shared = special_values.faults(0, route, dtype, device)
    assert not ours, "\n".join(ours)
    if shared:
        pytest.xfail(f"plain torch code has these faults too: {'; '.join(shared)}")


@pytest.mark.parametrize(
    ("route", "dtype"),
    [
        *itertools.product(["inductor"], [torch.float32, torch.float64, torch.bfloat16]),
        *itertools.product(["lowered"], [torch.float32, torch.float64, torch.float16, torch.int64]),
    ],
    ids=name_of,
)
def test_compiled_and_lowered(route, dtype, device_type):
    check_route(route, dtype, device_type)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64], ids=name_of)
def test_onnxruntime(dtype):
    check_route("onnxruntime", dtype, "cpu")


@pytest.mark.parametrize("number", [0.0, 1e-40])
def test_onnx_drops_no_constant_term(number):
    x = tensor([-0.0, 1e-40])
    (actual,) = ROUTES["onnxruntime"](lambda x, _: [P.add(x, number)], [x, x.clone()])
    assert torch.equal(actual.view(torch.int32), (x + number).view(torch.int32))


def test_onnx_keeps_both_zeros_if_it_does_for_torch():
    def signs(multiply):
        def program(x, y):
            return [multiply(x, 0.0), multiply(y, -0.0)]

        results = ROUTES["onnxruntime"](program, [torch.ones(2), torch.ones(2)])
        return [t[0].signbit().item() for t in results]

    if (ours := signs(P.multiply)) != [False, True]:
        assert ours == signs(torch.mul)
        pytest.xfail("torch's exporter merges the constants 0.0 and -0.0")
