"""Threads, worker processes, streams, and long runs."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import random
from .programs import PROGRAMS, inputs, value_and_grads


def test_threads_at_once_get_the_bits_that_one_gets(program, device_type):
    batches = [inputs(device_type, batch) for batch in (2, 30, 150)] * 8
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda args: value_and_grads(program.ours, *args), batches))
    assert_close(
        together, [value_and_grads(program.ours, *args) for args in batches], rtol=0, atol=0
    )


@pytest.mark.parametrize(
    "call",
    [P.matmul, P.multiply, P.vecdot, lambda x, y: P.slogdet(x)],
    ids=["matmul", "multiply", "vecdot", "slogdet"],
)
def test_kernels_release_the_gil(call):
    """With switching off, another thread runs only if this one lets go."""
    x, go, ran = random((100_000, 3, 3)), threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    other.start()
    results = [call(x, x)]  # kept, since freeing a tensor releases it too
    sys.setswitchinterval(1000)
    try:
        go.set()
        while not ran and len(results) < 30:
            results.append(call(x, x))
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


class Values(torch.utils.data.Dataset):
    def __len__(self):
        return len(PROGRAMS)

    def __getitem__(self, index):
        torch.manual_seed(index)
        with torch.no_grad():
            return list(PROGRAMS.values())[index].ours(*inputs("cpu", 150, n=6))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers(start):
    expected = [Values()[i] for i in range(len(Values()))]  # the parent has used its threads
    loader = torch.utils.data.DataLoader(
        Values(), None, num_workers=2, multiprocessing_context=start, timeout=120
    )
    assert_close(list(loader), expected)


def test_a_side_stream_keeps_its_order(program, cuda):
    x, w = inputs(cuda, batch=300)
    expected, late = value_and_grads(program.ours, x, w), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)  # a kernel on any other stream would read the zeros
        actual = value_and_grads(program.ours, late.copy_(x.detach()).requires_grad_(), w)
    torch.cuda.synchronize()
    assert_close(actual, expected, rtol=0, atol=0)


def test_nothing_waits_for_the_gpu(program, cuda):
    args, whole = inputs(cuda, batch=300), random((300, 40, 40), torch.int32, cuda)
    value_and_grads(program.ours, *args)
    torch.cuda.set_sync_debug_mode("error")
    try:
        value_and_grads(program.ours, *args)
        P.divmod(P.matmul(whole, whole), whole | 1)
        with pytest.raises(RuntimeError, match="synchronizing"):
            whole.sum().item()
    finally:
        torch.cuda.set_sync_debug_mode("default")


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
