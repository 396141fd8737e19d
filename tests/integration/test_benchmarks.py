"""The benchmark's output, its check of results, and the order in which it times contenders."""

import json
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from itertools import pairwise

import pytest
import torch

import torch_paddle_ops as P
from benchmarks import layouts, linalg, scaling, steps, sweep
from benchmarks.cases import Case, from_entry
from benchmarks.draws import draw
from benchmarks.measure import check, interleaved, measure
from benchmarks.programs import PROGRAMS, make_step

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


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_whole_step_is_checked_and_timed(name, device_type):
    def make(wrap):
        return make_step(*PROGRAMS[name](device_type, 0.02, wrap))

    times = steps.measure(name, steps.contenders(make, ["eager"]), device_type, 0)
    assert f"{times['torch'] / times['accelerate']:.2f}x" in steps.summary({name: times})


@pytest.mark.parametrize("wrong", [1.001, torch.nan, torch.inf])
def test_benchmark_refuses_a_wrong_result(wrong):
    with pytest.raises(AssertionError, match="differs"):
        check("case", (torch.full((3,), wrong),), (torch.ones(3),))


def test_the_growth_of_einsum_and_all_linear_algebra_is_measured():
    assert {case.op for case in scaling.growing("cpu", 1)} >= {"einsum", *P.linalg.__all__}


def test_benchmark_compares_all_but_what_overflows():
    theirs = torch.tensor([1, torch.inf, 65504, torch.nan]).half()
    check("case", (torch.tensor([1, torch.inf, torch.inf, 3]).half(),), (theirs,))
    with pytest.raises(AssertionError, match="differs"):
        check("case", (2 * theirs,), (theirs,))
    with pytest.raises(AssertionError, match="differs"):
        check("nothing left to compare", (theirs[1:],), (theirs[1:],))


def test_a_sum_may_overflow_float16_only_where_its_reference_does(monkeypatch):
    def add_a_number_to(count):
        problem = layouts.Problem("float16", [count, 1], [1, 1], ["dense"] * 2, True, 0)
        monkeypatch.setattr(layouts, "draw", lambda *_: problem)
        return layouts.measure("add", 0, "cpu", 0)

    assert add_a_number_to(3_000_000).speed_up > 0
    monkeypatch.setattr(P, "add", lambda x, y: (x + y) * torch.inf)
    with pytest.raises(AssertionError, match="differs"):
        add_a_number_to(3)


def test_a_few_large_determinants_are_well_conditioned():
    case = Case("case", "group", "slogdet", [[4, 100, 100]], torch.float32, [], {}, "cpu")
    assert torch.linalg.cond(*case.operands()).max() < 3


def test_benchmark_contenders_follow_each_other_equally_often():
    calls = []
    interleaved({name: partial(calls.append, name) for name in "abcde"}, "cpu", budget=60)
    met = Counter(pairwise(calls[10:]))  # after two warm-up calls each
    assert len(met) == 25 and max(met.values()) - min(met.values()) <= 4


def test_a_seed_always_draws_the_same_cases():
    cases = [str(from_entry(entry, "cuda")) for entry in draw(29)]
    assert [cases[index] for index in (0, 37, 49, 56)] == [
        "float64 matmul([202702,8,6], [202702,6,23])",
        "float16 dot([1492537,100], [1492537,100])",
        "float32 subtract([852272,1,4,4], [852272,5,4,4])",
        "bfloat16 matmul([1001,2,7,1,3,837], [1001,2,1,2,77,837], transpose_y=True)",
    ]


def run_sweep(monkeypatch, capsys, *options):
    monkeypatch.setattr(sys, "argv", ["sweep", "--device=cpu", "--seconds=0", *map(str, options)])
    sweep.main()
    return capsys.readouterr().out


def test_sweep_reports_the_same_from_saved_results(monkeypatch, capsys, tmp_path):
    saved = tmp_path / "sweep.json"
    timed = run_sweep(monkeypatch, capsys, 1, 2, "--only", "dot31", "--all", "--json", saved)
    assert "Seed 1" in timed and "Seed 2" in timed and timed.count(" dot([") == 4
    assert run_sweep(monkeypatch, capsys, "--all", "--load", saved) == timed


def test_sweep_goes_on_after_a_wrong_result_and_then_fails(monkeypatch, capsys):
    monkeypatch.setattr(P, "dot", lambda x, y: (x + y).sum(-1))
    with pytest.raises(SystemExit, match="differ"):
        run_sweep(monkeypatch, capsys, 1, "--only", "dot31", "vec32", "--mode=forward", "--all")
    printed = capsys.readouterr().out
    assert "dot31 forward: output 0 differs" in printed and " vecdot([" in printed


def test_benchmark_leaves_out_a_peer_that_runs_out_of_memory(monkeypatch):
    case = Case("case", "group", "matmul", [[5, 9, 9]] * 2, torch.float32, [], {}, "cpu")
    monkeypatch.setattr(torch, "matmul", lambda x, y: torch.empty(2**60))
    with pytest.warns(UserWarning, match="torch ran out of memory"):
        assert set(measure(case, "forward", 0, brief=True).seconds) == {"ours", "einsum"}


def test_benchmark_only_warms_up_an_optional_peer_that_is_far_behind():
    calls = []

    def call(name):
        calls.append(name)
        time.sleep(0.1 if name == "einsum" else 0)

    tasks = {name: partial(call, name) for name in ("ours", "torch", "einsum")}
    interleaved(tasks, "cpu", budget=0, optional=["torch", "einsum"])
    assert calls.count("einsum") == 2 and calls.count("torch") == calls.count("ours") > 2


def test_linalg_reports_the_same_from_saved_results(monkeypatch, capsys, tmp_path):
    def run(*options):
        monkeypatch.setattr(sys, "argv", ["linalg", "--device=cpu", "--all", *map(str, options)])
        linalg.main()
        return capsys.readouterr().out

    saved = tmp_path / "linalg.json"
    timed = run(
        "--seconds=0", "--megabytes=0.004", "--sizes", 3, 9, "--dtypes=complex64", "--json", saved
    )
    assert timed.count("complex64") == 60 and "9 to 32" in timed
    assert run("--load", saved) == timed
