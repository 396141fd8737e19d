"""Finds the stiffness of an elastic block, by differentiating a simulation of how it sags.

The block is made of tetrahedra, clamped at one end, and starts at rest. Its material is corotated:
each element's stress comes from its deformation less the nearest rotation. At rest, all of the
singular values are 1. A rotation made from torch's SVD has a gradient of NaN there, and
`P.linalg.polar` has the right one.
"""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

import torch_paddle_ops as P

TRUE_STIFFNESS = [40.0, 25.0]  # Lamé's mu and lambda
LENGTH = 2  # the block's other sides are 1
GRAVITY = [0.0, -1.0, -4.0]


class Library(NamedTuple):
    matmul: Callable[[Tensor, Tensor], Tensor]
    rotation: Callable[[Tensor], Tensor]


def rotation_by_svd(deformations: Tensor) -> Tensor:
    u, _, vh = torch.linalg.svd(deformations)
    return u @ vh


TORCH = Library(torch.matmul, rotation_by_svd)
OURS = Library(P.matmul, lambda deformations: P.linalg.polar(deformations, proper=True)[0])


class Block(NamedTuple):
    cells: int  # along each unit of length
    points: Tensor  # [points, 3], at rest
    corners: Tensor  # [elements, 4]: the points of each tetrahedron
    slopes: Tensor  # [elements, 4, 3]: from its corners' displacements to their gradient
    mobility: Tensor  # [points, 1]: an element's volume over the point's mass, or 0 if clamped


def make_block(cells: int, device: str) -> Block:
    """Each cube becomes six tetrahedra, one for each order of stepping along the three axes."""
    sides = [LENGTH * cells + 1, cells + 1, cells + 1]
    points = torch.cartesian_prod(*map(torch.arange, sides)) / cells
    origins = torch.arange(len(points)).view(sides)[:-1, :-1, :-1].reshape(-1, 1, 1)
    orders = itertools.permutations([sides[1] * sides[2], sides[2], 1])
    corners = (origins + torch.tensor([[0, *order] for order in orders]).cumsum(1)).flatten(0, 1)
    inverse = P.linalg.inv((points[corners[:, 1:]] - points[corners[:, :1]]).mT)
    slopes = torch.cat([-inverse.sum(1, True), inverse], 1)
    mobility = (points[:, :1] > 0) * 4 / corners.flatten().bincount()[:, None]
    return Block(cells, *(t.to(device) for t in (points, corners, slopes, mobility)))


def simulate(library: Library, block: Block, stiffness: Tensor, duration: float) -> Tensor:
    """How far each point has moved."""
    step, (mu, lam) = 0.03 / block.cells, stiffness
    eye = torch.eye(3, device=stiffness.device)
    gravity = (block.mobility > 0) * torch.tensor(GRAVITY, device=stiffness.device)
    moved = velocity = torch.zeros_like(block.points)
    for _ in range(round(duration / step)):
        deformations = eye + library.matmul(moved[block.corners].mT, block.slopes)
        rotations = library.rotation(deformations)
        swelling = (rotations * deformations).sum((1, 2), True) - 3
        stress = 2 * mu * (deformations - rotations) + lam * swelling * rotations
        pulls = library.matmul(block.slopes, stress.mT).flatten(0, 1)
        force = torch.zeros_like(moved).index_add(0, block.corners.flatten(), pulls, alpha=-1)
        velocity = velocity + step * (block.mobility * force + gravity)
        moved = moved + step * velocity
    return moved


def misfit(library: Library, block: Block, logs: Tensor, seen: Tensor, duration: float) -> Tensor:
    errors = simulate(library, block, logs.exp(), duration) - seen
    return 1e4 * errors.square().sum() / seen.square().sum()


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, help="across the block; default: 6, or 20 on a GPU")
    parser.add_argument("--duration", type=float, default=0.2)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(argv)

    block = make_block(args.cells or (6 if args.device == "cpu" else 20), args.device)
    truth = torch.tensor(TRUE_STIFFNESS, device=args.device)
    seen = simulate(OURS, block, truth, args.duration)
    logs = torch.full_like(truth, 3.0, requires_grad=True)
    print(f"{len(block.corners)} tetrahedra; true stiffness {TRUE_STIFFNESS}\n")
    for name, library in [("torch.linalg.svd", TORCH), ("P.linalg.polar", OURS)]:
        for _ in range(2):  # the first run compiles
            began = time.perf_counter()
            (slope,) = torch.autograd.grad(misfit(library, block, logs, seen, args.duration), logs)
            shown = ", ".join(f"{part:.4g}" for part in slope)
        print(f"{name:<18}{1e3 * (time.perf_counter() - began):7.1f} ms   gradient {shown}")

    optimiser = torch.optim.LBFGS([logs], max_iter=args.steps, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        loss = misfit(OURS, block, logs, seen, args.duration)
        loss.backward()
        return loss

    optimiser.step(evaluate)
    found = logs.detach().exp()
    print("\nfitted with polar:", ", ".join(f"{part:.3f}" for part in found))
    if not torch.allclose(found, truth, rtol=0.005):
        raise SystemExit("The fit did not reach the true stiffness; try more --steps")


if __name__ == "__main__":
    main()
