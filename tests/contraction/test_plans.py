"""The plans of typical products, and how they depend on the device."""

import pytest
import torch
from expecttest import assert_expected_inline

from torch_paddle_ops import _native, _thresholds
from torch_paddle_ops._build import libraries

from ..helpers import ops
from .planning import (
    A100,
    B200,
    H100,
    T4,
    V100,
    explained,
    plain_limits,
    planned_kernel,
    planned_with_gradients,
    product,
)
from .samples import Sample

TYPICAL = {
    "rotations": Sample((5000, 3, 3), (5000, 3, 3), trans_y=True),
    "point clouds": Sample((8, 1, 3, 3), (8, 20000, 3, 1)),
    "chains": Sample((10, 1, 4, 4), (10, 500, 4, 4)),
    "capsules": Sample((1, 16, 50, 1, 8), (10, 1, 50, 8, 16)),
    "mixture": Sample((4000, 4, 1, 32), (1, 4, 32, 32)),
    "graph": Sample((100, 100), (64, 100, 12), trans_x=True),
    "experts": Sample((1000, 40, 1, 64), (40, 64, 64)),
    "frames": Sample((4, 200, 1, 3, 3), (4, 1, 200, 3, 1)),
    "vector": Sample((1000,), (1000, 1000)),
    "dense": Sample((300, 300), (300, 300)),
}


def explained_with_gradients(sample, device):
    x, y = sample.operands(torch.float32, device)
    return explained(
        lambda: ops.matmul_v2_grad(x, y, ops.matmul_v2(x, y, *sample.flags), *sample.flags)
    )


def typical_plans(plans_of):
    return "\n".join(f"{name}: {plan}" for name, s in TYPICAL.items() for plan in plans_of(s))


@pytest.mark.skipif(libraries.chosen_isa() == "scalar", reason="some kernels need vectors")
def test_typical_cpu_plans():
    with plain_limits("cpu"):
        plans = typical_plans(lambda sample: explained_with_gradients(sample, "cpu"))
    assert_expected_inline(
        plans,
        """\
rotations: direct float32 batch=5000 M=3 N=3 K=3
rotations: direct float32 batch=5000 M=3 N=3 K=3
rotations: direct float32 batch=5000 M=3 N=3 K=3
point clouds: direct float32 batch=8 M=3 N=20000 K=3
point clouds: small_weights float32 batch=8 M=3 N=3 K=20000 split_k=2
point clouds: direct float32 batch=8 M=3 N=20000 K=3
chains: direct float32 batch=10x500 M=4 N=4 K=4
chains: small_weights float32 batch=10 M=4 N=4 K=500x4
chains: direct float32 batch=10x500 M=4 N=4 K=4
capsules: packed float32 batch=50 M=16 N=10x16 K=8
capsules: packed float32 batch=50 M=16 N=8 K=10x16
capsules: packed float32 batch=50 M=8 N=10x16 K=16
mixture: packed float32 batch=4 M=4000 N=32 K=32
mixture: packed float32 batch=4 M=4000 N=32 K=32
mixture: packed float32 batch=4 M=32 N=32 K=4000 split_k=7
graph: packed float32 batch=1 M=100 N=64x12 K=100
graph: packed float32 batch=1 M=100 N=100 K=64x12
graph: packed float32 batch=1 M=100 N=64x12 K=100
experts: packed float32 batch=40 M=1000 N=64 K=64
experts: packed float32 batch=40 M=1000 N=64 K=64
experts: packed float32 batch=40 M=64 N=64 K=1000
frames: direct float32 batch=4x200 M=3 N=200 K=3
frames: packed float32 batch=4 M=200x3 N=3 K=200
frames: packed float32 batch=4 M=3 N=200 K=200x3
vector: combined_rows float32 batch=1000 M=1 N=1 K=1000 split_k=3
vector: dots float32 batch=1000 M=1 N=1 K=1000
vector: scaled_rows float32 batch=1000x1000 M=1 N=1 K=1
dense: blas float32 batch=1 M=300 N=300 K=300
dense: blas float32 batch=1 M=300 N=300 K=300
dense: blas float32 batch=1 M=300 N=300 K=300""",
    )


