"""Variational Monte Carlo for six spinless, non-interacting fermions in a 1-D harmonic trap.

They fill the levels 1/2, 3/2, ..., 11/2, so the energy is 18, and at the exact wavefunction it is
18 for every walker. The kinetic energy is a Laplacian of a log-determinant, by autograd.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import torch
from torch import Tensor

import torch_paddle_ops as P

Slogdet = Callable[[Tensor], tuple[Tensor, Tensor]]
PARTICLES, ENERGY = 6, 18.0
EXACT, GUESS = (0.5, 0.0), (0.8, 0.4)


def log_psi(slogdet: Slogdet, parameters: Tensor, x: Tensor) -> Tensor:
    """Orbital k is a k-th power of a warped position, under a Gaussian."""
    decay, warp = parameters.unsqueeze(-1).unbind(-2)
    position = x + warp * x.tanh()
    orbitals = [torch.exp(-decay * x * x)]
    for _ in range(PARTICLES - 1):
        orbitals.append(orbitals[-1] * position)
    return slogdet(torch.stack(orbitals, dim=-1))[1]


def local_energy(slogdet: Slogdet, parameters: Tensor, x: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    (slope,) = torch.autograd.grad(log_psi(slogdet, parameters, x).sum(), x, create_graph=True)
    laplacian = sum(
        torch.autograd.grad(slope[:, i].sum(), x, retain_graph=True)[0][:, i]
        for i in range(PARTICLES)
    )
    return 0.5 * ((x * x - slope * slope).sum(-1) - laplacian).detach()


def metropolis(slogdet: Slogdet, parameters: Tensor, x: Tensor, moves: int) -> Tensor:
    current = log_psi(slogdet, parameters, x)
    for _ in range(moves):
        moved = x + 0.3 * torch.randn_like(x)
        proposed = log_psi(slogdet, parameters, moved)
        accept = torch.rand_like(current).log() < 2 * (proposed - current)
        x, current = moved.where(accept.unsqueeze(-1), x), proposed.where(accept, current)
    return x


def train(slogdet: Slogdet, x: Tensor, steps: int) -> tuple[float, float]:
    """Natural-gradient descent. Returns the energy at the first step and at the last."""
    torch.manual_seed(0)
    parameters, energies = x.new_tensor(GUESS), []
    x = metropolis(slogdet, parameters, x, 50)
    for _ in range(steps):
        x = metropolis(slogdet, parameters, x, 10)
        energy = local_energy(slogdet, parameters, x)
        # With a copy of the parameters for each walker, one pass gives each walker's gradient.
        copies = parameters.expand(len(x), -1).clone().requires_grad_()
        (scores,) = torch.autograd.grad(log_psi(slogdet, copies, x).sum(), copies)
        scores -= scores.mean(0)
        parameters -= 0.2 * torch.linalg.solve(scores.T @ scores, scores.T @ energy)
        energies.append(energy.mean().item())
    return energies[0], energies[-1]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--walkers", type=int, default=4096)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(argv)

    torch.manual_seed(0)
    x = torch.randn(args.walkers, PARTICLES, dtype=torch.float64, device=args.device)
    print(f"{PARTICLES} fermions, {args.walkers:,} walkers, {args.steps} steps on {args.device}\n")
    contenders = {
        "torch.linalg.slogdet": torch.linalg.slogdet,
        "P.compat.slogdet": P.compat.slogdet,
    }
    for name, slogdet in contenders.items():
        exact = x.new_tensor(EXACT)
        spread = (
            (local_energy(slogdet, exact, metropolis(slogdet, exact, x, 50)) - ENERGY).abs().max()
        )
        start = time.perf_counter()
        first, last = train(slogdet, x, args.steps)
        print(
            f"{name:<21}{time.perf_counter() - start:6.2f} s   energy {first:.3f} -> {last:.6f}   "
            f"exact wavefunction: every walker within {spread:.0e} of {ENERGY:g}"
        )
        if not (abs(last - ENERGY) < 1e-3 and spread < 1e-6):
            raise SystemExit(f"{name} did not reach an energy of {ENERGY:g}; try more --steps")


if __name__ == "__main__":
    main()
