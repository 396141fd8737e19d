"""Asking the planner about products, also on GPUs that this machine lacks."""

import re
from contextlib import contextmanager

import pytest
import torch

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds

from ..helpers import kernels, name_of, ops
from .samples import Sample

NEVER = _thresholds.NEVER
BLAS_SIDES = [
    "blas_side",
    *(f"blas_side_{name}" for name in ("float16", "bfloat16", "complex64", "complex128")),
]
NO_BLAS = {"blas_smallest_side": NEVER}
# We ship other values of these for some processors. A test that names a CPU kernel sets them.
PLAIN_CPU = {
    "blas_side": 256,
    "blas_side_bfloat16": NEVER,
    "repack_side_bfloat16": 1024,
}


def _imagine(index, capability, shared_kilobytes):
    device = f"cuda:{index}"  # no real machine has so many
    _native.module.imagine_gpu(device, capability, shared_kilobytes << 10)
    return device


V100, T4, A100, H100, B200 = map(
    _imagine, range(100, 105), (70, 75, 80, 90, 100), (96, 64, 163, 227, 227)
)


def product(m, k, n, batch=(), **options):
    return Sample((*batch, m, k), (*batch, k, n), **options)


@contextmanager
def plain_limits(device, **changes):
    """The same thresholds on every machine, but for `changes`."""
    with _thresholds.limits(device, **(PLAIN_CPU if device == "cpu" else {}) | changes):
        yield


def _along_m_n_k(sample, x, y):
    """Views of a matmul's operands, whose last three axes are M, N and K."""
    x = x[None] if x.dim() == 1 else x.mT if sample.trans_x else x
    y = y[None] if y.dim() == 1 else y if sample.trans_y else y.mT
    return x.unsqueeze(-2), y.unsqueeze(-3)


def plan_of(device, x, y, out, is_of_matrices=True, allows_tf32=False):
    """(row, plan) for x * y, summed along the axes where `out` has size 1."""
    views = torch.broadcast_tensors(x, y, out)
    axes = zip(views[0].shape, *(view.stride() for view in views), strict=True)
    in_order = sorted(axes, key=lambda axis: -axis[3])
    flags = {
        "x_is_aligned": x.data_ptr() % 16 == 0,
        "y_is_aligned": y.data_ptr() % 16 == 0,
        "is_of_matrices": is_of_matrices,
        "allows_tf32": allows_tf32,
    }
    return _native.module.plan_contraction(device, name_of(x.dtype), in_order, flags)


def planned(device, sample, dtype=torch.float32, **flags):
    """(row, plan) for a sample's product. Nothing runs."""
    x, y = _along_m_n_k(sample, *sample.operands(dtype, "cpu"))
    shape = torch.broadcast_shapes(x.shape, y.shape)
    return plan_of(device, x, y, torch.empty(*shape[:-1], 1), **flags)


def planned_kernel(device, sample, dtype=torch.float32, **flags):
    return planned(device, sample, dtype, **flags)[1].split()[0]


def planned_with_gradients(device, sample):
    """The plans of a float32 product and of both its gradients. Nothing runs."""
    x, y = _along_m_n_k(sample, *sample.operands(torch.float32, "cpu"))
    out = torch.empty(*torch.broadcast_shapes(x.shape, y.shape)[:-1], 1)
    return [plan_of(device, *tensors)[1] for tensors in ((x, y, out), (out, y, x), (x, out, y))]


def explained(fn, *args):
    """What `explain` says, without the operators, the back ends and a GPU's instances."""
    return [re.sub(r".*?\] | by .*", "", line) for line in P.explain(fn, *args).splitlines()]


def check_kernel(kernel, sample, dtype, device):
    """That this kernel computes the product, and that the product and its gradients are right."""
    x, y = sample.operands(dtype, device)
    assert kernels(ops.matmul_v2, x, y, *sample.flags) == [kernel], sample
    sample.check(x, y)


def skip_unless_gpu_has(kernel):
    capability = torch.cuda.get_device_capability()
    if kernel == "widened" and capability != (9, 0):
        pytest.skip("the widened kernel is for sm_90 alone")
