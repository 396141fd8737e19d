"""torch.export, lowering to ATen, and ONNX."""

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import PRECISE, name_of, ops, random, run_python
from .programs import (
    PROGRAMS,
    Model,
    every_operator,
    inputs,
    linear_algebra,
    through_onnx,
    value_and_grads,
)

BATCH = (({0: torch.export.Dim("batch", min=2)}, None),)


def export(function, dtype=torch.float64):
    args = tuple(t.detach() for t in inputs("cpu", dtype=dtype))
    return torch.export.export(Model(function), args, dynamic_shapes=BATCH)


def test_export_keeps_our_operators_and_their_gradients(program):
    exported = export(program.ours)
    assert "paddle_ops" in str(exported.run_decompositions().graph)
    args = inputs("cpu", batch=5)
    assert_close(value_and_grads(exported.module(), *args), value_and_grads(program.torchs, *args))


def test_linear_algebra_is_exported_for_any_batch_size():
    args = [t.detach() for t in inputs("cpu", batch=3)]  # as many matrices as each has rows
    assert_close(export(linear_algebra).module()(*args), linear_algebra(*args))


@pytest.mark.parametrize("lowered", [False, True], ids=["with us", "without us"])
def test_a_saved_program_runs_in_a_new_process(lowered, tmp_path):
    exported, args = export(every_operator), [t.detach() for t in inputs("cpu", batch=5)]
    if lowered:
        exported = exported.run_decompositions(P.decompositions())
    torch.export.save(exported, tmp_path / "program.pt2")
    torch.save((args, every_operator(*args)), tmp_path / "data.pt")
    script = f"""
import sys, torch
{"sys.modules['torch_paddle_ops'] = None" if lowered else "import torch_paddle_ops"}
args, expected = torch.load(sys.argv[1] + "/data.pt")
program = torch.export.load(sys.argv[1] + "/program.pt2")
torch.testing.assert_close(program.module()(*args), expected)
"""
    run = run_python("-c", script, tmp_path)
    assert run.returncode == 0, run.stderr


def test_every_operator_has_a_decomposition():
    names = {name for name in torch._C._dispatch_get_all_op_names() if "paddle_ops::" in name}
    assert {op.name() for op in P.decompositions()} == names


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_lowering_joins_torchs_own_table_and_keeps_values_and_gradients(dtype):
    table = torch.export.default_decompositions()
    table.update(P.decompositions())
    lowered = export(every_operator, dtype).run_decompositions(table)
    assert "paddle_ops" not in str(lowered.graph)
    args = inputs("cpu", batch=5, dtype=dtype)
    assert_close(lowered.module()(*args), every_operator(*args))
    for i, program in enumerate(PROGRAMS.values()):
        actual = value_and_grads(lambda x, w, i=i: lowered.module()(x, w)[i], *args)
        assert_close(actual, value_and_grads(program.torchs, *args))


def test_onnx_gives_the_same_results():
    def model(x, w):
        whole, column = (9 * x).long(), w[:, 0]
        binary = [P.add, P.subtract, P.multiply, P.divide, P.maximum, P.minimum, P.fmax, P.fmin]
        binary += [P.remainder, P.floor_divide, P.heaviside, P.less_than, P.not_equal]
        return [
            PROGRAMS["matmul"].ours(x, w),
            PROGRAMS["broadcast"].ours(x, w),
            P.matmul(x, x, True, alpha=0.5),
            P.legacy.elementwise_add(x, column, 1, "relu"),
            P.dot(x[:, 0], x[:, 1]),
            P.vecdot(x, column, axis=1),
            P.slogdet(x),
            P.linalg.det(x),
            *P.divmod(whole, -4),
            P.legacy.elementwise_div(whole, -4),
            *(function(x, column, axis=1) for function in binary),
        ]

    example, args = (
        tuple(t.detach() for t in inputs("cpu", batch, dtype=torch.float32)) for batch in (2, 5)
    )
    assert_close(through_onnx(model, example, args, BATCH), model(*args))


