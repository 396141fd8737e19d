"""Times the solves and the factorisations over sizes and dtypes, checking every result first."""

from __future__ import annotations

import argparse
import dataclasses
import json
import random
from itertools import product
from statistics import geometric_mean

import torch
from tqdm import tqdm

from torch_paddle_ops import _thresholds

from .ahead import Job, compile_ahead
from .cases import Case
from .measure import Result, measure
from .options import add_shared_options, check_options, machine, save
from .peers import SYSTEMS
from .report import table
from .spectral_peers import FORMULAS

SIZES = [2, 3, 4, 6, 8, 9, 12, 16, 24, 32]
DTYPES = ["float32", "float64", "complex64", "complex128"]
FAMILIES = {"systems": list(SYSTEMS), "spectra": list(FORMULAS)}
# Of the matrices. The peers would take seconds for as many spectra as systems.
MEGABYTES = {"systems": {"cpu": 4, "cuda": 64}, "spectra": {"cpu": 0.5, "cuda": 16}}
# On a GPU, torch takes QR one matrix after another, and would need minutes for a batch. So it is
# timed on this many, and its time is scaled up.
TORCHS_QR_BATCH = 200


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.linalg", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="operators, systems or spectra (default: all)")
    add("--sizes", type=int, nargs="+", default=SIZES)
    add("--dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    add("--megabytes", type=float, help="of each case's matrices")
    add("--seed", type=int, default=0, help="draws each system's right-hand sides: 1, 3 or n")
    add("--mode", choices=["forward", "backward"], help="(default: both)")
    add("--jax", action="store_true", help="add jitted JAX as a peer")
    add("--all", action="store_true", help="list every case, and not only those that lose")
    add_shared_options(parser, seconds=0.1)
    return parser


def make_case(
    op: str, n: int, dtype_name: str, seed: int, device: str, megabytes: float | None = None
) -> Case:
    dtype = getattr(torch, dtype_name)
    megabytes = megabytes or MEGABYTES["systems" if op in SYSTEMS else "spectra"][device]
    batch = max(1, int(megabytes * 2**20) // (n * n * dtype.itemsize))
    matrix = [batch, n, n]
    sides = [batch, n, random.Random(f"{seed} {op} {n} {dtype_name}").choice([1, 3, n])]
    shapes = {
        "solve": [matrix, sides],
        "triangular_solve": [matrix, sides],
        "cholesky_solve": [sides, matrix],
    }
    chosen = shapes.get(op, [matrix])
    name = f"{op} {dtype_name} n={n}" + f" k={sides[-1]}" * (len(chosen) > 1)
    return Case(name, op, op, chosen, dtype, [], {}, device)


def _for_torch(case: Case) -> Case:
    if (case.op, case.device) != ("qr", "cuda"):
        return case
    return dataclasses.replace(case, shapes=[[TORCHS_QR_BATCH, *case.shapes[0][1:]]])


def _measure(case: Case, mode: str, seconds: float, compilers: list[str]) -> Result:
    part = _for_torch(case)
    if part is case:
        return measure(case, mode, seconds, compilers, brief=True)
    whole = measure(case, mode, seconds, compilers, brief=True, checked_batch=TORCHS_QR_BATCH)
    each = measure(part, mode, seconds, brief=True).seconds["torch"] / TORCHS_QR_BATCH
    return dataclasses.replace(whole, seconds=whole.seconds | {"torch": each * case.shapes[0][0]})


def size_of(result: Result) -> int:
    return int(result.name.split()[2].removeprefix("n="))


def _summary(results: list[Result]) -> str:
    def row(label: str, sizes: str, members: list[Result]) -> list[str]:
        def mean(values: list[float], unit: str = "x") -> str:
            return f"{geometric_mean(values):.2f}{unit}" if values else ""

        forward = [r for r in members if r.mode == "forward"]
        return [
            label,
            sizes,
            mean([r.speed_up("best") for r in members]),
            mean([r.speed_up("best") for r in forward]),
            f"{min(r.speed_up('eager') for r in members):.2f}x",
            mean([r.floors for r in forward], ""),
            mean([r.floors for r in forward if "complex" not in r.name], ""),
        ]

    groups = {op: [op] for op in (*SYSTEMS, *FORMULAS)}
    groups |= {"systems but qr": [op for op in SYSTEMS if op != "qr"]} | FAMILIES
    bands = {"up to 8": range(9), "9 to 32": range(9, 33), "over 32": range(33, 1 << 30)}
    rows = [
        row(label, band, members)
        for (band, sizes), (label, ops) in product(bands.items(), groups.items())
        if (members := [r for r in results if r.group in ops and size_of(r) in sizes])
    ]
    header = ["operators", "n", "vs best peer", "forward", "worst vs torch"]
    return table([*header, "forward / floor", "real forward / floor"], rows)


def _cases(results: list[Result]) -> str:
    def row(r: Result) -> list[str]:
        ratios = (f"{r.speed_up(peer):.2f}x" for peer in ("eager", "best"))
        ours = r.seconds["ours"]
        return [r.name, r.mode, f"{ours * 1e3:.3f}", f"{r.floors:.2f}", *ratios]

    return table(["case", "mode", "ms", "/ floor", "vs torch", "vs best"], map(row, results))


def _jobs(args: argparse.Namespace) -> list[Job]:
    ops = [op for name in args.names or FAMILIES for op in FAMILIES.get(name, [name])]
    grid = product(ops, args.sizes, args.dtypes)
    cases = [make_case(*choice, args.seed, args.device, args.megabytes) for choice in grid]
    modes = [args.mode] if args.mode else ["forward", "backward"]
    return list(product(cases, modes, [["jax"] * args.jax]))


def _run(args: argparse.Namespace) -> dict:
    torch.set_float32_matmul_precision("highest")
    with _thresholds.limits(args.device, **dict(args.limit)):
        results = [
            _measure(case, mode, args.seconds, compilers)
            for case, mode, compilers in tqdm(_jobs(args), leave=False, disable=None)
        ]
    return {"machine": machine(args.device), "results": list(map(dataclasses.asdict, results))}


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    known = {*SYSTEMS, *FORMULAS, *FAMILIES}
    check_options(parser, "cpu" if args.load else args.device, args.names, known)
    if args.prepare:
        return compile_ahead(_jobs(args), args.prepare, dict(args.limit))
    runs = [json.loads(path.read_text()) for path in args.load] if args.load else [_run(args)]
    save(args.json, runs[0])
    results = [Result(**entry) for run in runs for entry in run["results"]]
    listed = [r for r in results if args.all or r.speed_up("best") < 1]
    tables = [_cases(listed)] * bool(listed) + [_summary(results)]
    print(runs[0]["machine"], *tables, sep="\n\n")


if __name__ == "__main__":
    main()
