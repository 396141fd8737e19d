"""Our operators under autograd, torch.func, torch.compile, autocast and CUDA graphs."""

import itertools
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch import func
from torch.autograd import forward_ad, grad, gradcheck
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import torch_paddle_ops as P
from torch_paddle_ops import _native

from ..helpers import PRECISE, name_of, random
from .programs import inputs, torch_matmul, value_and_grads


def four_orders(f, x, w):
    value, orders = f(x, w), []
    for _ in range(4):
        orders.append(grad(value, (x, w), create_graph=True))
        value = sum(
            (g * t.detach().cos()).sum().real for g, t in zip(orders[-1], (x, w), strict=True)
        )
    return orders


def checkpointed(reentrant, f, x, w):
    x, w = (t.detach().requires_grad_() for t in (x, w))
    checkpoint(f, x, w, use_reentrant=reentrant).backward()
    return x.grad, w.grad


def without_gradients(mode, f, x, w):
    with mode():
        value = f(x, w)
    assert not value.requires_grad
    return value


USES = {
    "four orders": four_orders,
    "grad": lambda f, x, w: func.grad(f, (0, 1))(x, w),
    "jvp": lambda f, x, w: func.jvp(f, (x, w), (x.cos(), w.cos())),
    "vmap of grad": lambda f, x, w: func.vmap(func.grad(f, (0, 1)), (1, None))(x.unsqueeze(0), w),
    "nested vmap": lambda f, x, w: func.vmap(func.vmap(f, (None, 2)), (0, None))(
        torch.stack([x, 2 * x]), torch.stack([w, w.cos(), -w], dim=2)
    ),
    "functionalize": lambda f, x, w: func.functionalize(f)(x.detach(), w.detach()),
    "checkpoint": partial(checkpointed, False),
    "reentrant checkpoint": partial(checkpointed, True),
    "no_grad": partial(without_gradients, torch.no_grad),
    "inference_mode": partial(without_gradients, torch.inference_mode),
}
JACOBIANS = {
    "jacrev": lambda f: func.jacrev(f, (0, 1)),
    "jacfwd": lambda f: func.jacfwd(f, (0, 1)),
    "hessian": lambda f: func.hessian(f, (0, 1)),
    "jacrev of jacfwd": lambda f: func.jacrev(func.jacfwd(f, 1), 0),
    "jacfwd of jacfwd": lambda f: func.jacfwd(func.jacfwd(f, 0), 0),
}


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
@pytest.mark.parametrize("use", USES)
def test_behaves_like_torch(program, use, dtype, device_type):
    args = inputs(device_type, dtype=dtype)
    assert_close(USES[use](program.ours, *args), USES[use](program.torchs, *args))


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_jacobians(program, jacobian, device_type):
    args, transform = inputs(device_type), JACOBIANS[jacobian]
    assert_close(transform(program.ours)(*args), transform(program.torchs)(*args))


def test_every_mix_of_modes_to_third_order(program):
    x, w = (t.detach() for t in inputs("cpu"))
    zero = torch.zeros((), dtype=torch.float64)

    def forward(f):
        return lambda t: func.jvp(f, (t,), (torch.ones_like(t),))[1]

    def along_a_line(f, modes):
        def derivative(t):
            return f(x + t * x.cos(), w + t * w.sin())

        for mode in modes:
            derivative = mode(derivative)
        return derivative(zero)

    expected = along_a_line(program.torchs, [func.grad] * 3)
    for modes in itertools.product((forward, func.grad), repeat=3):
        assert_close(along_a_line(program.ours, modes), expected)


def test_reverse_over_dual_tensors(program):
    def tangent(x, w, dx):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(program.ours(forward_ad.make_dual(x, dx), w)).tangent

    gradcheck(tangent, (*inputs("cpu"), random((2, 3, 3), requires_grad=True)))


