"""Recovers camera poses from noisy 3-D points by gradient descent, with torch.matmul and with ours.

Each depth camera sees its own known points, rotated and shifted by its pose. The best fit also has
a closed form (Kabsch's), which both descents must reach.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import torch
from torch import Tensor

import torch_paddle_ops as P

Matmul = Callable[[Tensor, Tensor], Tensor]
NOISE = 0.05
TOLERANCE = 1e-4


def pose_matrices(parameters: Tensor) -> Tensor:
    """[cameras, 3, 4], from a rotation vector and a translation for each camera."""
    turn, shift = parameters.split(3, dim=-1)
    axes = torch.eye(3, device=parameters.device).unsqueeze(0)
    generator = torch.linalg.cross(axes, turn.unsqueeze(1))
    return torch.cat([torch.linalg.matrix_exp(generator), shift.unsqueeze(-1)], dim=-1)


def make_scene(cameras: int, points: int, device: str) -> tuple[Tensor, Tensor]:
    """Homogeneous world points, [cameras, points, 4, 1], and where the cameras see them."""
    torch.manual_seed(0)
    world = torch.randn(cameras, points, 4, 1, device=device)
    world[:, :, 3] = 1
    truth = pose_matrices(torch.rand(cameras, 6, device=device) * 2 - 1)
    seen = (world.squeeze(-1) @ truth.mT).unsqueeze(-1)
    return world, seen + NOISE * torch.randn_like(seen)


def kabsch(world: Tensor, seen: Tensor) -> Tensor:
    source, target = world[:, :, :3, 0].double(), seen[..., 0].double()
    source_centre, target_centre = source.mean(1, keepdim=True), target.mean(1, keepdim=True)
    u, _, vh = torch.linalg.svd((target - target_centre).mT @ (source - source_centre))
    u[..., -1] *= torch.linalg.det(u @ vh).unsqueeze(-1)  # a rotation, never a reflection
    rotation = u @ vh
    return torch.cat([rotation, target_centre.mT - rotation @ source_centre.mT], dim=-1)


def descend(matmul: Matmul, world: Tensor, seen: Tensor, steps: int) -> Tensor:
    cameras, points = world.shape[:2]
    parameters = torch.zeros(cameras, 6, device=world.device, requires_grad=True)
    for _ in range(steps):
        predicted = matmul(pose_matrices(parameters).unsqueeze(1), world)
        # The residual is the gradient of half the squared error.
        (gradient,) = torch.autograd.grad(predicted, parameters, predicted.detach() - seen)
        with torch.no_grad():
            parameters -= 0.7 / points * gradient
    return pose_matrices(parameters.detach())


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=256)
    parser.add_argument("--points", type=int, default=8192, help="for each camera")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(argv)

    world, seen = make_scene(args.cameras, args.points, args.device)
    best = kabsch(world, seen)
    points = args.cameras * args.points
    print(f"{args.cameras} cameras, {points:,} points, {args.steps} steps on {args.device}\n")
    seconds = {}
    for name, matmul in {"torch.matmul": torch.matmul, "P.matmul": P.matmul}.items():
        descend(matmul, world, seen, 1).sum().item()  # warms up
        start = time.perf_counter()
        error = (descend(matmul, world, seen, args.steps) - best).abs().max().item()
        seconds[name] = time.perf_counter() - start
        print(f"{name:<13}{seconds[name]:7.2f} s   largest error against Kabsch {error:.1e}")
        if not error < TOLERANCE:
            raise SystemExit(f"{name} did not come within {TOLERANCE:g}; try more --steps")
    speed_up = seconds["torch.matmul"] / seconds["P.matmul"]
    print(f"\nThe whole descent ran {speed_up:.1f}x faster. Our kernels in one step:")
    print(P.explain(descend, P.matmul, world, seen, 1))


if __name__ == "__main__":
    main()