def test_onnx_slogdet_pivots_and_does_not_overflow():
    x = random((6, 6, 6), torch.float32)
    x[0], x[1], x[2], x[3, 2] = 1e37 * x[0], 1e-30 * x[1], torch.eye(6).roll(1, 0), 0
    args = x, torch.ones(1)
    (actual,) = through_onnx(lambda x, w: P.slogdet(x), args, args)
    assert_close(
        actual, torch.stack(torch.linalg.slogdet(x.double())).float(), rtol=1e-5, atol=1e-5
    )


@pytest.mark.parametrize(
    ("function", "n", "message"),
    [(P.slogdet, 40, "fixed size from 1 to 32"), (P.linalg.inv, 3, "ONNX has no matrix inverse")],
)
def test_onnx_refuses_what_it_cannot_express(function, n, message):
    args = torch.eye(n), torch.ones(1)
    with pytest.raises(torch.onnx.OnnxExporterError, match=message):
        through_onnx(lambda x, w: function(x), args, args)


def lowered(function, *args):
    program = torch.export.export(Model(function), args)
    return program.run_decompositions(P.decompositions()).module()


def by_both_routes(function, *args):
    return lowered(function, *args)(*args), through_onnx(function, args, args)


@pytest.mark.parametrize(
    ("dtype", "large"), [(torch.float32, 1e30), (torch.float64, 1e300)], ids=name_of
)
def test_lowered_determinants_at_the_ends_of_the_range(dtype, large):
    x = torch.tensor([[large, 1 / large], [large, 2 / large]], dtype=dtype)
    huge = torch.finfo(dtype).max * torch.tensor([[1, 1], [-1, 1]], dtype=dtype)
    args = torch.stack([x, x.T, huge, 0 * x, 3 * torch.eye(2)]), torch.ones(1)
    close = {"rtol": 4 * torch.finfo(dtype).eps, "atol": 4 * torch.finfo(dtype).eps}
    for results in by_both_routes(lambda x, w: [P.slogdet(x)], *args):
        assert_close(results, [P.slogdet(args[0])], **close)
    for function in (P.linalg.det, P.linalg.inv):
        actual = lowered(lambda x, w, f=function: f(x), *args)(*args)
        assert_close(actual, function(args[0]), rtol=1e-5, atol=0, equal_nan=True)


def test_lowered_determinants_pivot_as_ours_do():
    x = random((64, 12, 12), torch.float32).triu(1) * 10 + torch.eye(12)
    assert lowered(lambda x, w: P.linalg.det(x), x, x)(x, x).eq(1).all()


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_the_lowered_operators_of_derivatives(dtype):
    def model(x, w):
        regular = torch.tensor([True, False, False])
        return ops._cofactor_change(x, w), ops._inverse_product(x / x.abs(), w, regular, -1.0)

    x, v = random((3, 5, 5), dtype), random((3, 5, 5), dtype)
    x[1:, 0], v[1] = 0, 0
    assert_close(lowered(model, x, v)(x, v), model(x, v), equal_nan=True)


def test_lowered_products_do_not_overflow_or_round_on_the_way():
    def model(x, w):
        wide, whole = w.double(), w.long() + 2**27
        return [
            P.matmul(x, x, alpha=0.125),
            P.vecdot(w[:1] * 1e-10, w * 1e38),
            P.matmul(wide, wide, alpha=0.1),
            P.multiply(wide, 0.1),
            P.dot(whole, whole),
            P.vecdot(whole[:1], whole * whole),
        ]

    args = torch.full((2, 2), 200, dtype=torch.float16), torch.tensor([1.0, 2, 2])
    assert model(*args)[0].eq(10000).all()
    for results in by_both_routes(model, *args):
        assert_close(results, model(*args), rtol=0, atol=0)


@pytest.mark.parametrize("function", [P.floor_divide, P.remainder, P.legacy.elementwise_div])
def test_lowered_integer_division_by_zero_is_an_error(function):
    def model(x, w):
        return function(x, w)

    x, zero = torch.tensor([7, 8]), torch.tensor([2, 0])
    with pytest.raises(RuntimeError, match="integer division by zero"):
        lowered(model, x, x + 1)(x, zero)
    with pytest.raises(Exception, match="Integer division by zero"):
        through_onnx(model, (x, x + 1), (x, zero))
