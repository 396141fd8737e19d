"""Prepacked weights."""

import copy
import io
import itertools
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from .helpers import PRODUCT_DTYPES, assert_sum_close, kernels, name_of, precise, random


@pytest.mark.parametrize("dtype", PRODUCT_DTYPES, ids=name_of)
def test_either_side_with_every_flag(dtype, device):
    for (k, n), leading in itertools.product(
        [(300, 200), (64, 128), (3, 2)], [(), (1,), (7,), (2, 9)]
    ):
        for on_left, turn_weight, turn_other in itertools.product((False, True), repeat=3):
            x, w = random((*leading, k), dtype, device), random((k, n), dtype, device)
            expected, size = (2 * f(precise(x)) @ f(precise(w)) for f in (torch.clone, torch.abs))
            packed = P.prepack(w.T if turn_weight != on_left else w)
            other = x.mT.contiguous() if turn_other != on_left and leading else x
            if on_left:
                actual = P.matmul(packed, other, turn_weight, turn_other, alpha=2)
            else:
                actual = P.matmul(other, packed, turn_other, turn_weight, alpha=2)
            assert actual.is_contiguous()
            assert_sum_close(actual.mT if on_left and leading else actual, expected, size, k)


def test_two_rows_read_the_panels_and_one_streams_the_matrix():
    packed = P.prepack(torch.ones(256, 512))
    assert kernels(P.matmul, torch.ones(1, 256), packed) == ["skinny"]
    assert kernels(P.matmul, torch.ones(2, 256), packed) == ["packed"]
    assert P.matmul(packed, packed, transpose_y=True).eq(512).all()


def test_it_is_a_snapshot():
    weight = torch.nn.Parameter(torch.ones(64, 64))
    packed = P.prepack(weight)
    weight.data.zero_(), packed.unpack().zero_()
    assert P.matmul(torch.ones(64), packed).eq(64).all()
    assert "snapshot" in repr(packed) and packed.to(torch.float64).dtype == torch.float64


def test_only_the_other_operand_has_a_gradient():
    x, weight = random((3, 64), requires_grad=True), random((64, 100))
    with torch.inference_mode():
        packed = P.prepack(weight)
        P.matmul(x, packed)
    out = P.matmul(x, packed).sum()
    for request in (
        lambda: torch.autograd.grad(out, packed),
        lambda: out.backward(inputs=[packed]),
        lambda: setattr(packed, "requires_grad", True),
        packed.requires_grad_,
        lambda: packed.grad,
    ):
        # Older versions of torch refuse it themselves, before they ask the object.
        with pytest.raises(RuntimeError, match=r"snapshot for inference|but got Prepacked"):
            request()
    assert_close(torch.autograd.grad(out, x)[0], weight.sum(1).expand_as(x))


def test_transforms_compile_and_autocast(fresh_compiler):
    x, weight = torch.ones(3, 64), torch.ones(64, 100)
    packed = P.prepack(weight)

    def layer(x):
        return P.matmul(x, packed)

    for f in (torch.vmap(layer), torch.compile(layer, backend="aot_eager", fullgraph=True), layer):
        assert_close(f(x), x @ weight)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(layer(x), x @ weight)


def test_it_is_stored_as_the_plain_matrix():
    x, weight = random((2, 64)), random((64, 65))
    packed, file = P.prepack(weight), io.BytesIO()
    expected = P.matmul(x, packed)
    torch.save({"layer": packed}, file)
    assert file.tell() < weight.nbytes + 4000
    file.seek(0)
    for again in (copy.deepcopy(packed), torch.load(file, weights_only=True)["layer"]):
        assert torch.equal(P.matmul(x, again), expected)


def test_format_1_opens_on_every_instruction_set(device):
    packed = torch.load(
        Path(__file__).with_name("prepacked_format_1.pt"), device, weights_only=True
    )
    weight = torch.arange(64 * 65.0, device=device).view(64, 65)
    assert_close(P.matmul(torch.eye(64, device=device), packed), weight)


def test_bad_input():
    packed = P.prepack(torch.ones(64, 64))
    with pytest.raises(ValueError, match=r"cannot multiply x \[2, 3\] by y \[64, 64\]"):
        P.matmul(torch.ones(2, 3), packed)
    with pytest.raises(TypeError, match="x is float64 but y is float32"):
        P.matmul(torch.ones(64).double(), packed)
    with pytest.raises(TypeError, match=r"only torch_paddle_ops\.matmul"):
        torch.matmul(torch.ones(64), packed)
    with pytest.raises(ValueError, match="at least one axis"):
        P.prepack(torch.ones(()))
    with pytest.raises(ValueError, match="format 2"):
        packed.__setstate__({"format": 2})
