"""Outputs and gradients recorded from PaddlePaddle 3.3.1 (Apache-2.0), on its CPU kernels.

Each line of paddle_cases.json calls `P.<op>(*inputs, **attrs)`, with an einsum's `equation` first.
Tensors are flat and row-major, a complex number is `[re, im]`, and a gradient is null where Paddle
has none to compare. Of several results, `result` picks one. With `moduli`, its absolute values were
recorded and differentiated, since the signs of vectors are arbitrary.
"""

import builtins
import json
from functools import partial
from operator import attrgetter
from pathlib import Path

import pytest
import torch

import torch_paddle_ops as P

from ..helpers import precise

RECORDED = json.loads(Path(__file__).with_name("paddle_cases.json").read_text())


def tensor(record, device):
    dtype = getattr(torch, record["dtype"])

    def number(value):
        if isinstance(value, list):
            return complex(*map(float, value))
        return float(value) if isinstance(value, str) else value

    values = torch.tensor([number(value) for value in record["data"]], dtype=dtype, device=device)
    return values.reshape(record["shape"])


def assert_matches(actual, record):
    expected = tensor(record, "cpu")
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if not (expected.is_floating_point() or expected.is_complex()):
        assert torch.equal(actual.cpu(), expected)
        return
    tolerance = 1e-11 if expected.dtype.to_real() == torch.float64 else 2e-5
    sizes = expected[expected.isfinite()].abs()
    scale = max(1, sizes.mean().item()) if sizes.numel() else 1
    torch.testing.assert_close(
        precise(actual), precise(expected), rtol=tolerance, atol=tolerance * scale, equal_nan=True
    )


@pytest.mark.parametrize("case", RECORDED, ids=lambda c: c["id"])
def test_agrees_with_paddle(case, device):
    function = attrgetter(case["op"])(P)
    function = partial(function, case["equation"]) if "equation" in case else function
    inputs = [tensor(record, device) for record in case["inputs"]]
    if case.get("error") == "ZeroDivisionError" and device == "cuda":
        pytest.skip("on a GPU it is an assertion, which another test makes in a process of its own")
    if "error" in case:
        with pytest.raises(getattr(builtins, case["error"])):
            function(*inputs, **case["attrs"])
        return
    compared = [(inputs[i].requires_grad_(), g) for i, g in enumerate(case.get("grads", [])) if g]
    out = function(*inputs, **case["attrs"])
    out = out[case["result"]] if "result" in case else out
    out = out.abs() if case.get("moduli") else out
    assert_matches(out, case["out"])
    if compared:
        out.backward(tensor(case["cotangent"], device))
    for operand, expected in compared:
        assert_matches(operand.grad, expected)
