"""Runs many seeds of each differential check, and fails if any kernel variant never ran."""

from __future__ import annotations

import argparse
import ctypes
import multiprocessing
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial

import torch
from tqdm import tqdm

from tests.differential import (
    check_seed,
    hard_matrices,
    hard_spectra,
    hard_systems,
    special_values,
    transparency,
)
from torch_paddle_ops import _native
from torch_paddle_ops._build import libraries

from . import census
from .programs import NO_FALLBACK

M_PERTURB = -6  # glibc then fills each new block with the complement of a byte
# Each check, and how many random problems are drawn for each one of its seeds.
OTHER_CHECKS = {
    "hard matrices": (hard_matrices.check_seed, 200),
    "hard systems": (hard_systems.check_seed, 200),
    "hard spectra": (hard_spectra.check_seed, 200),
    "transparency": (transparency.check_seed, 4),
    "special values": (special_values.check_seed, 500),
}


def can_count(target: str) -> bool:
    return target == "cuda" or platform.machine() == "x86_64"


def run_seeds(target: str, seeds: range) -> tuple[list[str], set[str]]:
    torch.set_num_threads(1)
    # Outputs and scratch start as numbers near 1e38, so a kernel that reads them first fails.
    ctypes.CDLL(None).mallopt(M_PERTURB, 0x81)
    if not can_count(target):
        _native.use_isa(target)
    failures = []
    with census.watching(target) if can_count(target) else nullcontext(set()) as ran:
        for seed in seeds:
            try:
                check_seed(seed, "cuda" if target == "cuda" else "cpu")
            except AssertionError as error:
                failures.append(str(error))
    return failures, ran


def soak(target: str, seeds: range, jobs: int) -> bool:
    unreached = census.variants(target) if can_count(target) else set()
    known, failed = len(unreached), 0
    pieces = [seeds[first : first + 1000] for first in range(0, len(seeds), 1000)]
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        results = pool.map(partial(run_seeds, target), pieces)
        for failures, ran in tqdm(results, target, len(pieces), leave=False):
            unreached -= ran
            failed += len(failures)
            for failure in failures:
                print(failure, flush=True)
    for name in sorted(unreached):
        print("never ran:", name)
    counted = (
        f"{known - len(unreached)} of {known} variants ran"
        if known
        else "variants are counted only on x86-64"
    )
    print(f"{target}: {len(seeds)} problems, {failed} failed; {counted}")
    return not failed and not unreached


def run_other_seed(name: str, target: str, seed: int) -> str | None:
    torch.set_num_threads(1)
    try:
        OTHER_CHECKS[name][0](seed, "cuda" if target == "cuda" else "cpu")
    except AssertionError as error:
        return str(error)
    return None


def soak_other(name: str, target: str, seeds: range, jobs: int) -> bool:
    start = None if target == "cuda" else partial(_native.use_isa, target)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), start) as pool:
        results = pool.map(partial(run_other_seed, name, target), seeds, chunksize=20)
        failures = list(filter(None, tqdm(results, name, len(seeds), leave=False)))
    print(*failures, f"{target}: {len(seeds)} seeds of {name}, {len(failures)} failed", sep="\n")
    return not failures


def main() -> None:
    present = [libraries.chosen_isa(), *["cuda"] * torch.cuda.is_available()]
    parser = argparse.ArgumentParser(prog="python -m tools.soak", description=__doc__)
    parser.add_argument("--on", nargs="+", choices=[*libraries.supported_isas(), "cuda"])
    parser.add_argument("--problems", type=int, help="default: 200,000, or 50,000 on a GPU")
    parser.add_argument("--first", type=int, default=0, help="the first problem's seed")
    parser.add_argument("--jobs", type=int, default=min(16, os.cpu_count() or 1))
    args, passed = parser.parse_args(), True
    os.environ["PYTHONWARNINGS"] = NO_FALLBACK  # for the workers
    for target in args.on or present:
        count = args.problems or (50_000 if target == "cuda" else 200_000)
        passed &= soak(target, range(args.first, args.first + count), args.jobs)
        for name, (_, rarity) in OTHER_CHECKS.items():
            seeds = range(args.first, args.first + count // rarity)
            passed &= soak_other(name, target, seeds, args.jobs)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
