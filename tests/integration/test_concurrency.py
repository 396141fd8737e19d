"""Threads, worker processes and CUDA streams."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import never_waiting, random
from ..linalg.samples import logarithm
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
    """With a long switch interval, the other thread runs only if we release the GIL."""
    x, go, ran = random((100_000, 3, 3)), threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    other.start()
    results = [call(x, x)]  # kept, since freeing a tensor also releases the GIL
    sys.setswitchinterval(1000)
    try:
        go.set()
        while not ran and len(results) < 30:
            results.append(call(x, x))
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_kernels_run_on_all_of_torchs_threads():
    def seconds_by_thread():
        tasks = Path("/proc/self/task").iterdir()
        return {t.name: int((t / "schedstat").read_text().split()[0]) * 1e-9 for t in tasks}

    if not Path("/proc/self/schedstat").exists() or torch.get_num_threads() < 2:
        pytest.skip("needs two threads, and Linux's count of each one's time")
    x = torch.ones(700, 700, dtype=torch.int64)
    before = seconds_by_thread()
    for _ in range(5):
        P.matmul(x, x)
    used = sorted(t - before.get(name, 0) for name, t in seconds_by_thread().items())
    assert used[-2] > used[-1] / 4


class Values(torch.utils.data.Dataset):
    def __len__(self):
        return len(PROGRAMS)

    def __getitem__(self, index):
        torch.manual_seed(index)
        with torch.no_grad():
            return list(PROGRAMS.values())[index].ours(*inputs("cpu", 150, n=6))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers(start):
    expected = [Values()[i] for i in range(len(Values()))]  # so the parent forks with live threads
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
    with never_waiting():
        value_and_grads(program.ours, *args)
        P.divmod(P.matmul(whole, whole), whole | 1)
        with pytest.raises(RuntimeError, match="synchronizing"):
            whole.sum().item()


@pytest.mark.parametrize("n", [3, 30, 100])
def test_singular_matrices_do_not_make_the_host_wait_for_the_gpu(n, cuda):
    x = torch.zeros(5, n, n, device=cuda, requires_grad=True)
    with never_waiting():
        grad(grad(P.linalg.det(x).sum(), x, create_graph=True)[0].sum(), x)
        slopes = [grad(f(x).sum(), x)[0] for f in (logarithm, P.linalg.inv, P.linalg.det)]
    assert slopes[0].isnan().all() and slopes[2].eq(0).all()
