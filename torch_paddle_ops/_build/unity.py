"""Unity builds: compiling several sources as one unit, so that their headers are parsed once."""

from __future__ import annotations

import math
from collections.abc import Mapping

# Each unit parses torch's headers again, which takes seconds and a gigabyte of memory.
MOST_UNITS_AT_ONCE = 4
# A compiler's memory grows with its unit: half of this took 1.4 GB.
BYTES_PER_UNIT = 200_000


def group(sizes: Mapping[str, int], jobs: int) -> list[list[str]]:
    """Cuts sources into units of about equal size, as many for each of `jobs` compilers.

    Neighbours by name stay together, since they use the same headers and templates.
    """
    total, at_once = sum(sizes.values()), min(jobs, MOST_UNITS_AT_ONCE)
    count = at_once * math.ceil(total / (at_once * BYTES_PER_UNIT))
    units: dict[int, list[str]] = {}
    before = 0
    for name, size in sorted(sizes.items()):
        middle = before + size // 2
        units.setdefault(middle * count // (total + 1), []).append(name)
        before += size
    return list(units.values())