def test_compile_with_dynamic_shapes(program, device_type, fresh_compiler):
    compiled = torch.compile(program.ours, fullgraph=True, dynamic=True)
    for sizes in [(2, 3, 4), (5, 6, 7), (3, 4, 2)]:
        args = inputs(device_type, *sizes)
        assert_close(value_and_grads(compiled, *args), value_and_grads(program.torchs, *args))
    assert fresh_compiler["stats"]["unique_graphs"] == 1


def test_compile_of_transforms(program, fresh_compiler):
    args = [t.detach() for t in inputs("cpu")]
    compiled = torch.compile(func.hessian(program.ours), backend="aot_eager", fullgraph=True)
    assert_close(compiled(*args), func.hessian(program.torchs)(*args))


def test_compiled_autograd(program, fresh_compiler):
    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    for sizes in [(2, 3, 4), (2, 3, 4), (5, 6, 7)]:
        args = inputs("cpu", *sizes)
        value = program.ours(*args)
        with torch._dynamo.compiled_autograd._enable(compiler):
            value.backward()
        assert_close([t.grad for t in args], grad(program.torchs(*args), args))
    assert 1 <= fresh_compiler["compiled_autograd"]["captures"] <= 2


def test_compile_with_cuda_graphs(program, cuda, fresh_compiler):
    compiled = torch.compile(program.ours, fullgraph=True, dynamic=True, mode="reduce-overhead")
    for batch in (300, 300, 300, 500, 500, 300):
        args = inputs(cuda, batch)
        torch.compiler.cudagraph_mark_step_begin()
        assert_close(value_and_grads(compiled, *args), value_and_grads(program.torchs, *args))
    assert fresh_compiler["stats"]["unique_graphs"] == 1
    assert not fresh_compiler["inductor"]["cudagraph_skips"]


def test_cuda_graph_on_a_side_stream(program, cuda):
    args = inputs(cuda, batch=300)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        value_and_grads(program.ours, *args)
    with torch.cuda.graph(graph, stream=stream):
        replayed = value_and_grads(program.ours, *args)
    fresh = inputs(cuda, batch=300)
    with torch.no_grad():
        for old, new in zip(args, fresh, strict=True):
            old.copy_(new)
    graph.replay()
    assert_close(replayed, value_and_grads(program.torchs, *fresh))


def test_lazy_views_keep_their_meaning_under_a_dispatch_mode(program, device_type):
    args = [
        t.detach().conj()._neg_view().requires_grad_()
        for t in inputs(device_type, dtype=torch.complex128)
    ]
    expected = value_and_grads(program.torchs, *args)
    for kernels in (nullcontext(), _native.without_kernels()):
        with kernels, FlopCounterMode(display=False):
            actual = value_and_grads(program.ours, *args)
        assert_close(actual, expected)


def test_without_kernels_aten_gives_the_same(program, device_type):
    args = inputs(device_type)
    with _native.without_kernels():
        assert "[aten]" in P.explain(program.ours, *args)
        actual = value_and_grads(program.ours, *args)
    assert_close(actual, value_and_grads(program.torchs, *args))


@pytest.mark.parametrize("dims", [(0, None), (None, 0), (0, 0), (-1, 1)])
def test_vmap_of_matmul_at_every_rank(dims):
    shapes = [(3,), (3, 3), (2, 3, 3), (4, 1, 3, 3)]
    for x_shape, y_shape, *flags in itertools.product(shapes, shapes, (False, True), (False, True)):
        args = [
            random(shape) if dim is None else random((5, *shape)).movedim(0, dim)
            for shape, dim in zip((x_shape, y_shape), dims, strict=True)
        ]
        ours, torchs = (func.vmap(f, (*dims, None, None)) for f in (P.matmul, torch_matmul))
        assert_close(ours(*args, *flags), torchs(*args, *flags))


