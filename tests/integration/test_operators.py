"""Every row of `tests/operators.py`, through every transform."""

import itertools

import pytest
import torch
from torch import func
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import torch_paddle_ops as P
from torch_paddle_ops import _native

from ..helpers import LAYOUTS, as_list, rerouting_at_any_size
from ..operators import ROWS
from .programs import Model, through_onnx


@pytest.fixture(params=ROWS)
def row(request):
    return ROWS[request.param]


def dtypes(row):
    return [torch.float64, torch.complex128] if row.takes_complex else [torch.float64]


def leaves(inputs):
    return tuple(x.detach().requires_grad_() for x in inputs)


def gradients(results, inputs, create_graph=False):
    """Of a sum in which every element of the results has a weight of its own."""
    results = [result for result in results if result.requires_grad]
    if not results:
        return [torch.zeros_like(x) for x in inputs]
    weights = [result.detach().cos() for result in results]
    return torch.autograd.grad(
        results, inputs, weights, create_graph=create_graph, materialize_grads=True
    )


def step(function, inputs):
    inputs = leaves(inputs)
    results = as_list(function(*inputs))
    return results, gradients(results, inputs)


def assert_agrees(function, row, inputs):
    assert_close(step(function, inputs), step(row.reference, inputs))


def to_second_order(row, device="cpu"):
    inputs = leaves(row.inputs(device=device))
    row.ours(*(x.detach() for x in inputs))
    gradients(gradients(as_list(row.ours(*inputs)), inputs, create_graph=True), inputs)


def test_the_rows_reach_every_operator():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for row in ROWS.values():
            to_second_order(row)
    reached = {event.name for event in profile.events()}
    assert not {op.name() for op in P.decompositions()} - reached


def test_values_and_gradients(row, device):
    for dtype, batch in itertools.product(dtypes(row), (0, 1, 37)):
        assert_agrees(row.ours, row, row.inputs(batch, dtype, device))


def test_any_layout(row, device_type):
    for dtype, layout in itertools.product(dtypes(row), ("reversed", "spaced", "conjugate")):
        inputs = row.inputs(3, dtype, device_type)
        moved = [LAYOUTS[layout](x.new_empty, list(x.shape)).copy_(x) for x in inputs]
        assert_close(step(row.ours, moved), step(row.reference, inputs))


def test_without_our_kernels(row, device_type):
    with _native.without_kernels():
        for dtype in dtypes(row):
            assert_agrees(row.ours, row, row.inputs(3, dtype, device_type))


def test_two_orders_of_derivatives_in_both_modes(row):
    def ours(*inputs):
        return tuple(as_list(row.ours(*inputs)))

    for dtype in dtypes(row):
        inputs = leaves(row.inputs(dtype=dtype))
        if not any(result.is_floating_point() or result.is_complex() for result in ours(*inputs)):
            pytest.skip("a comparison has no derivative")
        gradcheck(ours, inputs, fast_mode=True, check_forward_ad=True, check_batched_grad=True)
        gradgradcheck(ours, inputs, fast_mode=True, check_fwd_over_rev=True)


class Calls(TorchDispatchMode):
    """The first call of each of our operators."""

    def __init__(self):
        super().__init__()
        self.first = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "paddle_ops":
            self.first.setdefault(op, args)
        return op(*args, **kwargs or {})


def test_meta_kernels_agree_with_the_real_ones(row, device_type):
    with Calls() as calls:
        to_second_order(row, device_type)
    assert calls.first
    for op, args in calls.first.items():
        torch.library.opcheck(op, args, test_utils=("test_schema", "test_faketensor"))


def test_vmap_over_each_input(row):
    samples = [row.inputs() for _ in range(3)]
    count = len(samples[0])
    for mapped in [*([i] for i in range(count)), range(count)]:
        calls = [[(s if i in mapped else samples[0])[i] for i in range(count)] for s in samples]
        by_input = enumerate(zip(*calls, strict=True))
        args = [torch.stack(xs, -1) if i in mapped else xs[0] for i, xs in by_input]
        dims = tuple(-1 if i in mapped else None for i in range(count))
        expected = zip(*(as_list(row.reference(*call)) for call in calls), strict=True)
        assert_close(as_list(func.vmap(row.ours, dims)(*args)), list(map(torch.stack, expected)))


def test_autocast(row, device_type):
    cast = {"lower": torch.float16, "float32": torch.float32}
    for given in (torch.float32, torch.bfloat16) if row.autocast else (torch.float32,):
        inputs = [x.to(given) for x in row.inputs(device=device_type)]
        with torch.autocast(device_type, torch.float16):
            actual = row.ours(*inputs)
        expected = row.ours(*(x.to(cast.get(row.autocast, given)) for x in inputs))
        assert_close(actual, expected, rtol=0, atol=0)


def test_compiled_once_for_any_batch(row, fresh_compiler):
    compiled = torch.compile(Model(row.ours), backend="aot_eager", fullgraph=True, dynamic=True)
    for batch in (5, 7):
        assert_agrees(compiled, row, row.inputs(batch))
    assert fresh_compiler["stats"]["unique_graphs"] == 1


def test_all_rows_under_inductor(device_type, fresh_compiler):
    def every_row(inputs):
        return [row.ours(*args) for row, args in zip(ROWS.values(), inputs, strict=True)]

    inputs = [row.inputs(device=device_type) for row in ROWS.values()]
    results = torch.compile(every_row, fullgraph=True)(inputs)
    for row, args, actual in zip(ROWS.values(), inputs, results, strict=True):
        assert_close(as_list(actual), as_list(row.reference(*args)))


def any_batch(row):
    batch = torch.export.Dim("batch", min=2)
    return (tuple(None if dim is None else {dim: batch} for dim in row.batch_dims()),)


def test_exported_and_lowered(row):
    model = Model(lambda *inputs: as_list(row.ours(*inputs)))
    exported = torch.export.export(model, row.inputs(), dynamic_shapes=any_batch(row))
    lowered = exported.run_decompositions(P.decompositions())
    assert "paddle_ops" in str(exported.graph)
    assert "paddle_ops" not in str(lowered.graph)
    inputs = row.inputs(batch=5)
    assert_agrees(exported.module(), row, inputs)
    assert_close(lowered.module()(*inputs), as_list(row.reference(*inputs)))


def test_onnx(row):
    def through(inputs):
        return through_onnx(lambda *xs: as_list(row.ours(*xs)), inputs, inputs)

    inputs = row.inputs(dtype=torch.float32)
    if row.in_onnx:
        assert_close(through(inputs), as_list(row.reference(*inputs)))
    else:
        with pytest.raises(torch.onnx.OnnxExporterError, match="ONNX has no"):
            through(inputs)


def test_in_a_cuda_graph(row, cuda):
    inputs, fresh = (row.inputs(300, device=cuda) for _ in range(2))
    row.ours(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = as_list(row.ours(*inputs))
    for old, new in zip(inputs, fresh, strict=True):
        old.copy_(new)
    graph.replay()
    assert_close(replayed, as_list(row.reference(*fresh)))


@pytest.mark.parametrize("row", [name for name in ROWS if ROWS[name].rerouted], indirect=True)
def test_torchs_own_call_is_rerouted(row, device_type):
    inputs = row.inputs(300, device=device_type)
    expected = step(row.reference, inputs)
    with rerouting_at_any_size() as report:
        actual = step(row.reference, inputs)
    assert any(route.rerouted for route in report)
    assert_close(actual, expected)
