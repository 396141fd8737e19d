"""The elementwise functions under `opcheck`, `vmap`, `torch.compile` and `torch.export`."""

import math

import pytest
import torch
from torch import tensor
from torch._dynamo.testing import AotEagerAndRecordGraphs
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import ops, random
from .samples import DIFFERENTIABLE, NUMPY, OP_NAMES, SMALL

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize("function", NUMPY)
def test_opcheck(function, device_type):
    op = getattr(ops, OP_NAMES.get(function, f"_{function}")).default
    for index, sample in enumerate(SMALL[:9]):
        operands = sample.operands(function, torch.float64, device_type, requires_grad=True)
        # Tracing is slow, so each function gets the full check on a third of the samples.
        whole = (index + [*NUMPY].index(function)) % 3 == 0
        checks = {} if whole else {"test_utils": ("test_schema", "test_faketensor")}
        torch.library.opcheck(op, (*operands, sample.axis), **checks)


@pytest.mark.parametrize("function", NUMPY)
@pytest.mark.parametrize("dims", [(0, None), (None, -1), (0, 0)])
def test_vmap(function, dims):
    for sample in SMALL[:7]:
        batch = [sample.operands(function, torch.float64, "cpu") for _ in range(4)]
        in_dims = (*dims, dims[0])[: len(batch[0])]
        stacked = [
            column[0] if dim is None else torch.stack(column, dim)
            for column, dim in zip(zip(*batch, strict=True), in_dims, strict=True)
        ]

        def call(*operands, sample=sample):
            def last(*operands):
                out = sample.call(function, *operands)
                return out[-1] if function == "divmod" else out

            if function not in DIFFERENTIABLE:
                return [last(*operands)]
            return [
                last(*operands),
                *torch.func.grad(lambda x, y: last(*operands[:-2], x, y).sin().sum(), (0, 1))(
                    *operands[-2:]
                ),
            ]

        each = [
            call(
                *(
                    t if dim is None else t.select(dim, i)
                    for t, dim in zip(stacked, in_dims, strict=True)
                )
            )
            for i in range(4)
        ]
        assert_close(
            torch.vmap(call, in_dims)(*stacked), [torch.stack(c) for c in zip(*each, strict=True)]
        )


def test_vmap_promotes_by_the_samples():
    out = torch.vmap(P.add)(
        torch.ones(4, 3, dtype=torch.float16), torch.ones(4, dtype=torch.float64)
    )
    assert out.dtype == torch.float16


def apply(function, x, y):
    operands = {"where": (y > 0, x, y), "lerp": (x, y, y)}.get(function, (x, y))
    out = getattr(P, function)(*operands, axis=0)
    return out[1] if function == "divmod" else out


def test_compiled_code_has_the_same_values_and_gradients(device_type, fresh_compiler):
    """The operands include ties, zeros, infinities and NaN."""
    values = tensor([0, 1, -1, 0.1, 2, -7, INF, NAN], device=device_type)

    def everything(pairs):
        return [apply(function, *pair) for function, pair in zip(NUMPY, pairs, strict=True)]

    def with_gradients(f):
        pairs = [
            [t.clone().requires_grad_() for t in (values.expand(8, 8), values.expand(8, 8).T)]
            for _ in NUMPY
        ]
        outs = f(pairs)
        sum(out.sum() for out in outs).backward()
        return outs, [
            [t.grad for t in pair]
            for name, pair in zip(NUMPY, pairs, strict=True)
            if name in DIFFERENTIABLE
        ]

    assert_close(
        with_gradients(torch.compile(everything, fullgraph=True)),
        with_gradients(everything),
        equal_nan=True,
    )


def test_floats_are_lowered_for_fusion_and_integer_division_is_not(fresh_compiler):
    def step(x, y):
        return P.floor_divide(P.maximum(x, y, axis=0), 2).sum() + P.multiply(x, y, axis=0).sum()

    for dtype, lowered in [(torch.float32, True), (torch.int32, False)]:
        x, y = (random(shape, dtype, requires_grad=True) for shape in [(2, 3), (2,)])
        backend = AotEagerAndRecordGraphs()
        value = torch.compile(step, backend=backend, fullgraph=True)(x, y)
        assert_close(value, step(x, y))
        if lowered:
            assert_close(grad(value, (x, y)), grad(step(x, y), (x, y)))
        assert backend.fw_graphs
        assert all(
            ("paddle_ops" in g.code) != lowered for g in backend.fw_graphs + backend.bw_graphs
        )


def test_export_keeps_the_operators():
    class Model(torch.nn.Module):
        def forward(self, x, y):
            return P.maximum(x, y, axis=0)

    for strict in (False, True):
        exported = torch.export.export(Model(), (torch.ones(2, 3), torch.ones(2)), strict=strict)
        assert "paddle_ops.elementwise_max" in str(exported.run_decompositions().graph)
