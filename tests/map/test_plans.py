"""Which kernel a map gets, how it is cut into tiles, and both sides of each threshold."""

import re

import pytest
import torch
from expecttest import assert_expected_inline

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds
from torch_paddle_ops._build import libraries

from ..helpers import kernels
from ..thresholds import declared_thresholds
from .samples import Sample


@pytest.mark.skipif(libraries.chosen_isa() == "scalar", reason="the rows kernel needs vectors")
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
cpu (100000, 3) * (3,): tiles float32 tile=672x3 steps=4 tasks=38
cpu (100000, 3) * (3,): tiles+sum float32 tile=672x3 steps=15 tasks=10 split=10 gradient
cpu (8, 16, 3136) * (8, 16, 1): rows float32 shape=128x3136
cpu (8, 16, 3136) * (8, 16, 1): tiles+sum float32 tile=1568 steps=2 tasks=128 gradient
cpu (64, 256, 49) * (256, 1): rows float32 shape=64x256x49
cpu (64, 256, 49) * (256, 1): tiles+sum float32 tile=40x49 steps=16 tasks=28 split=4 gradient
cpu (500, 1, 3) * (500, 3): tiles float32 tile=500x3 steps=4 tasks=125
cpu (500, 1, 3) * (500, 3): tiles+sum float32 tile=500x3 steps=1 tasks=500 gradient
cpu (500, 1, 3) * (500, 3): tiles+sum float32 tile=500x3 steps=16 tasks=32 split=32 gradient
cuda (100000, 3) * (3,): tiles float32 tile=160x3 steps=4 tasks=157
cuda (100000, 3) * (3,): tiles+sum float32 tile=160x3 steps=32 tasks=20 split=20 gradient
cuda (8, 16, 3136) * (8, 16, 1): tiles float32 tile=256 steps=4 tasks=512
cuda (8, 16, 3136) * (8, 16, 1): tiles+sum float32 tile=128 steps=25 tasks=128 gradient
cuda (64, 256, 49) * (256, 1): tiles float32 tile=8x49 steps=4 tasks=512
cuda (64, 256, 49) * (256, 1): tiles+sum float32 tile=8x49 steps=32 tasks=64 split=2 gradient
cuda (500, 1, 3) * (500, 3): tiles float32 tile=40x3 steps=4 tasks=2000
cuda (500, 1, 3) * (500, 3): tiles+sum float32 tile=40x3 steps=13 tasks=500 gradient
cuda (500, 1, 3) * (500, 3): tiles+sum float32 tile=128x3 steps=32 tasks=64 split=16 gradient""",
    )


def test_rows_go_to_the_rows_kernel_if_the_functor_and_the_cpu_have_one(cpu):
    sample = Sample((50, 100), (100,))
    x, y = sample.operands("multiply", torch.float32, cpu)
    has_vectors = "[scalar]" not in P.explain(P.multiply, x, y)
    assert kernels(P.multiply, x, y) == ["rows" if has_vectors else "tiles"]
    sample.check_values("multiply", [x, y])
    for costly_or_predicate in (P.remainder, P.less_than):
        assert kernels(costly_or_predicate, x, y) == ["tiles"]


# The tiles kernel, with small tiles, cut in the same way on every device.
TILES = {
    "map_tasks": 1,
    "map_place_bytes": 512,
    "map_interleaves": 0,
    "map_largest_tile": 512,
    "map_smallest_tile": 512,
    "map_shortest_row": _thresholds.NEVER,
}
# For each threshold: a value, a shape whose plans change when that grows by 1, and other changes.
CASES = {
    "map_tasks": (2, (20, 512), {}),
    "map_place_bytes": (39, (5, 512), {}),
    "map_fewest_terms": (5, (6, 512), {"map_tasks": 1000}),
    "map_most_terms": (40, (41, 512), {}),
    "map_interleaves": (0, (80, 1001), {"map_tasks": 30}),
    "map_largest_tile": (64, (1000, 65), {}),
    "map_smallest_tile": (255, (1, 1024), {}),
    "map_cached_tile": (64, (1000, 65), {}),
    "map_shortest_row": (403, (100, 100), {}),
    "uncached_bytes": (40_003, (100, 100), {"map_cached_tile": 128}),
}


def test_every_threshold_has_a_case():
    declared = {f"map_{name}" for name in declared_thresholds("map")}
    # No plan shows prefetching, so test_layouts.py checks the values with it and without.
    assert CASES.keys() == declared - {"map_aten_row", "map_cached_bytes"} | {"uncached_bytes"}


@pytest.mark.parametrize("name", CASES)
def test_both_sides_of_a_threshold(name, device):
    value, (rows, columns), moved = CASES[name]
    plans = []
    for side in (value, value + 1):
        with _thresholds.limits(device, **TILES | moved | {name: side}):
            plans.append("")
            for other in [(columns,), (rows, 1)]:
                sample = Sample((rows, columns), other)
                operands = sample.operands("multiply", torch.float32, device, requires_grad=True)
                sample.check_values("multiply", [t.detach() for t in operands])
                plans[-1] += P.explain(sample.check_sums, "multiply", operands)
    if name == "map_shortest_row" and re.search(r"\[(scalar|cuda)\]", plans[0]):
        pytest.skip("only a CPU with vectors has the rows kernel")
    assert plans[0] != plans[1]


def test_aten_takes_long_rows_of_small_integers():
    x = torch.ones(5, 100, dtype=torch.int8)
    for longest, is_atens in [(100, True), (101, False)]:
        with _thresholds.limits("cpu", map_aten_row=longest):
            assert ("[aten]" in P.explain(P.add, x, x[0])) == is_atens
            assert torch.equal(P.add(x, x[0]), 2 * x)
