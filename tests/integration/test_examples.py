"""The examples and the benchmark, run small. Each checks its own answers."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from functools import partial
from importlib.util import find_spec
from itertools import pairwise

import pytest
import torch

from benchmarks.measure import check, interleaved
from examples import calibrate_cameras, gaussian_mixture, trapped_fermions

from ..helpers import ROOT, run_python


def test_calibrate_cameras(device_type, capsys):
    small = ["--cameras", "5", "--points", "500", "--device", device_type]
    calibrate_cameras.main(small)
    assert {"cpu": "direct float32", "cuda": "skinny float32"}[
        device_type
    ] in capsys.readouterr().out
    with pytest.raises(SystemExit, match="did not come within"):
        calibrate_cameras.main([*small, "--steps", "2"])


@pytest.mark.parametrize(
    ("example", "small"),
    [(trapped_fermions, ["--walkers=256"]), (gaussian_mixture, ["--mixtures=4", "--points=200"])],
    ids=["fermions", "mixture"],
)
def test_slogdet_examples(example, small, device_type):
    example.main([*small, "--device", device_type])
    with pytest.raises(SystemExit, match="did not reach"):
        example.main([*small, "--device", device_type, "--steps=2"])


def test_custom_functor(device_type, tmp_path):
    """From a copy, as a user would build it: only the public header leads back here."""
    folder = shutil.copytree(ROOT / "examples/custom_functor", tmp_path / "example")
    environment = os.environ | {"TORCH_EXTENSIONS_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, folder / "main.py", "--device", device_type]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "agree with torch.distributions" in run.stdout, run.stderr


@pytest.mark.skipif(not find_spec("paddle"), reason="needs the paddle extra")
def test_port_from_paddle():
    run = run_python("-m", "examples.port_from_paddle")
    assert "The port agrees with Paddle." in run.stdout, run.stdout + run.stderr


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