@pytest.mark.parametrize("matmul", [P.matmul, P.autograd.MatmulV2.apply], ids=["function", "class"])
@pytest.mark.parametrize("low", [torch.bfloat16, torch.float16], ids=name_of)
def test_matmul_under_autocast(matmul, low, device_type):
    x, w = inputs(device_type, dtype=torch.float32)
    with torch.autocast(device_type, low):
        actual, expected = matmul(x, w), x @ w
        assert matmul(x.to(low), w).dtype == low
        assert matmul(x.double(), w.double()).dtype == torch.float64
        assert matmul(x.int(), w.int()).dtype == torch.int32
    assert_close(actual, expected, rtol=2e-2, atol=2e-2)
    assert_close(grad(actual.sum(), (x, w)), grad(expected.sum(), (x, w)), rtol=2e-2, atol=2e-2)


AUTOCAST = {
    "matmul": P.matmul,
    "alpha": partial(P.matmul, alpha=0.5),
    "legacy": P.legacy.matmul,
    "vecdot": P.vecdot,
    "dot": P.dot,
    "inv": lambda x, y: P.linalg.inv(y),
    "det": lambda x, y: P.linalg.det(y),
    "slogdet": lambda x, y: P.slogdet(y),
}


@pytest.mark.parametrize("name", AUTOCAST)
def test_vmap_under_autocast_keeps_the_dtypes(name, device_type):
    f, x = AUTOCAST[name], inputs(device_type, dtype=torch.float32)[0]
    with torch.autocast(device_type, torch.bfloat16):
        for y in (x, x.bfloat16()):
            expected = torch.stack(list(map(f, x, y)))
            assert_close(func.vmap(f)(x, y), expected)
            assert_close(func.vmap(func.vmap(f))(x[None], y[None])[0], expected)


def test_autocast_casts_a_weight_once(device_type):
    weight, saved = torch.nn.Parameter(torch.eye(64, device=device_type)), []
    x = torch.ones(1, 64, dtype=torch.bfloat16, device=device_type, requires_grad=True)
    with torch.autocast(device_type, torch.bfloat16):
        with torch.no_grad():  # which must not leave a cast without a graph in the cache
            P.matmul(x, weight)
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
            total = sum(P.matmul(x, weight).sum() for _ in range(10))
    assert len({t.data_ptr() for t in saved if t.shape == weight.shape}) == 1
    assert grad(total, weight)[0].eq(10).all()


def test_training_with_inductors_cpp_wrapper(fresh_compiler):
    def step(x, w):
        return P.matmul(x, w).sin().sum() + P.linalg.inv(x).sum()

    args = inputs("cpu")
    compiled = torch.compile(step, fullgraph=True, options={"cpp_wrapper": True})
    assert_close(value_and_grads(compiled, *args), value_and_grads(step, *args))


def test_autocast_under_compile(fresh_compiler):
    x, w = inputs("cpu", dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        compiled = torch.compile(P.matmul, backend="aot_eager", fullgraph=True)
        assert_close(compiled(x, w), P.matmul(x, w))


def test_flops_are_counted_as_torchs_are():
    x, y = random((5, 1, 3, 4), requires_grad=True), random((6, 7, 4), requires_grad=True)

    def flops(step):
        with FlopCounterMode(display=False) as counter:
            step()
        return counter.get_total_flops()

    theirs = flops(lambda: (x @ y.mT).sum().backward())
    assert flops(lambda: P.matmul(x, y, transpose_y=True).sum().backward()) == theirs == 15120
    assert flops(lambda: P.dot(y[0], y[1])) == 2 * 7 * 4
    assert flops(lambda: P.vecdot(x[:, :, :1], y)) == 2 * 5 * 6 * 7 * 4
    assert flops(lambda: P.matmul(x[..., :0], y[0, 0, :0], alpha=2)) == 0


def test_the_profiler_names_our_operators():
    x, w = inputs("cpu")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        (P.add(P.matmul(x, w), 1).sum() + P.slogdet(x).sum() + P.dot(w, w).sum()).backward()
    names = {event.name.removeprefix("paddle_ops::") for event in profile.events()}
    assert {"matmul_v2", "elementwise_add", "slogdet", "dot", "MatmulV2Backward"} <= names
