"""Long runs leak no memory.

Leaks are counted in allocated bytes. Resident pages would not do: a leak that fills holes in the
heap adds none, and the system adds some by itself when it merges small pages into huge ones.
"""

import ctypes
import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest
import torch

import torch_paddle_ops as P

from ..helpers import rerouted
from .programs import inputs

STEPS = 100_000
MOST_BYTES = STEPS  # malloc's smallest block has 32, so this is one block in 32 steps


class HeapStatistics(ctypes.Structure):
    """What glibc's mallinfo() returns."""

    _fields_ = [
        ("unused_head", ctypes.c_uint * 4),
        ("in_own_mappings", ctypes.c_uint),
        ("unused_middle", ctypes.c_uint * 2),
        ("in_heaps", ctypes.c_uint),
        ("unused_tail", ctypes.c_uint * 2),
    ]


def allocated_after(step, count):
    for _ in range(count):
        step()
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = HeapStatistics
    heap = mallinfo()
    return heap.in_heaps + heap.in_own_mappings, torch.cuda.memory_allocated()


def growth(make_step):
    step = make_step()
    (host, gpu), (later_host, later_gpu) = allocated_after(step, 5000), allocated_after(step, STEPS)
    return later_host - host, later_gpu - gpu


@pytest.fixture
def leaked_bytes(monkeypatch):
    """On the host and on the GPU, in a process where no other test has left a thread running."""
    monkeypatch.setenv("PYTHONMALLOC", "malloc")  # so that Python's objects count too
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda make_step: process.submit(growth, make_step).result()


def training_step(device):
    x, w = inputs(device, batch=4, k=3, dtype=torch.float32)

    def step():
        out = P.compat.slogdet(P.multiply(P.matmul(x, w), w[0], axis=1))[1]
        torch.autograd.grad(out, (x, w), out)

    return step


def test_forward_and_backward_passes_leak_nothing(device_type, leaked_bytes):
    host, gpu = leaked_bytes(partial(training_step, device_type))
    assert host < MOST_BYTES and gpu == 0


def accelerated_block():
    with P.accelerate() as report:
        torch.eye(2).det()
    assert rerouted(report)

    def step():
        with P.accelerate():
            pass

    return step


def test_accelerated_blocks_leak_nothing(leaked_bytes):
    assert leaked_bytes(accelerated_block)[0] < MOST_BYTES


def leaking_malloc():
    return partial(ctypes.CDLL(None).malloc, 1)


def leaking_python():
    return lambda: ctypes.pythonapi.Py_IncRef(ctypes.py_object(object()))


@pytest.mark.parametrize("make_step", [leaking_malloc, leaking_python])
def test_the_smallest_leak_is_seen(make_step, leaked_bytes):
    assert leaked_bytes(make_step)[0] > MOST_BYTES
