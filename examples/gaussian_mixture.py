"""Fits many mixtures of full-covariance Gaussians at once by gradient descent, two ways.

Each component has a mean and a free matrix that whitens its points, so its density is a matrix
product and a log-determinant. torch.distributions must agree on the fitted likelihood, and that
must be at least the likelihood of the parameters that made the data.
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, distributions

import torch_paddle_ops as P

COMPONENTS, SIZE = 4, 3


class Library(NamedTuple):
    matmul: Callable[[Tensor, Tensor], Tensor]
    slogdet: Callable[[Tensor], tuple[Tensor, Tensor]]


class Mixtures(NamedTuple):
    logits: Tensor  # [mixtures, components]
    means: Tensor  # [mixtures, components, size]
    whiteners: Tensor  # [mixtures, components, size, size]

    def distribution(self) -> distributions.Distribution:
        normals = distributions.MultivariateNormal(
            self.means, precision_matrix=self.whiteners.mT @ self.whiteners
        )
        return distributions.MixtureSameFamily(
            distributions.Categorical(logits=self.logits), normals
        )

    def log_likelihood(self, library: Library, points: Tensor) -> Tensor:
        """Of points shaped [points, mixtures, size]."""
        offsets = points.transpose(0, 1).unsqueeze(1) - self.means.unsqueeze(2)
        white = library.matmul(self.whiteners.unsqueeze(2), offsets.unsqueeze(-1))
        distances = library.matmul(white.mT, white)[..., 0, 0]
        scales = library.slogdet(self.whiteners)[1] + self.logits.log_softmax(-1)
        joint = scales.unsqueeze(-1) - 0.5 * (distances + SIZE * math.log(2 * math.pi))
        return joint.logsumexp(1).T


def make_truth(mixtures: int, device: str) -> Mixtures:
    shape = (mixtures, COMPONENTS, SIZE)
    whiteners = torch.eye(SIZE, device=device) + 0.15 * torch.randn(*shape, SIZE, device=device)
    logits = 0.3 * torch.randn(shape[:2], device=device)
    return Mixtures(logits, 4 * torch.randn(shape, device=device), whiteners)


def fit(library: Library, start: Mixtures, points: Tensor, steps: int) -> Mixtures:
    model = Mixtures(*(tensor.clone().requires_grad_() for tensor in start))
    optimiser = torch.optim.Adam(model, lr=0.05)
    for _ in range(steps):
        optimiser.zero_grad()
        (-model.log_likelihood(library, points).sum()).backward()
        optimiser.step()
    return Mixtures(*(tensor.detach() for tensor in model))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mixtures", type=int, default=256)
    parser.add_argument("--points", type=int, default=400, help="for each mixture")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(argv)

    torch.manual_seed(0)
    truth = make_truth(args.mixtures, args.device)
    points = truth.distribution().sample((args.points,))
    to_beat = truth.distribution().log_prob(points).mean().item()
    start = Mixtures(
        torch.zeros_like(truth.logits),
        truth.means + 0.5 * torch.randn_like(truth.means),
        torch.eye(SIZE, device=args.device).expand_as(truth.whiteners),
    )
    print(
        f"{args.mixtures} mixtures of {args.points} points; log-likelihood {to_beat:.4f} if true\n"
    )
    for name, library in {
        "torch": Library(torch.matmul, torch.linalg.slogdet),
        "ours": Library(P.matmul, P.compat.slogdet),
    }.items():
        fit(library, start, points, 1).means.sum().item()  # warms up
        began = time.perf_counter()
        model = fit(library, start, points, args.steps)
        likelihood = model.log_likelihood(library, points)
        mean, seconds = likelihood.mean().item(), time.perf_counter() - began
        gap = (likelihood - model.distribution().log_prob(points)).abs().max().item()
        print(
            f"{name:<6}{seconds:6.2f} s   log-likelihood {mean:.4f}, "
            f"each point's within {gap:.0e} of torch.distributions"
        )
        if not (gap < 1e-3 and mean >= to_beat):
            raise SystemExit(f"{name} did not reach the true likelihood; try more --steps")


if __name__ == "__main__":
    main()
