"""Rerouting under torch.compile, whether by `accelerate` or by `backend="paddle_ops"`."""

import re
from functools import partial
from importlib.metadata import entry_points

import pytest
import torch
from torch import func
from torch._inductor import config as inductor_config
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import torch_paddle_ops as P

from ..helpers import declined, kernels, random, rerouted, run_python
from .programs import Model, through_onnx
from .rerouted_calls import CALLS, matrices

pytestmark = pytest.mark.usefixtures("fresh_compiler")
compile_with_us = partial(torch.compile, backend="paddle_ops", fullgraph=True)


def every_call(x):
    return [call(x) for _, call in CALLS.values()]


def with_gradient(function, x):
    results = function(x)
    return results, torch.autograd.grad(sum(r.sin().sum() for r in results), x)


def operators_in(run):
    return {line.split()[0] for line in P.explain(run).splitlines()}


def test_every_operator_gets_our_kernels_with_the_switch_off(device_type):
    x = matrices(4000, device=device_type).requires_grad_()
    compiled = compile_with_us(every_call)
    actual, expected = with_gradient(compiled, x), with_gradient(every_call, x)
    assert_close(actual, expected)
    assert [t.stride() for t in actual[0]] == [t.stride() for t in expected[0]]
    forward = "\n".join(operators_in(lambda: compiled(x)))
    assert all(re.search(f"^({name})", forward, re.MULTILINE) for name, _ in CALLS.values())
    total = sum(r.sum() for r in compiled(x))
    with torch.profiler.profile() as profile:
        assert operators_in(total.backward) >= {"contract", "bmm", "solve_triangular"}
    parents = {e.cpu_parent.name for e in profile.events() if e.name == "aten::bmm"}
    assert parents == {"paddle_ops_rerouted::bmm"}


