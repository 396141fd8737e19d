"""Times the suite against plain torch, checking every result first."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
from pathlib import Path

import torch
from tqdm import tqdm

from torch_paddle_ops import _thresholds

from . import cases, charts, report
from .ahead import Job, compile_ahead
from .compilers import COMPILERS
from .measure import Result, call_cost, measure
from .options import add_shared_options, check_options, machine, save
from .peers import OPERATORS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="groups or cases to run (default: all)")
    add("--compilers", action="store_true", help="add torch.compile, JAX and LIBXSMM as peers")
    add("--threads", type=int, help="CPU threads (default: torch's)")
    add("--suite", type=Path, default=cases.SUITE, help="another file in the format of suite.json")
    add("--chart", type=Path, help="draw them here (.png or .svg)")
    add_shared_options(parser, seconds=1.0)
    return parser


def _is_chosen(names: list[str], case: cases.Case | Result) -> bool:
    return not names or case.name in names or case.group in names


def _jobs(args: argparse.Namespace, parser: argparse.ArgumentParser) -> list[Job]:
    suite = [case for case in cases.load(args.suite, args.device) if case.op in OPERATORS]
    known = {"calls"} | {name for case in suite for name in (case.name, case.group)}
    check_options(parser, args.device, args.names, known)
    compilers = list(COMPILERS) if args.compilers else []
    chosen = [case for case in suite if _is_chosen(args.names, case)]
    return [(case, mode, compilers) for case in chosen for mode in case.modes]


def _run(args: argparse.Namespace, jobs: list[Job]) -> dict:
    results = []
    with _thresholds.limits(args.device, **dict(args.limit)), tqdm(jobs, leave=False) as progress:
        for case, mode, compilers in progress:
            progress.set_description(f"{case.name} {mode}")
            results.append(dataclasses.asdict(measure(case, mode, args.seconds, compilers)))
    calls = "calls" in args.names or (not args.names and args.device == "cpu")
    return {
        "machine": machine(args.device),
        "results": results,
        "calls": call_cost(args.seconds) if calls else {},
    }


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the memory profiler's chatter
    if args.threads:
        torch.set_num_threads(args.threads)
    torch.set_float32_matmul_precision("highest")
    if args.prepare:
        return compile_ahead(_jobs(args, parser), args.prepare, dict(args.limit))
    saved = [json.loads(path.read_text()) for path in args.load or ()]
    runs = saved or [_run(args, _jobs(args, parser))]
    save(args.json, runs[0])
    charted = {}
    for run in runs:
        results = [Result(**entry) for entry in run["results"]]
        results = charted[run["machine"]] = [r for r in results if _is_chosen(args.names, r)]
        tables = [report.cases_table(members) for members in report.by_group(results).values()]
        tables += [report.call_cost_table(run["calls"])] if run["calls"] else []
        tables += [report.summary_table(results)] if results else []
        print(run["machine"], *tables, sep="\n\n", end="\n\n")
    if args.chart:
        args.chart.parent.mkdir(parents=True, exist_ok=True)
        charts.draw_cases(charted, args.chart)


if __name__ == "__main__":
    main()
