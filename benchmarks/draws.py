"""The sweep's cases, drawn from a seed, as entries in the format of `suite.json`.

Published figures name only their seeds. So new draws go last, and the others keep their order.
"""

from __future__ import annotations

import math
import random
from typing import Any

from .cases import Entry

Shape = list[Any]  # sizes, and "B" for the axis that is sized to fill the bytes below
_BYTES = {"cpu": 16_000_000, "cuda": 600_000_000}  # in the operands and result that have that axis
_ITEM_BYTES = {"float32": 4, "float64": 8, "bfloat16": 2, "float16": 2}
_HALVES = ["bfloat16", "float16"]
_DTYPES = ["float32"] * 3 + ["float64", *_HALVES]


class _Drawer:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.entries: list[Entry] = []

    def side(self, most: int, least: int = 1) -> int:
        """A size whose logarithm is uniform."""
        return round(math.exp(self.rng.uniform(math.log(least), math.log(most))))

    def add(
        self, group: str, op: str, shapes: list[Shape], dtypes: list[str] = _DTYPES, **attrs: bool
    ) -> None:
        """The last shape is the result's. The CPU gets float32 in place of a 16-bit dtype."""
        drawn = self.rng.choice(dtypes)
        dtype = {"cpu": "float32" if drawn in _HALVES else drawn, "cuda": drawn}
        elements = sum(math.prod(n for n in shape if n != "B") for shape in shapes if "B" in shape)
        self.entries.append(
            {
                "name": f"{op[:3]}{len(self.entries)}",
                "group": group,
                "op": op,
                "shapes": shapes[:-1],
                "attrs": attrs,
                "modes": ["forward", "backward"],
                "dtype": dtype,
                "B": {d: max(2, _BYTES[d] // (_ITEM_BYTES[dtype[d]] * elements)) for d in _BYTES},
            }
        )

    def add_product(
        self, group: str, batches: tuple[Shape, ...], m: int, k: int, n: int, dtypes: list[str]
    ) -> None:
        x, y, result = batches
        flip = self.rng.random() < 0.3
        shapes = [[*x, m, k], [*y, n, k] if flip else [*y, k, n], [*result, m, n]]
        self.add(group, "matmul", shapes, dtypes, transpose_y=flip)

    def small_product(self, index: int) -> None:
        m, k, n = self.side(40), self.side(100) + 1, self.side(40)
        g, h = self.side(40) + 1, self.side(24) + 1
        batches: list[tuple[Shape, ...]] = [
            (["B"], ["B"], ["B"]),
            ([], ["B"], ["B"]),
            (["B", g], [g], ["B", g]),
            (["B", 1], [1, g], ["B", g]),
            (["B", 1], ["B", 8 * g], ["B", 8 * g]),
            (["B", 1, g], [1, h, g], ["B", h, g]),
        ]
        self.add_product("matmul", batches[index % 6], m, k, n, _DTYPES)

    def dot(self, index: int) -> None:
        k, g = self.side(400) + 1, self.side(80) + 1
        if index % 2:
            self.add("dot", "dot", [["B", k], ["B", k], ["B"]])
        else:
            self.add("dot", "vecdot", [["B", g, k], [g, k] if index % 4 else ["B", 1, k], ["B", g]])

    def broadcast(self, index: int) -> None:
        a, b, c = self.side(200) + 1, self.side(200) + 1, self.side(12) + 1
        full: Shape = ["B", a, b, c]
        operands: list[list[Shape]] = [
            [full, [a, 1, 1]],
            [["B", 1, 1, 1], full],
            [["B", a, 1, c], ["B", 1, b, c]],
            [full, ["B", a, b, 1]],
            [full, [c]],
            [["B", 1, b, c], full],
        ]
        op = self.rng.choice(["multiply", "subtract", "divide", "add"])
        self.add("broadcast", op, [*operands[index % 6], full])

    def folded_product(self, index: int) -> None:
        """Each matrix of x times each of y, which is one large product."""
        m, k, n, g = self.side(40, 8), self.side(128, 32), self.side(48, 8), self.side(64, 16)
        self.add_product("folded", (["B", 1], [1, g], ["B", g]), m, k, n, _HALVES)

    def long_product(self, index: int) -> None:
        """A few rows with long sums. y is broadcast, and in every other case x is too."""
        m, k, n = self.side(3), self.side(4000, 500), self.side(128, 24)
        g, h, j = self.side(4), self.side(8, 2), self.side(3, 2) if index % 2 else 1
        batches = ["B", g, h, 1], ["B", g, 1, j], ["B", g, h, j]
        self.add_product("long_sums", batches, m, k, n, _HALVES)


def draw(seed: int) -> list[Entry]:
    drawer = _Drawer(seed)
    for kind, count in [
        (drawer.small_product, 30),
        (drawer.dot, 8),
        (drawer.broadcast, 12),
        (drawer.folded_product, 3),
        (drawer.long_product, 4),
    ]:
        for index in range(count):
            kind(index)
    return drawer.entries
