"""The examples, run small. Each checks its own answers."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from examples import (
    calibrate_cameras,
    elastic_solid,
    gaussian_mixture,
    kalman_filters,
    trapped_fermions,
)

from ..helpers import ROOT, run_python


def test_calibrate_cameras(device_type, capsys):
    small = ["--cameras", "5", "--points", "500", "--device", device_type]
    calibrate_cameras.main(small)
    assert {"cpu": "direct float32", "cuda": "tiny float32"}[device_type] in capsys.readouterr().out
    with pytest.raises(SystemExit, match="did not come within"):
        calibrate_cameras.main([*small, "--steps", "2"])


@pytest.mark.parametrize(
    ("example", "small"),
    [
        (trapped_fermions, ["--walkers=256"]),
        (gaussian_mixture, ["--mixtures=4", "--points=200"]),
        (kalman_filters, ["--trackers=200"]),
        (elastic_solid, ["--cells=2"]),
    ],
    ids=["fermions", "mixture", "kalman", "solid"],
)
def test_linalg_examples(example, small, device_type):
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
