"""Compiling many sources as a few units."""

import dataclasses

import pytest

from torch_paddle_ops._build import cache, unity

from .helpers import answer


@pytest.mark.parametrize(
    ("files", "jobs", "count"),
    [(10, 1, 1), (10, 2, 2), (10, 64, 4), (3, 64, 3), (25, 1, 3), (25, 2, 4), (0, 2, 0)],
)
def test_units_are_few_bounded_and_even(files, jobs, count):
    sizes = {f"{i:02}.cpp": unity.BYTES_PER_UNIT // 10 for i in range(files)}
    units = unity.group(sizes, jobs)
    assert len(units) == count and [name for unit in units for name in unit] == list(sizes)
    assert all(len(unit) <= 10 and abs(len(unit) - files / count) < 1 for unit in units)


def test_only_joinable_sources_share_a_unit(read_probe, probe_sources, monkeypatch):
    names = tuple(f"probe/{name}.cpp" for name in ("answer", "joined", "alone"))
    (probe_sources / names[1]).write_text("static int clashing = answer();\n")
    (probe_sources / names[2]).write_text("static int clashing;\n")
    monkeypatch.setenv("MAX_JOBS", "1")
    library = dataclasses.replace(read_probe(), compiled=names, joinable=names[:2])
    assert answer(cache.build(library)) == 42
