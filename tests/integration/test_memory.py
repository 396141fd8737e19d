"""Results that share memory with an input, and memory use over a long run."""

import gc
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import random
from .programs import inputs


def test_out_may_alias_an_input(device_type):
    x, y = random((2, 50, 3, 3), device=device_type)
    for out in (x, y, x.mT):
        expected = x @ y
        assert_close(P.matmul(x, y, out=out), expected)
    expected = torch.linalg.slogdet(x)
    assert_close(P.compat.slogdet(x, out=(x[:, 0, 0], x[:, 1, 1])), tuple(expected))
    with pytest.raises(RuntimeError, match="more than one element"):
        P.matmul(x, y, out=x[:1].expand_as(x))


def test_memory_does_not_grow_over_100_000_steps(device_type):
    x, w = inputs(device_type, batch=4, k=3, dtype=torch.float32)

    def steps(count):
        for _ in range(count):
            out = P.compat.slogdet(P.multiply(P.matmul(x, w), w[0], axis=1))[1]
            torch.autograd.grad(out, (x, w), out)
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return 4096 * pages, torch.cuda.memory_allocated() if device_type == "cuda" else 0

    (host, gpu), (later_host, later_gpu) = steps(5000), steps(100_000)
    assert later_host - host < 1_000_000 and later_gpu == gpu  # 10 bytes a step
