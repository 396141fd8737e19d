"""The memory that products allocate, read and address."""

import subprocess

import pytest
import torch
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes
from tools.programs import nvcc

from ..helpers import against_guard_page, random, run_python
from .samples import SAMPLES, Sample


@pytest.mark.parametrize("kind", ["plain", "conjugate", "expanded", "gradient", "summed"])
def test_a_broadcast_operand_is_never_expanded(kind, device_type):
    dtype = torch.complex64 if kind == "conjugate" else torch.float32
    differentiate = kind in ("gradient", "summed")
    x = random((512, 256, 1, 100), dtype, device_type, differentiate)
    y = random((256, 100, 100), dtype, device_type, differentiate)
    view = {"conjugate": y.conj(), "expanded": y.expand(512, -1, -1, -1)}.get(kind, y)
    dout = torch.randn_like(x) if kind == "gradient" else x.new_ones(()).expand(x.shape)

    def step():
        out = P.matmul(x, view)
        return torch.autograd.grad(out, (x, y), dout) if differentiate else out

    step()  # cuBLAS allocates its workspace once
    kept = x.nbytes + (x.nbytes + y.nbytes) * differentiate
    repacked = y.nbytes if kind == "conjugate" else 0
    assert peak_bytes(step, device_type) <= kept + repacked + 16e6


def test_vecdot_never_stores_the_product(device_type):
    x, y = (
        random(shape, torch.float32, device_type, True) for shape in [(200, 1, 300), (200, 300)]
    )

    def step():
        return grad(P.vecdot(x, y).sum(), (x, y))

    step()  # cuBLAS takes a workspace once
    assert peak_bytes(step, device_type) < 200 * 200 * 300 * 4 / 10


def test_scratch_comes_from_a_pluggable_allocator(cuda, tmp_path):
    (tmp_path / "plain.cu").write_text(
        'extern "C" void* take(size_t n, int, void*) { void* p; cudaMalloc(&p, n); return p; }\n'
        'extern "C" void give(void* p, size_t, int, void*) { cudaFree(p); }\n'
    )
    command = [nvcc(), "-shared", "-Xcompiler=-fPIC", "plain.cu", "-o", "plain.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    script = f"""
import torch, torch_paddle_ops as P
plugged = torch.cuda.memory.CUDAPluggableAllocator({str(tmp_path / "plain.so")!r}, "take", "give")
torch.cuda.memory.change_current_allocator(plugged)
x = torch.ones(1 << 20, device="cuda")
print(P.dot(x, x).item(), "split_k=" in P.explain(P.dot, x, x))
"""
    run = run_python("-c", script)
    assert run.stdout == "1048576.0 True\n", run.stderr


@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_outside_the_operands_is_read(cpu, at_end):
    for sample in SAMPLES:
        if sample.layouts == ("dense", "dense") and 0 not in (*sample.x, *sample.y):
            for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.complex64):
                sample.check(
                    *(against_guard_page(t, at_end) for t in sample.operands(dtype, "cpu"))
                )


@pytest.mark.parametrize(
    "sample",
    [
        Sample((70001, 2, 2), (70001, 2, 2)),
        Sample((70001, 1, 40), (70001, 40, 1)),
        Sample((66001, 13, 2), (66001, 2, 13)),
    ],
    ids=str,
)
def test_more_batches_than_a_grid_axis_holds(sample, device):
    sample.check(*sample.operands(torch.float32, device))


@pytest.mark.parametrize(("m", "k", "n"), [(3, 3, 3), (1, 100, 1), (3, 100, 3), (20, 4, 20)])
def test_offsets_past_two_to_the_31(m, k, n, device):
    # Pages that are never touched cost no memory.
    storage = torch.empty(2**31 + 2**16, dtype=torch.float16, device=device)
    x = storage.as_strided((3, m, k), (2**30 + 8, k, 1)).copy_(random((3, m, k)))
    Sample(x.shape, (3, k, n)).check(x, random((3, k, n), torch.float16, device))


def test_results_past_two_to_the_31_elements(cuda):
    rows = 2**29 + 3
    x = torch.randint(-3, 4, (rows, 4), dtype=torch.float16, device=cuda)
    y = torch.randint(-3, 4, (4, 4), dtype=torch.float16, device=cuda)
    out = P.matmul(x, y)
    for part in (slice(0, 99), slice(rows - 99, rows)):
        assert_close(out[part].cpu().float(), x[part].cpu().float() @ y.cpu().float())
