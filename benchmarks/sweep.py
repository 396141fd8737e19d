"""Times cases that are drawn from seeds, and so were not tuned for, checking every result first."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import product
from typing import Any

import torch
from tqdm import tqdm

from torch_paddle_ops import _thresholds

from . import report
from .ahead import compile_ahead
from .cases import Case, from_entry
from .draws import draw
from .measure import Result, measure
from .options import add_shared_options, check_options, machine, save

Run = dict[str, Any]  # one seed on one number of threads, as it is saved


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    add("seeds", type=int, nargs="*", default=[0], metavar="SEED", help="(default: 0)")
    add("--only", nargs="+", default=[], metavar="NAME", help="groups or cases (default: all)")
    add("--mode", choices=["forward", "backward"], help="(default: both)")
    add("--compilers", action="store_true", help="add torch.compile, and JAX in forward mode")
    add("--threads", type=int, nargs="+", default=[torch.get_num_threads()], help="CPU threads")
    add("--all", action="store_true", help="list every case, and not only those that lose")
    add_shared_options(parser, seconds=0.3)
    return parser


def _is_chosen(args: argparse.Namespace, case: Case | Result, mode: str) -> bool:
    named = not args.only or case.name in args.only or case.group in args.only
    return named and args.mode in (None, mode)


def _cases(seed: int, device: str) -> list[Case]:
    return [from_entry(entry, device) for entry in draw(seed)]


def _work(args: argparse.Namespace, seed: int) -> list[tuple[Case, str]]:
    cases = _cases(seed, args.device)
    return [(case, mode) for case in cases for mode in case.modes if _is_chosen(args, case, mode)]


def _compilers(args: argparse.Namespace, mode: str) -> list[str]:
    """JAX fuses a whole backward step, which no operator that autograd calls can do."""
    if not args.compilers:
        return []
    return ["compile", "jax"] if mode == "forward" else ["compile"]


def _prepare(args: argparse.Namespace) -> None:
    work = [pair for seed in args.seeds for pair in _work(args, seed)]
    jobs = [(case, mode, _compilers(args, mode)) for case, mode in work]
    for threads in args.threads:
        torch.set_num_threads(threads)
        compile_ahead(jobs, args.prepare, dict(args.limit))


def _time_into(run: Run, args: argparse.Namespace) -> Iterator[None]:
    """Pauses after each measurement, so that an interrupted sweep has saved what it measured."""
    for case, mode in tqdm(_work(args, run["seed"]), leave=False, disable=None):
        try:
            result = measure(case, mode, args.seconds, _compilers(args, mode), brief=True)
            run["results"].append(asdict(result))
        except AssertionError as error:
            run["wrong"].append(str(error))
        yield


def _print(run: Run, args: argparse.Namespace) -> None:
    results = [Result(**entry) for entry in run["results"]]
    results = [result for result in results if _is_chosen(args, result, result.mode)]
    parts = report.sweep_tables(results, args.all) if results else []
    title = f"Seed {run['seed']}: {run['machine']}"
    print(title, *parts, *run["wrong"], sep="\n\n", end="\n\n", flush=True)


def _sweep(args: argparse.Namespace) -> list[Run]:
    torch.set_float32_matmul_precision("highest")
    runs: list[Run] = []
    for seed, threads in product(args.seeds, args.threads):
        torch.set_num_threads(threads)
        runs.append({"seed": seed, "machine": machine(args.device), "results": [], "wrong": []})
        with _thresholds.limits(args.device, **dict(args.limit)):
            for _ in _time_into(runs[-1], args):
                save(args.json, runs)
        _print(runs[-1], args)
    return runs


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    if args.load:
        for path in args.load:
            for run in json.loads(path.read_text()):
                _print(run, args)
        return
    cases = [case for seed in args.seeds for case in _cases(seed, args.device)]
    check_options(parser, args.device, args.only, {n for c in cases for n in (c.name, c.group)})
    if args.prepare:
        _prepare(args)
    elif any(run["wrong"] for run in _sweep(args)):
        sys.exit("some results differ from their peers'")


if __name__ == "__main__":
    main()
