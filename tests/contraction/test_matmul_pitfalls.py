"""Inputs on which other implementations of matmul go wrong."""

import itertools
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes
from torch_paddle_ops import _native
from torch_paddle_ops._build import compiler

from ..helpers import COMPLEXES, FLOATS, allowing_tf32, name_of, ops, random, run_python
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


def test_an_empty_sum_is_zero_in_dirty_memory(device):
    torch.full((2, 3), torch.nan, device=device)
    empty = torch.ones(2, 0, device=device), torch.ones(0, 3, device=device)
    assert_close(P.matmul(*empty), torch.zeros(2, 3, device=device))


def test_an_empty_batch_gives_a_zero_gradient(device):
    y = torch.ones(3, 3, device=device, requires_grad=True)
    out = P.matmul(torch.ones(0, 3, 3, device=device), y)
    assert out.shape == (0, 3, 3)
    assert_close(torch.autograd.grad(out.sum(), y)[0], torch.zeros_like(y))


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


def test_integers_are_exact_and_wrap(device):
    def product(a, b, dtype):
        return P.matmul(*(torch.tensor([[v]], dtype=dtype, device=device) for v in (a, b))).item()

    assert product(2**53 + 1, 1, torch.int64) == 2**53 + 1
    assert product(2**24 + 1, 1, torch.int32) == 2**24 + 1
    assert product(2**30 + 1, 6, torch.int32) == -(2**31) + 6
    for dtype in (torch.int32, torch.int64):
        x, y = (torch.randint(-(2**31), 2**31 - 1, (70, 70), dtype=dtype) for _ in range(2))
        assert_close(P.matmul(x.to(device), y.to(device)).cpu(), x @ y)


def test_zeros_are_never_skipped(device):
    x, y = torch.tensor([[0.0, 1.0]]), torch.tensor([[torch.inf], [1.0]])
    assert P.matmul(x.to(device), y.to(device)).isnan().all()


def test_padding_never_turns_an_infinity_into_nan(device):
    for sample in SAMPLES:
        if "negative" in sample.layouts or 0 in (*sample.x, *sample.y):
            continue
        x = torch.full((), torch.inf, device=device).expand(sample.x)
        y = torch.ones(sample.y, device=device)
        for operand in (x, x.contiguous()):
            out = P.matmul(operand, y, *sample.flags)
            assert out.isposinf().all(), sample
            assert (
                ops.matmul_v2_grad(operand, y, torch.ones_like(out), *sample.flags)[1]
                .isposinf()
                .all()
            ), sample


@pytest.mark.parametrize(
    "sample",
    [
        Sample((999, 4, 4), (999, 4, 4)),
        Sample((99999, 4), (4, 4)),
        Sample((300, 1, 4, 4), (300, 4, 4)),
    ],
    ids=str,
)
def test_small_transforms_ignore_tf32(sample, cuda):
    with allowing_tf32():
        sample.check(*sample.operands(torch.float32, cuda))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=name_of)
def test_a_small_product_has_the_same_bits_in_any_batch(dtype, device):
    for m, k, n in [(2, 2, 2), (3, 3, 3), (4, 4, 1), (1, 6, 6), (5, 7, 3), (8, 8, 8)]:
        x, y = random((1000, m, k), dtype, device), random((1000, k, n), dtype, device)
        batched = P.matmul(x, y)
        for i in (0, 517, 999):
            alone = P.matmul(x[i], y[i])
            assert torch.equal(alone, batched[i])
            assert torch.equal(alone, P.matmul(x, y[i])[i])
            assert torch.equal(alone, P.matmul(x[i], y)[i])


def test_bits_do_not_depend_on_the_number_of_threads(device):
    threads = torch.get_num_threads()
    for shapes in [
        ((100000, 4), (4, 4)),
        ((9000, 40), (40, 50)),
        ((3000,), (3000, 300)),
        ((400, 700), (700, 200)),
    ]:
        x, y = (random(shape, torch.float32, device) for shape in shapes)
        dout, results = torch.randn_like(x @ y), []
        for count in (1, 3, threads):
            torch.set_num_threads(count)
            results.append((P.matmul(x, y), *ops.matmul_v2_grad(x, y, dout)))
        assert_close(results[1:], results[:2], rtol=0, atol=0)


def test_a_long_sum_keeps_its_accuracy(device):
    x = torch.full((30_000_000,), 0.1, device=device)
    for ones in (torch.ones_like(x), x.new_ones(()).expand(x.shape)):
        assert P.matmul(x, ones).item() == pytest.approx(3e6, rel=1e-6)


