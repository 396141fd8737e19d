"""Finds the noise of thousands of trackers by maximum likelihood, through their Kalman filters.

Each tracker follows a target that drifts in three dimensions. Two things are unknown: how hard the
targets are pushed about, and the covariance of the sensors' errors. The same fit runs in plain
torch, in plain torch under `P.accelerate`, and with `P.linalg`. Each must find the true values.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

import torch_paddle_ops as P

TRUE_PUSHES = [0.3, 0.5, 0.2]  # the standard deviations of the accelerations
TRUE_SENSOR = [[0.6, 0.0, 0.0], [0.3, 0.4, 0.0], [-0.2, 0.1, 0.8]]  # a factor of its covariance


class Library(NamedTuple):
    matmul: Callable[[Tensor, Tensor], Tensor]
    cholesky: Callable[[Tensor], Tensor]
    solve_lower: Callable[[Tensor, Tensor], Tensor]


TORCH = Library(
    torch.matmul, torch.linalg.cholesky, partial(torch.linalg.solve_triangular, upper=False)
)
OURS = Library(P.matmul, P.linalg.cholesky, partial(P.linalg.triangular_solve, upper=False))


class Trackers(NamedTuple):
    """A state is a position and then a velocity. Each tracker has a time step of its own."""

    moves: Tensor  # [trackers, 6, 6]: from one state to the next
    kicks: Tensor  # [trackers, 6, 3]: what an acceleration adds to the state
    readings: Tensor  # [times, trackers, 3, 1]


def simulate(count: int, times: int, device: str) -> Trackers:
    step, eye = 0.5 + torch.rand(count, 1, 1, device=device), torch.eye(3, device=device)
    moves = torch.eye(6, device=device).repeat(count, 1, 1)
    moves[:, :3, 3:] = step * eye
    kicks = torch.cat([step**2 / 2 * eye, step * eye], 1)
    pushes, sensor = (torch.tensor(true, device=device) for true in (TRUE_PUSHES, TRUE_SENSOR))
    state, readings = torch.randn(count, 6, 1, device=device), []
    for _ in range(times):
        push, error = torch.randn(2, count, 3, 1, device=device)
        state = moves @ state + (kicks * pushes) @ push
        readings.append(state[:, :3] + sensor @ error)
    return Trackers(moves, kicks, torch.stack(readings))


def surprise(library: Library, trackers: Trackers, pushes: Tensor, sensor: Tensor) -> Tensor:
    """Minus the log-likelihood of a reading, on average, and up to a constant."""
    matmul, moves, kicks = library.matmul, trackers.moves, trackers.kicks * pushes
    process_noise, sensor_noise = matmul(kicks, kicks.mT), sensor @ sensor.T
    state = torch.zeros_like(moves[..., :1])
    covariance = torch.eye(6, device=moves.device).expand_as(moves)
    total = 0
    for reading in trackers.readings:
        state = matmul(moves, state)
        covariance = matmul(matmul(moves, covariance), moves.mT) + process_noise
        factor = library.cholesky(covariance[:, :3, :3] + sensor_noise)
        white = library.solve_lower(factor, reading - state[:, :3])
        gain = library.solve_lower(factor, covariance[:, :3])
        state, covariance = state + matmul(gain.mT, white), covariance - matmul(gain.mT, gain)
        total = total + white.square().sum() / 2 + factor.diagonal(0, 1, 2).log().sum()
    return total / (len(trackers.readings) * len(moves))


def fit(library: Library, trackers: Trackers, steps: int) -> tuple[Tensor, Tensor]:
    """The sizes of the pushes, and the covariance of the sensors."""
    device = trackers.moves.device
    log_pushes = torch.zeros(3, device=device, requires_grad=True)
    sensor = torch.eye(3, device=device, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [log_pushes, sensor], max_iter=steps, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        loss = surprise(library, trackers, log_pushes.exp(), sensor)
        loss.backward()
        return loss

    optimiser.step(evaluate)
    return log_pushes.detach().exp().cpu(), (sensor @ sensor.T).detach().cpu()


def seconds_for_a_gradient(library: Library, trackers: Trackers) -> float:
    pushes = torch.ones(3, device=trackers.moves.device, requires_grad=True)
    times = []
    for _ in range(4):
        began = time.perf_counter()
        torch.autograd.grad(surprise(library, trackers, pushes, pushes.diag()), pushes)[0].cpu()
        times.append(time.perf_counter() - began)
    return min(times)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trackers", type=int, help="default: 5,000, or 200,000 on a GPU")
    parser.add_argument("--times", type=int, default=20, help="readings of each tracker")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(argv)

    torch.manual_seed(0)
    count = args.trackers or (5000 if args.device == "cpu" else 200_000)
    trackers = simulate(count, args.times, args.device)
    true_pushes, true_sensor = torch.tensor(TRUE_PUSHES), torch.tensor(TRUE_SENSOR)
    allowed = 0.002 + 5 / (count * args.times) ** 0.5  # some standard errors of the estimates
    print(f"{count} trackers with {args.times} readings each; true pushes {TRUE_PUSHES}\n")
    for name, library, context in [
        ("torch", TORCH, nullcontext),
        ("accelerate", TORCH, P.accelerate),
        ("P.linalg", OURS, nullcontext),
    ]:
        with context():
            seconds = seconds_for_a_gradient(library, trackers)
            pushes, covariance = fit(library, trackers, args.steps)
        errors = [pushes - true_pushes, (covariance - true_sensor @ true_sensor.T).flatten()]
        error = torch.cat(errors).abs().max().item()
        found = ", ".join(f"{push:.3f}" for push in pushes)
        print(
            f"{name:<11}{1e3 * seconds:7.1f} ms a gradient   pushes {found}; all within {error:.4f}"
        )
        if not error < allowed:
            raise SystemExit(f"{name} did not reach the true noise; try more --steps")


if __name__ == "__main__":
    main()
