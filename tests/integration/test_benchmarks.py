"""The benchmark's output, its check of results, and the order in which it times contenders."""

import json
import subprocess
import sys
from collections import Counter
from functools import partial
from itertools import pairwise

import pytest
import torch

from benchmarks.measure import check, interleaved

from ..helpers import ROOT


def test_benchmark_writes_a_table_json_and_a_chart(tmp_path):
    suite = json.loads((ROOT / "benchmarks/suite.json").read_text())
    suite = [case | {"B": {"cpu": 5}} for case in suite if case["name"] in ("splats", "gemv")]
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    options = [
        "--device=cpu",
        "--seconds=0",
        "--suite=suite.json",
        "--json=a.json",
        "--chart=a.png",
    ]
    options = [
        option.replace("=", f"={tmp_path}/") if "." in option else option for option in options
    ]
    command = [sys.executable, "-m", "benchmarks", *options]
    table = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "mul+sum ms" in table and "floor ms" in table
    results = json.loads((tmp_path / "a.json").read_text())["results"]
    assert [r["mode"] for r in results] == ["forward", "backward", "second", "forward"]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("wrong", [1.001, torch.nan, torch.inf])
def test_benchmark_refuses_a_wrong_result(wrong):
    with pytest.raises(AssertionError, match="differs"):
        check("case", (torch.full((3,), wrong),), (torch.ones(3),))


def test_benchmark_compares_all_but_what_overflows():
    theirs = torch.tensor([1, torch.inf, 65504, torch.nan]).half()
    check("case", (torch.tensor([1, torch.inf, torch.inf, 3]).half(),), (theirs,))
    with pytest.raises(AssertionError, match="differs"):
        check("case", (2 * theirs,), (theirs,))
    with pytest.raises(AssertionError, match="differs"):
        check("nothing left to compare", (theirs[1:],), (theirs[1:],))


def test_benchmark_contenders_follow_each_other_equally_often():
    calls = []
    interleaved({name: partial(calls.append, name) for name in "abcde"}, "cpu", budget=60)
    met = Counter(pairwise(calls[10:]))  # after two warm-up calls each
    assert len(met) == 25 and max(met.values()) - min(met.values()) <= 4
