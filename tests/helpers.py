"""Random tensors, and comparison with a reference in double precision."""

import ctypes
import math
import mmap
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

ROOT = Path(__file__).parent.parent
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
COMPLEXES = [torch.complex64, torch.complex128]
PRODUCT_DTYPES = [*FLOATS, *COMPLEXES, torch.int32, torch.int64]
PRECISE = [torch.float64, torch.complex128]


ops = torch.ops.paddle_ops

# Each entry makes a view of the given shape, out of a fresh tensor from `new(shape)`.
LAYOUTS = {
    "dense": lambda new, shape: new(shape),
    "reversed": lambda new, shape: new(shape[::-1]).permute(*reversed(range(len(shape)))),
    "transposed": lambda new, shape: new([*shape[:-2], *shape[:-3:-1]]).transpose(
        -1, -min(2, len(shape))
    ),
    "sliced": lambda new, shape: new([n + 1 for n in shape])[(slice(1, None),) * len(shape)],
    "offset": lambda new, shape: new([torch.Size(shape).numel() + 1])[1:].view(shape),
    "spaced": lambda new, shape: new([*shape, 2])[..., 1],
    "expanded": lambda new, shape: new([min(1, shape[0]), *shape[1:]]).expand(shape),
    "constant": lambda new, shape: new([]).expand(shape),
    "conjugate": lambda new, shape: new(shape).conj(),
    "negative": lambda new, shape: new(shape)._neg_view(),
}


def name_of(value):
    return str(value).removeprefix("torch.") if isinstance(value, torch.dtype) else str(value)


def random(shape, dtype=torch.float64, device="cpu", requires_grad=False):
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, dtype=dtype).to(device).requires_grad_(requires_grad)
    return torch.randint(*((0, 2) if dtype == torch.bool else (-9, 10)), shape).to(device, dtype)


def as_list(results):
    return [results] if isinstance(results, torch.Tensor) else list(results)


def precise(tensor):
    """A detached copy on the CPU, in double precision."""
    wide = torch.complex128 if tensor.is_complex() else torch.float64
    return tensor.detach().to("cpu", wide, copy=True)


def assert_sum_close(actual, expected, magnitude, terms):
    """Checks sums against their exact values, given the sums of their terms' magnitudes."""
    assert actual.shape == expected.shape
    allowed = 0
    if actual.is_floating_point() or actual.is_complex():
        stored = torch.finfo(actual.dtype)
        computed = torch.finfo(torch.promote_types(actual.dtype, torch.float32))
        # We add long sums in blocks, so our error stops growing with the number of terms. The last
        # term allows for the error of the float64 reference, which keeps growing.
        rounding = (2 + min(terms, 256) / 4) * computed.eps + terms * 2**-53
        allowed = rounding * magnitude + stored.eps * (expected.abs() + stored.tiny)
    error = (precise(actual) - expected).abs()
    assert (error <= allowed).all(), f"off by up to {error.max():.3g}"


def kernels(fn, *args, **kwargs):
    """The class of each kernel that a call runs."""
    text = P.explain(fn, *args, **kwargs)
    return [] if text == "no kernel ran" else [line.split()[2] for line in text.splitlines()]


def against_guard_page(tensor, at_end):
    """A CPU copy of a tensor that touches an unreadable page with its first or last byte."""
    page = mmap.PAGESIZE
    inner = math.ceil(tensor.nbytes / page) * page
    memory = mmap.mmap(-1, inner + 2 * page)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for guard in (start, start + page + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(page), 0) == 0
    offset = page + (inner - tensor.nbytes if at_end else 0)
    flat = torch.frombuffer(memory, dtype=tensor.dtype, count=tensor.numel(), offset=offset)
    return flat.view(tensor.shape).copy_(tensor)


def complaint(fn, *args, **kwargs):
    """The exception that a call must raise, as one line."""
    with pytest.raises(Exception) as caught:
        fn(*args, **kwargs)
    return f"{caught.type.__name__}: {str(caught.value).splitlines()[0]}"


def run_python(*arguments, cwd=ROOT, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )


@contextmanager
def rerouting_at_any_size():
    names = "batch", "matrix", "transformed", "inverse", "problems", "middling_spectra"
    smallest = {f"rerouted_{name}": 1 for name in names}
    with _thresholds.limits("cpu", **smallest), _thresholds.limits("cuda", **smallest):  # noqa: SIM117
        with P.accelerate() as report:
            yield report


def rerouted(report):
    """The operators of which `accelerate` sent at least one call to our kernels."""
    return {route.op for route in report if route.rerouted}


def declined(report, cause):
    """The operators of which `accelerate` left a call to torch, for a reason that names `cause`."""
    return {route.op for route in report if not route.rerouted and cause in route.reason}


@contextmanager
def allowing_tf32():
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")


@contextmanager
def using_threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def never_waiting():
    """Makes it an error for the host to wait for the GPU."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