def test_typical_cuda_plans():
    assert_expected_inline(
        typical_plans(lambda sample: planned_with_gradients(H100, sample)),
        """\
rotations: tiny float32 batch=5000 M=3 N=3 K=3
rotations: tiny float32 batch=5000 M=3 N=3 K=3
rotations: tiny float32 batch=5000 M=3 N=3 K=3
point clouds: tiny float32 batch=8x20000 M=3 N=1 K=3
point clouds: reduce float32 batch=8 M=3 N=3 K=20000 split_k=37
point clouds: tiny float32 batch=8x20000 M=3 N=1 K=3
chains: tiny float32 batch=10x500 M=4 N=4 K=4
chains: reduce float32 batch=10 M=4 N=4 K=500x4 split_k=3
chains: tiny float32 batch=10x500 M=4 N=4 K=4
capsules: packed float32 batch=50 M=16 N=10x16 K=8
capsules: packed float32 batch=50 M=16 N=8 K=10x16
capsules: packed float32 batch=50 M=8 N=10x16 K=16
mixture: widened float32 batch=4 M=4000 N=32 K=32
mixture: widened float32 batch=4 M=4000 N=32 K=32
mixture: packed float32 batch=4 M=32 N=32 K=4000 split_k=25
graph: packed float32 batch=1 M=100 N=64x12 K=100
graph: packed float32 batch=1 M=100 N=100 K=64x12 split_k=2
graph: packed float32 batch=1 M=100 N=64x12 K=100
experts: widened float32 batch=40 M=1000 N=64 K=64
experts: widened float32 batch=40 M=1000 N=64 K=64
experts: blas float32 batch=40 M=64 N=64 K=1000
frames: tiny float32 batch=4x200x200 M=3 N=1 K=3
frames: reduce float32 batch=4x200 M=3 N=3 K=200
frames: packed float32 batch=4 M=3 N=200 K=200x3 split_k=4
vector: blas float32 batch=1 M=1 N=1000 K=1000
vector: blas float32 batch=1 M=1 N=1000 K=1000
vector: tiny float32 batch=1000x1000 M=1 N=1 K=1
dense: blas float32 batch=1 M=300 N=300 K=300
dense: blas float32 batch=1 M=300 N=300 K=300
dense: blas float32 batch=1 M=300 N=300 K=300""",
    )


def test_what_runs_is_what_the_planner_says(device):
    for sample in TYPICAL.values():
        assert explained_with_gradients(sample, device) == planned_with_gradients(device, sample)


def test_only_an_h100_gets_the_widened_kernel():
    sample = product(64, 64, 64, (600,))
    gpus = (V100, T4, A100, H100, B200)
    assert [gpu for gpu in gpus if planned_kernel(gpu, sample) == "widened"] == [H100]


def test_a_threshold_belongs_to_one_device():
    sample = product(20, 20, 20, (3000,))
    before = {device: _native.module.limits(device) for device in ("cpu", "cuda", A100, H100)}
    with _thresholds.limits(A100, boxes_side_16_bits=0):
        assert planned_kernel(A100, sample, torch.float16) != "boxes"
        assert planned_kernel(H100, sample, torch.float16) == "boxes"
        assert [d for d in before if _native.module.limits(d) != before[d]] == [A100]
    assert _native.module.limits(A100) == before[A100]


def test_an_unknown_threshold_is_refused():
    with pytest.raises(ValueError, match=r"unknown limits .'tiny'.; there are .*'tiny_side'"):  # noqa: SIM117
        with _thresholds.limits("cpu", tiny=1):
            pass


def test_a_real_gpu_is_described_as_torch_describes_it(cuda):
    like = {(7, 0): V100, (7, 5): T4, (8, 0): A100, (9, 0): H100, (10, 0): B200}
    if torch.cuda.get_device_capability() not in like:
        pytest.skip("no imagined GPU is like this one")
    twin = like[torch.cuda.get_device_capability()]
    for sample, dtype in [
        (product(20, 20, 20, (3,)), torch.float16),
        (product(64, 64, 64, (600,)), torch.float32),
        (product(1 << 16, 55, 55), torch.float32),
    ]:
        (plan,) = explained(ops.matmul_v2, *sample.operands(dtype, cuda))
        assert plan.split()[0] == planned_kernel(twin, sample, dtype)