class Squared(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x @ x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad @ x.mT + x.mT @ grad


def spellings(x):
    y = x[:, None]
    y @= x[:2]
    return [
        y,
        x.matmul(x.mT),
        torch.linalg.matmul(x[0], x),
        x.bmm(x.cos()),
        torch.einsum("bij,bjk->kbi", [x, x]),
        x.det(),
        x.slogdet().logabsdet,
        torch.ops.aten.logdet.default(x),
        Squared.apply(x),
        checkpoint(lambda x: (x @ x.sin()).det(), x, use_reentrant=False),
    ]


def test_spellings_and_inner_graphs_with_a_dynamic_batch(device_type, fresh_compiler):
    compiled = torch.compile(spellings, fullgraph=True, dynamic=True)
    for batch in (5, 3000, 70):
        x = matrices(batch, device=device_type).requires_grad_()
        with P.accelerate() as report:
            actual = with_gradient(compiled, x)
        assert_close(actual, with_gradient(spellings, x))
        assert rerouted(report) == {"matmul", "bmm", "einsum", "det", "slogdet"}
        assert all(route.rerouted and -1 in route.shapes[0] for route in report)
    assert fresh_compiler["stats"]["unique_graphs"] == 1


def test_torch_func_inside_a_compiled_function(device_type):
    """Torch's own result is wrong here."""
    x = matrices(50, device=device_type)
    hessians = compile_with_us(func.vmap(func.hessian(torch.logdet)))(x)
    assert_close(hessians, -torch.einsum("bjk,bli->bijkl", x.inverse(), x.inverse()))


@pytest.mark.skipif(torch.__version__ < "2.13", reason="torch itself cannot trace this")
def test_a_broadcast_under_vmap_with_dynamic_sizes(device_type):
    mapped, x = func.vmap(lambda a: a[:, None] @ a[:2]), matrices(2, 300, device=device_type)
    with P.accelerate():
        actual = torch.compile(mapped, dynamic=True, fullgraph=True)(x)
    assert_close(actual, mapped(x))


def test_sizes_that_depend_on_data(device_type):
    def program(x, mask):
        some = x[mask]
        return torch.einsum("bij,ckj->cbik", some, x[:2]).flatten(), (some @ some).det()

    x = matrices(300, device=device_type)
    mask = x[:, 0, 1] > 0
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_close(compile_with_us(program, dynamic=True)(x, mask), program(x, mask))


def test_the_back_end_is_found_without_an_import():
    if not entry_points(group="torch_dynamo_backends", name="paddle_ops"):
        pytest.skip("the package is not installed")
    script = "import torch; print(torch.compile(lambda: 3, backend='paddle_ops')())"
    assert run_python("-c", script).stdout == "3\n"


def outcome(function, x):
    try:
        return function(x).isfinite().all().item()
    except torch.linalg.LinAlgError as error:
        return str(error)


def test_errors_and_infinities_are_as_without_us(device_type):
    """Older versions of Inductor drop torch's check of a failed matrix."""
    x = matrices(100, device=device_type)
    x[7], x[8] = 0, torch.tensor([torch.inf, 2, -2]).diag()
    singular = x[:8].repeat(9, 1, 1)
    for function in (torch.linalg.inv, lambda x: torch.linalg.cholesky(x).sum()):
        assert outcome(compile_with_us(function), singular) == outcome(
            torch.compile(function), singular
        )
    determinant, logarithm = compile_with_us(lambda x: (x.det(), x.logdet()))(x)
    assert determinant[7:9].tolist() == [0, -torch.inf]
    assert logarithm[7] == -torch.inf and logarithm[8].isnan()


def moved(poses, points):
    return poses @ points


def poses_and_points(device="cpu"):
    return random((4, 1, 3, 3), torch.float32, device), random(
        (4, 900, 3, 3), torch.float32, device
    )


def test_a_function_keeps_the_graph_that_it_was_compiled_with():
    args = poses_and_points()
    before, inside, after = (torch.compile(moved) for _ in range(3))
    before(*args)
    with P.accelerate():
        assert "matmul_v2" in operators_in(lambda: inside(*args))
        assert "matmul_v2" not in operators_in(lambda: before(*args))
    assert kernels(inside, *args) and not kernels(before, *args) and not kernels(after, *args)


def test_a_block_inside_the_compiled_function():
    args = poses_and_points()
    assert kernels(torch.compile(P.accelerate(moved), fullgraph=True), *args)

    @torch.compile
    @P.accelerate
    def broken(poses, points):
        torch._dynamo.graph_break()
        return poses @ points

    assert kernels(broken, *args) and not kernels(moved, *args)


def test_autocast_and_cuda_graphs(device_type):
    def step(poses, points):
        with torch.autocast(device_type, torch.bfloat16):
            product = poses @ points
        square = points @ points.mT + torch.eye(3, device=device_type)
        return product, square.det(), torch.linalg.cholesky_ex(square).L

    compiled = compile_with_us(step, mode="reduce-overhead")
    for _ in range(4):
        args = poses_and_points(device_type)
        with P.accelerate() as report:
            actual = compiled(*args)
        assert_close(actual, step(*args), rtol=2e-2, atol=2e-2)
        assert rerouted(report) >= {"matmul", "det"}


def test_what_inductor_does_better_stays_with_it(fresh_compiler):
    def layer(q, k, v, weight):
        attention = (q @ k.transpose(-2, -1)).div(8).softmax(-1) @ v
        return attention @ weight, q[..., None] @ k[..., None, :]

    args = *random((3, 2, 2, 64, 32), torch.float32), random((32, 48), torch.float32)
    with inductor_config.patch(force_disable_caches=True), P.accelerate() as report:
        actual = torch.compile(layer)(*args)
    assert_close(actual, layer(*args))
    assert fresh_compiler["inductor"]["fuse_attention"] == 1 and not rerouted(report)
    assert declined(report, "Inductor fuses") == declined(report, "this large") == {"matmul"}
    assert "1 x compiled matmul float32 [2, 2, 64, 32] [32, 48]: declined" in str(report)


def test_products_with_vectors_become_loops(device_type):
    def products(x, v):
        with torch.autocast(device_type, torch.bfloat16):
            rounded = x @ v[..., None]
        return x @ v[0], v[0] @ x, v[:, None] @ x, v[..., None] @ v[:, None], rounded

    args = (
        random((70_000, 3, 3), torch.float32, device_type),
        random((70_000, 3), torch.float32, device_type),
    )
    with P.accelerate() as report:
        actual = torch.compile(products)(*args)
    expected = products(*args)
    assert_close(actual[:-1], expected[:-1])
    assert_close(actual[-1], expected[-1], rtol=2e-2, atol=0.1)
    assert [t.stride() for t in actual] == [t.stride() for t in expected]
    assert sum(route.calls for route in report if "Inductor fuses" in route.reason) == 5


class Watcher(CustomGraphPass):
    def __init__(self):
        self.graphs = 0

    def __call__(self, graph):
        self.graphs += 1

    def uuid(self):
        return None  # so no cache can skip it


def test_other_passes_still_run():
    names = "pre_grad_custom_pass", "post_grad_custom_pre_pass", "post_grad_custom_post_pass"
    watchers = {name: Watcher() for name in names}
    poses, points = poses_and_points()
    with inductor_config.patch(watchers), P.accelerate() as report:
        torch.compile(moved)(poses.requires_grad_(), points).sum().backward()
    assert [watcher.graphs for watcher in watchers.values()] == [1, 2, 2]
    assert rerouted(report) == {"matmul"}


CACHED = """
import sys, torch, torch_paddle_ops as P
x = torch.eye(3).repeat(500, 1, 1).requires_grad_()
for backend in sys.argv[1:]:
    for f in (lambda x: x[:, None] @ x[:2], lambda x: torch.cholesky_solve(x, x)):
        torch.compiler.reset()
        step = lambda: torch.compile(f, backend=backend)(x).sum().backward()
        print(P.explain(step) != "no kernel ran", end=" ")
print(torch._dynamo.utils.counters["aot_autograd"]["autograd_cache_hit"])
"""


def test_the_disk_caches_keep_the_two_kinds_of_graph_apart():
    """The second run finds all four graphs of the first."""
    first = run_python("-c", CACHED, "paddle_ops", "inductor")
    assert first.stdout.startswith("True True False False"), first.stderr
    second = run_python("-c", CACHED, "inductor", "paddle_ops")
    assert second.stdout == "False False True True 4\n", second.stderr


def test_exports_have_only_torchs_operators():
    x = matrices(300, dtype=torch.float32)

    def plain(x):
        return [x[:, None] @ x[:2], torch.einsum("bij,bkj->bik", x, x), torch.linalg.det(x)]

    with P.accelerate():
        for strict in (False, True):
            program = torch.export.export(Model(P.accelerate(every_call)), (x,), strict=strict)
            assert "paddle_ops" not in f"{program.graph}{program.run_decompositions().graph}"
        assert_close(through_onnx(plain, (x,), (x,)), plain(x))
