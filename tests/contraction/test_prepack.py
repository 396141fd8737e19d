"""Prepacked weights."""

import copy
import io
import itertools
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import PRODUCT_DTYPES, assert_sum_close, kernels, name_of, precise, random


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
    assert kernels(P.matmul, torch.ones(1, 256), packed) == ["combined_rows"]
    assert kernels(P.matmul, torch.ones(2, 256), packed) == ["packed"]
    assert P.matmul(packed, packed, transpose_y=True).eq(512).all()


def test_it_is_a_snapshot():
    weight = torch.nn.Parameter(torch.ones(64, 64))
    packed = P.prepack(weight.detach())
    weight.data.zero_(), packed.unpack().zero_()
    assert P.matmul(torch.ones(64), packed).eq(64).all()
    assert "snapshot" in repr(packed) and packed.to(torch.float64).dtype == torch.float64


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w = torch.nn.Parameter(random((64, 70)))
        self.packed = P.prepack(self.w)

    def forward(self, x):
        return P.matmul(x, self.packed)

    def assert_current(self):
        x = random((3, 64), self.w.dtype)
        assert_close(self(x), x @ self.w)


def fused_step(layer):
    """A fused optimizer changes the parameter without raising its version counter."""
    layer.requires_grad_()
    layer(random((3, 64))).sum().backward()
    torch.optim.Adam(layer.parameters(), lr=1, fused=True).step()


CHANGES = {
    "state dict": lambda layer: layer.load_state_dict({"w": random((64, 70))}),
    "fused step": fused_step,
    "new storage": lambda layer: setattr(layer.w, "data", random((64, 70))),
    "moving average": lambda layer: layer.w.data.lerp_(random((64, 70)), 0.001),
    "one entry": lambda layer: layer.w.data[3, 40].add_(1),
    "through NumPy": lambda layer: layer.w.detach().numpy()[5, 9:11].fill(0),
    "dtype": lambda layer: layer.float(),
}


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_it_follows_a_parameter_and_its_deep_copy(change, frozen):
    original = Layer().requires_grad_(not frozen)
    for layer in (original, copy.deepcopy(original)):
        for _ in range(2):
            layer.assert_current()
            CHANGES[change](layer.double())
            layer.requires_grad_(not frozen).assert_current()
    original.assert_current()


def test_a_parameter_is_used_live_and_only_its_snapshot_is_packed(fresh_compiler):
    layer, x = Layer(), random((3, 64))
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True)
    for f in (layer, compiled):
        assert_close(*(torch.autograd.grad(y.sum(), layer.w) for y in (f(x), x @ layer.w)))
    assert "matmul_v2" in P.explain(layer, x)
    assert "matmul_v2" in P.explain(layer.requires_grad_(False), x)
    assert "contract" in P.explain(P.matmul, x, P.prepack(layer.w.detach()))
    layer.w.mul_(2)
    assert_close(compiled(x), x @ layer.w)


def test_a_saved_one_is_a_snapshot_and_trains_after_loading_for_inference():
    layer, file = Layer(), io.BytesIO()
    torch.save({"w": layer.w, "packed": layer.packed}, file)
    file.seek(0)
    with torch.inference_mode():
        stored = torch.load(file)
        stored["w"].zero_()
        copied = copy.deepcopy(stored["packed"])
    for packed, rows in itertools.product((stored["packed"], copied), (1, 3)):
        x = random((rows, 64), requires_grad=True)
        (slope,) = torch.autograd.grad(P.matmul(x, packed).sum(), x)
        assert_close(slope, layer.w.sum(1).expand_as(x))


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"format": 1}, "its weight is missing"),
        ({"format": 1, "weight": [1.0]}, "its weight must be a tensor, not list"),
        ({"format": 1, "weight": torch.ones(())}, "at least one axis"),
        ({"weight": torch.ones(2)}, "no format number"),
        ([1], "no format number"),
    ],
)
def test_a_damaged_checkpoint_is_refused_on_loading(state, cause, monkeypatch):
    monkeypatch.setattr(P.Prepacked, "__getstate__", lambda _: state)
    file = io.BytesIO()
    torch.save(P.prepack(torch.ones(2)), file)
    file.seek(0)
    with pytest.raises(ValueError, match=cause):
        torch.load(file)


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
