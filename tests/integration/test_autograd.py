"""The graph node that all operators share, and the classes in `P.autograd`."""

import gc
import weakref

import pytest
import torch
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P

from ..contraction.samples import SAMPLES
from ..helpers import PRECISE, kernels, name_of, random
from ..linalg.samples import SMALL
from ..map import samples as elementwise

# For each class: the tensors and the other arguments of its sample calls.
CALLS = {
    "MatmulV2": lambda dtype, device: [
        (s.operands(dtype, device, True), s.flags) for s in SAMPLES[:18]
    ],
    "Slogdet": lambda dtype, device: [([s.operand(dtype, device, True)], ()) for s in SMALL[4:]],
    "Dot": lambda dtype, device: [
        ([random(s, dtype, device, True) for _ in "xy"], ()) for s in [(3,), (2, 3)]
    ],
    "Elementwise": lambda dtype, device: [
        (s.operands(name, dtype, device, True), (name, s.axis))
        for name in elementwise.OP_NAMES
        if elementwise.takes(name, dtype)
        for s in elementwise.SMALL[2:7]
    ],
}


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
@pytest.mark.parametrize("name", P.autograd.__all__)
def test_every_class_passes_both_gradient_checks(name, dtype, device_type):
    function = getattr(P.autograd, name)
    for tensors, others in CALLS[name](dtype, device_type):

        def call(*inputs, others=others):
            return function.apply(*inputs, *others)

        gradcheck(call, tensors, check_batched_grad=True, fast_mode=True)
        gradgradcheck(call, tensors, fast_mode=True)


@pytest.mark.parametrize("name", P.autograd.__all__)
def test_forward_mode_through_a_class_raises(name):
    tensors, others = CALLS[name](torch.float64, "cpu")[0]
    apply = getattr(P.autograd, name).apply
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(lambda *t: apply(*t, *others), tuple(tensors), tuple(tensors))


def test_a_class_works_under_vmap_and_grad_with_default_flags():
    x, y = random((5, 2, 3)), random((3, 4))

    def per_sample(matmul):
        return torch.vmap(torch.func.grad(lambda a, b: matmul(a, b).sin().sum(), 1), (0, None))(
            x, y
        )

    assert_close(per_sample(P.autograd.MatmulV2.apply), per_sample(torch.matmul))


def test_only_what_is_wanted_is_saved_and_computed():
    x, y = random((2, 3), requires_grad=True), random((3, 4), requires_grad=True)
    out = P.matmul(x, y)
    assert out.grad_fn.name() == "MatmulV2Backward"
    assert len(kernels(grad, out.sum(), x)) == 1
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.shape), lambda _: None):
        P.matmul(x, y.detach())
    assert saved == [y.shape]


def test_changing_a_saved_tensor_is_caught_and_others_may_change():
    x, y = random((3, 3), requires_grad=True), random((3, 3))
    assert_close(grad(P.matmul(x, y).mul_(2).sum(), x), grad((2 * x @ y).sum(), x))
    out = P.matmul(x, y)
    y.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_backward_releases_what_was_saved():
    x, y = random((3, 3), requires_grad=True), random((3, 3))
    loss, saved = P.matmul(x, y).sum(), weakref.ref(y.untyped_storage())
    del y
    loss.backward()
    gc.collect()
    assert saved() is None
    with pytest.raises(RuntimeError, match="a second time"):
        loss.backward()


def test_a_long_graph_is_freed_without_recursion():
    out = one = torch.ones(1, 1, requires_grad=True)
    for _ in range(200_000):
        out = P.matmul(out, one)
    assert out.item() == 1
    del out  # a fault here overflows the stack


def test_compiled_autograd_tells_flags_apart(fresh_compiler):
    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    for flags in [(False, False), (True, False), (False, True)]:
        x, y = random((3, 3), requires_grad=True), random((3, 3), requires_grad=True)
        loss = P.matmul(x, y, *flags).sin().sum()
        expected = grad(loss, (x, y), retain_graph=True)
        with torch._dynamo.compiled_autograd._enable(compiler):
            assert_close(grad(loss, (x, y)), expected)
