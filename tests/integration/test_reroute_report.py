"""What the report, `run --report` and the profiler say of rerouting."""

import re

import pytest
import torch

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

from ..helpers import random, rerouting_at_any_size, run_python
from .rerouted_calls import CALLS, matrices


def test_the_report_lists_calls_by_operator_and_shape(device_type):
    small, large = random((300, 3, 3), device=device_type), random((300, 300), device=device_type)
    with _thresholds.limits(device_type, blas_side=256), P.accelerate() as outer:
        small @ small
        with P.accelerate() as inner:
            small @ small, large @ large
    small @ small
    assert [(r.op, r.shapes[0], r.dtype, r.rerouted, r.calls) for r in outer] == [
        ("matmul", (300, 3, 3), torch.float64, True, 2),
        ("matmul", (300, 300), torch.float64, False, 1),
    ]
    assert [route.calls for route in inner] == [1, 1]
    assert "[300, 300] [300, 300]: declined: torch is as fast" in str(inner)


def test_the_report_does_not_grow_without_end():
    with P.accelerate() as report:
        for n in range(1, 1200):
            torch.ones(n) @ torch.ones(n)
    assert len(list(report)) < 1005 and sum(route.calls for route in report) == 1199


def test_each_declined_call_is_listed_once_with_what_to_do():
    x = matrices(2)
    with P.accelerate() as report:
        x @ x, torch.einsum("bij,bjk", x, x), torch.linalg.inv(x), torch.linalg.solve(x, x)
        torch.linalg.cholesky(torch.eye(100).repeat(20, 1, 1))
    advice = "torch is as fast on so little work; put more of it in each call"
    assert sorted((route.op, route.reason, route.calls) for route in report) == [
        ("cholesky", "torch is as fast on matrices this large", 1),
        *((op, advice, 1) for op in ("einsum", "inv", "matmul", "solve")),
    ]


@pytest.mark.parametrize("call", CALLS)
def test_the_profiler_shows_our_name(call):
    x = matrices(20)
    with rerouting_at_any_size(), torch.profiler.profile() as profile:
        CALLS[call][1](x)
    assert any(event.name.startswith("paddle_ops::") for event in profile.events())


def test_run_a_script(tmp_path):
    (tmp_path / "beside.py").write_text("N = 500")
    (tmp_path / "my script.py").write_text(
        "import sys, torch, beside\n"
        "print(__name__, sys.argv[1:], torch.eye(3).repeat(beside.N, 1, 1).det().sum().item())\n"
        "for _ in range(3): torch.rand(100_000, 3, 3).tril()\n"
        "sys.exit(3)"
    )
    command = "-m", "torch_paddle_ops", "run"
    run = run_python(*command, "--report", tmp_path / "my script.py", "--report", "-h")
    assert (run.returncode, run.stdout) == (3, "__main__ ['--report', '-h'] 500.0\n")
    slowest, routes = run.stderr.split("stayed in torch")[1].split("\n\n")
    assert re.search(r"%  3 x tril\n", slowest) and "det" not in slowest
    assert "1 x det float32 [500, 3, 3]: rerouted" in routes
    assert "there is no file 'absent.py'" in run_python(*command, "absent.py").stderr
