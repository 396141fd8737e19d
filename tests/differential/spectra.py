"""Eigenproblems, the SVD and what is made from them."""

import torch

import torch_paddle_ops as P

from ..helpers import COMPLEXES, FLOATS
from ..linalg.spectra.samples import OPERATORS, dtype_for, exactly, is_on_the_edge
from .draw import assert_repeats, expect
from .systems import orders


def draw_operand(draw, name):
    operator = OPERATORS[name]
    dtype = dtype_for(name, draw.choice([torch.float32, *FLOATS, *COMPLEXES]))
    # Rounding to 16 bits would bring the values of a larger matrix together.
    n = draw.size(6 if dtype.itemsize == 2 else draw.choices([6, 20, 40], [12, 6, 1])[0])
    m = n if draw.random() < 0.5 else draw.size(draw.choice([6, 6, 96]))
    batch = draw.sizes(draw.choice([0, 1, 1, 2, 3]), draw.elements() / max(1, 8 * m * n, 8 * n * n))
    without = ["constant", "overlapping", *([] if batch else ["expanded"])]
    x = draw.view([*batch, *operator.shape(m, n)], lambda size: draw.values(size, dtype), without)
    distinct = x[:1] if batch and not x.stride(0) else x
    distinct.copy_(operator.matrices(distinct.shape, dtype))
    return x


def check(draw):
    name = draw.note(draw.choice([*OPERATORS, "svd"]))
    operator, x = OPERATORS[name], draw_operand(draw, name)
    plain, n, kept = operator.results(x), min(x.shape[-2:]), ~is_on_the_edge(name, x)
    cotangents = [draw.tensor(result.shape, result.dtype) for result in plain]
    direction = [draw.tensor(x.shape, x.dtype)]
    ours = operator.results, [x], cotangents, direction, operator.is_hermitian
    wide = exactly([x]), exactly(cotangents), exactly(direction), operator.is_hermitian
    actual, expected = orders(*ours), orders(lambda x: operator.expected(torch, x), *wide)
    computed, stored = min(torch.finfo(x.dtype).eps, 2**-23), torch.finfo(x.dtype).eps
    # The values are about 1 / n apart. The reference divides by those gaps, even where we do not.
    powers = [1] * 2 * len(plain) + [1.5, 1.5, 2]
    pairs = zip([*plain, *actual], [*expected[: len(plain)], *expected], powers, strict=True)
    for index, (a, b, power) in enumerate(pairs):
        size = 1 + (b.abs().max().item() if b.numel() else 0)
        if size < torch.finfo(x.dtype).max / 4:
            allowed = (16 * (n + 1) ** (1 + power) * computed + stored * power**2) * size
            expect(f"{name}, result {index}", a[kept], b[kept], allowed)
    if draw.random() < 0.1 and "[aten]" not in P.explain(operator.results, x):
        assert_repeats(operator.results, x)