def test_float16_accumulates_in_float32(device):
    x, y = (
        torch.tensor([row], dtype=torch.float16, device=device) for row in ([300, 300], [300, -299])
    )
    assert P.matmul(x, y, transpose_y=True).item() == 300


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
def test_16_bit_results_are_rounded_as_torch_rounds(dtype, device):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).to(device)
    for factor in (1.0, 1.5, 0.3, 7e-4, 900.0):
        y = torch.tensor([[factor]], dtype=dtype, device=device)
        expected = (every.float() * y.float()).to(dtype).T
        assert_close(P.matmul(every[:, None], y), expected, rtol=0, atol=0, equal_nan=True)
        spaced = torch.stack([every] * 5, 1)[:, :1]
        assert_close(P.matmul(spaced, y), expected, rtol=0, atol=0, equal_nan=True)


def test_the_second_derivative_of_a_complex_product_has_its_conjugate():
    one = torch.ones(1, 1, dtype=torch.complex64)
    assert ops.matmul_v2_grad_grad(one, one, one, ddx=1j * one)[1].item() == -1j


def test_an_expanded_operand_gets_a_gradient_for_each_element(device):
    y = random((1, 3, 3), device=device).expand(5, 3, 3).requires_grad_()
    x, dout = random((5, 3, 3), device=device), random((5, 3, 3), device=device)
    assert_close(torch.autograd.grad(P.matmul(x, y), y, dout)[0], x.mT @ dout)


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


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_a_transposed_weights_gradient_lies_as_the_weight_does(dtype, device_type):
    x, weight = (
        torch.randn(shape, dtype=dtype, device=device_type, requires_grad=True)
        for shape in [(2, 3, 4), (5, 4)]
    )
    for product in (lambda x, w: P.matmul(x, w.T), lambda x, w: P.matmul(w.T, x, True, True)):
        (grad,) = torch.autograd.grad(product(x, weight).sum().real, weight)
        assert grad.is_contiguous()
        assert torch.autograd.gradgradcheck(product, (x, weight))
        assert torch.autograd.gradcheck(product, (x, weight))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("side", [40, 128, 1100])
def test_an_expanded_operand_changes_only_the_rounding(side, dtype, device_type):
    """Adding up the other operand first would overflow, and lose the NaN of inf - inf."""
    huge = torch.finfo(dtype).max / 30
    x = torch.full((side, 1), 2.0**-30, dtype=dtype, device=device_type)
    y = torch.full((64, side), huge, dtype=dtype, device=device_type)
    x[1], y[0, 1] = torch.inf, -1
    for expanded in (x.expand(side, 64), x[:1].expand(side, 64)):
        expected = P.matmul(expanded.contiguous(), y)
        assert expected[0].isfinite().all()
        assert_close(P.matmul(expanded, y), expected, equal_nan=True)
        assert_close(P.matmul(y, expanded, True, True).T, expected, equal_nan=True)


def test_a_constant_operand_keeps_an_integer_alpha_exact(device):
    one, alpha = torch.ones((), dtype=torch.int64, device=device), 2**52 + 1
    assert P.matmul(one.expand(130, 35), one.expand(35, 130), alpha=alpha).eq(35 * alpha).all()


@pytest.mark.parametrize("dtype", [torch.complex64, torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("n", [4, 300])
def test_an_alpha_of_zero_keeps_a_nan_at_every_size(n, dtype, device_type):
    x = torch.full((n, n), 300, dtype=dtype, device=device_type)
    x[1, 2] = torch.nan
    for alpha, kernels_or_not in itertools.product(
        (0, 1e-60), (nullcontext, _native.without_kernels)
    ):
        with kernels_or_not():
            out = P.matmul(x, x, alpha=alpha)
        assert out[1].isnan().all() and out[0, 0] == 0


def test_a_sparse_cotangent(device_type):
    x = random((3, 3), device=device_type, requires_grad=True)
    index = torch.tensor([[0], [2], [1]], device=device_type)
    for f in (lambda x: P.matmul(x, x), lambda x: P.multiply(x, x), P.linalg.inv):
        outs = [f(x).gather(1, index, sparse_grad=sparse).sum() for sparse in (True, False)]
        assert_close(*(torch.autograd.grad(out, x) for out in outs))


def test_scratch_comes_from_a_pluggable_allocator(cuda, tmp_path):
    (tmp_path / "plain.cu").write_text(
        'extern "C" void* take(size_t n, int, void*) { void* p; cudaMalloc(&p, n); return p; }\n'
        'extern "C" void give(void* p, size_t, int, void*) { cudaFree(p); }\n'
    )
    command = [compiler.find_nvcc(), "-shared", "-Xcompiler=-fPIC", "plain.cu", "-o", "plain.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    script = f"""
import torch, torch_paddle_ops as P
plugged = torch.cuda.memory.CUDAPluggableAllocator({str(tmp_path / "plain.so")!r}, "take", "give")
torch.cuda.memory.change_current_allocator(plugged)
x = torch.ones(1 << 20, device="cuda")
print(P.dot(x, x).item(), "parts=" in P.explain(P.dot, x, x))
"""
    run = run_python("-c", script)
    assert run.stdout == "1048576.0 True\n", run.stderr
