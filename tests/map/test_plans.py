"""How a map is cut into tiles and tasks, and that it is right on both sides of each threshold."""

import re

import pytest
import torch
from expecttest import assert_expected_inline

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds

from .samples import Sample


def test_plans():
    def plans(table, x, y):
        operands = [torch.empty(shape, requires_grad=True) for shape in (x, y)]
        with _thresholds.limits("cpu", **_native.module.limits(table)):
            text = P.explain(lambda: P.multiply(*operands).sum().backward())
        return re.sub(r".*?\] ", f"{table} {x} * {y}: ", text)

    shapes = [
        ((100000, 3), (3,)),
        ((8, 16, 3136), (8, 16, 1)),
        ((64, 256, 49), (256, 1)),
        ((500, 1, 3), (500, 3)),
    ]
    assert_expected_inline(
        "\n".join(plans(table, *pair) for table in ("cpu", "cuda") for pair in shapes),
        """\
cpu (100000, 3) * (3,): map float32 tile=672x3 steps=4 tasks=38
cpu (100000, 3) * (3,): map+sum float32 tile=672x3 steps=30 tasks=5 parts=5 gradient
cpu (8, 16, 3136) * (8, 16, 1): map float32 tile=1568 steps=4 tasks=64
cpu (8, 16, 3136) * (8, 16, 1): map+sum float32 tile=1568 steps=2 tasks=128 gradient
cpu (64, 256, 49) * (256, 1): map float32 tile=40x49 steps=7 tasks=70
cpu (64, 256, 49) * (256, 1): map+sum float32 tile=40x49 steps=32 tasks=14 parts=2 gradient
cpu (500, 1, 3) * (500, 3): map float32 tile=500x3 steps=7 tasks=72
cpu (500, 1, 3) * (500, 3): map+sum float32 tile=500x3 steps=1 tasks=500 gradient
cpu (500, 1, 3) * (500, 3): map+sum float32 tile=500x3 steps=32 tasks=16 parts=16 gradient
cuda (100000, 3) * (3,): map float32 tile=160x3 steps=4 tasks=157
cuda (100000, 3) * (3,): map+sum float32 tile=160x3 steps=32 tasks=20 parts=20 gradient
cuda (8, 16, 3136) * (8, 16, 1): map float32 tile=256 steps=4 tasks=512
cuda (8, 16, 3136) * (8, 16, 1): map+sum float32 tile=128 steps=25 tasks=128 gradient
cuda (64, 256, 49) * (256, 1): map float32 tile=8x49 steps=4 tasks=512
cuda (64, 256, 49) * (256, 1): map+sum float32 tile=8x49 steps=32 tasks=64 parts=2 gradient
cuda (500, 1, 3) * (500, 3): map float32 tile=40x3 steps=4 tasks=2000
cuda (500, 1, 3) * (500, 3): map+sum float32 tile=40x3 steps=13 tasks=500 gradient
cuda (500, 1, 3) * (500, 3): map+sum float32 tile=128x3 steps=32 tasks=64 parts=16 gradient""",
    )


@pytest.mark.parametrize(
    ("limit", "value", "shapes"),
    [
        ("map_largest_tile", 64, [(1000, 64), (1000, 65)]),
        ("map_smallest_tile", 256, [(5, 256), (5, 257)]),
        ("map_place_bytes", 40, [(5, 1000), (6, 1000)]),
        ("map_fewest_terms", 5, [(5, 1000), (6, 1000)]),
        ("map_most_terms", 40, [(40, 1000), (41, 1000)]),
        ("map_tasks", 2, [(9, 1000), (10, 1000)]),
        ("map_interleaves", 1, [(7, 1001), (80, 1001)]),
        ("uncached_bytes", 40_000, [(99, 101), (100, 101)]),
        ("map_cached_bytes", 40_000, [(99, 101), (100, 101)]),
    ],
)
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_both_sides_of_a_threshold(as_on_a_gpu, limit, value, shapes, device):
    moved = _native.module.limits("cuda") if as_on_a_gpu else {}
    moved |= {"map_tasks": 1, "map_largest_tile": 512, "map_smallest_tile": 512}
    moved |= {"map_cached_bytes": 0, limit: value}
    if limit == "map_fewest_terms":
        moved["map_tasks"] = 1000
    with _thresholds.limits(device, **moved):
        for rows, columns in shapes:
            for other in [(columns,), (rows, 1)]:
                sample = Sample((rows, columns), other)
                operands = sample.operands("multiply", torch.float32, device)
                sample.check_values("multiply", operands)
                sample.check_sums("multiply", operands)
