"""Builds an operator of its own on our broadcasting kernel, and checks it against torch.

The functors are in gaussian.h. Nothing here is part of the package.
"""

from __future__ import annotations

import argparse
import os
import sysconfig
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils import cpp_extension

import torch_paddle_ops as P

HERE = Path(__file__).parent


def build(with_cuda: bool) -> None:
    # Torch looks for ninja on the path, where it is not unless the environment was activated.
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")
    has_avx2 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    cpp_extension.load(
        "paddle_ops_example",
        [str(HERE / name) for name in ["gaussian_cpu.cpp", *["gaussian_cuda.cu"] * with_cuda]],
        extra_include_paths=[P.get_include()],
        extra_cflags=[
            "-O3",
            "-fno-strict-aliasing",
            *["-mavx2", "-mfma", "-mf16c"] * has_avx2,
        ],
        is_python_module=False,
    )


class Gaussian(torch.autograd.Function):
    """The log-density, and the standard score, which carries no gradient."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, mean: Tensor, log_scale: Tensor, axis: int
    ) -> tuple[Tensor, Tensor]:
        density, score = torch.ops.example.gaussian(x, mean, log_scale, axis)
        ctx.save_for_backward(x, mean, log_scale)
        ctx.mark_non_differentiable(score)
        ctx.axis = axis
        return density, score

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *torch.ops.example.gaussian_grad(grad, *ctx.saved_tensors, ctx.axis), None


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    device = parser.parse_args(argv).device
    build(with_cuda=device != "cpu")

    torch.manual_seed(0)
    shapes = [(16, 3, 40, 50), (3,), (3,)]  # images, and two numbers for each channel
    inputs = [
        torch.randn(s, dtype=torch.float64, device=device, requires_grad=True) for s in shapes
    ]
    x, mean, log_scale = inputs
    normal = torch.distributions.Normal(mean.view(3, 1, 1), log_scale.exp().view(3, 1, 1))
    density, score = Gaussian.apply(x, mean, log_scale, 1)
    torch.testing.assert_close(
        (density, score), (normal.log_prob(x), (x - normal.loc) / normal.scale)
    )
    cotangent = torch.randn_like(density)
    ours, theirs = (
        torch.autograd.grad(y, inputs, cotangent) for y in (density, normal.log_prob(x))
    )
    torch.testing.assert_close(ours, theirs)
    print(f"Both outputs and all three gradients agree with torch.distributions on {device}.")


if __name__ == "__main__":
    main()
