"""Rewrites the docs' tables and chart from the results that `record.py` has saved.

A page marks each with `<!-- name device -->` and `<!-- end -->`, where the name is in `BLOCKS`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from . import accuracy, charts, linalg, steps
from .layouts import Outcome
from .measure import Result
from .record import COMMANDS, LAYOUTS, RESULTS, command
from .report import by_group

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs/performance.md"]
DEVICES = {"cpu": "CPU", "cuda": "H100"}
LOSS = 0.95  # closer calls are within the noise
GROUPS = {
    "matmul": "products of small or broadcast matrices",
    "dtypes": "integer, 16-bit and complex products",
    "dense": "products of larger matrices",
    "slogdet": "slogdet, up to 64x64",
    "slogdet_large": "slogdet of one large matrix",
    "det": "det",
    "inv": "inv",
    "linalg": "solves, Cholesky and QR",
    "spectra": "eigh, SVD and matrix functions",
    "dot": "dot and vecdot",
    "broadcast": "elementwise operators",
}


def _load(device: str, name: str) -> Any:
    return json.loads((RESULTS / device / f"{name}.json").read_text())


def _results(device: str, name: str) -> list[Result]:
    saved = _load(device, name)
    runs = saved if isinstance(saved, list) else [saved]
    return [Result(**entry) for run in runs for entry in run["results"]]


def _outcomes(device: str, operator: str) -> list[Outcome]:
    return [Outcome(**entry) for entry in _load(device, operator)["outcomes"]]


def _number(value: float) -> str:
    digits = 0 if value >= 9.95 else 1 if value >= 1.995 else 2 if value >= 0.1 else 3
    return f"{value:,.{digits}f}"


def _times(ratio: float | None) -> str:
    return f"{_number(ratio)}x" if ratio else "-"


def _ms(seconds: float | None) -> str:
    return _number(seconds * 1e3) if seconds else "fails"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _mean(results: list[Result], peer: str) -> float:
    return geometric_mean(ratio for r in results if (ratio := r.speed_up(peer)))


def _worst(results: list[Result], peer: str) -> float:
    return min(ratio for r in results if (ratio := r.speed_up(peer)))


def _mean_of_programs(device: str, mode: str) -> float:
    times = _load(device, "programs")["steps"].values()
    return geometric_mean(ratio for each in times if (ratio := steps.speed_up(each, mode)))


def headline() -> str:
    def on_both(mode: str) -> str:
        cpu, gpu = (_number(_mean_of_programs(device, mode)) for device in DEVICES)
        return f"**{cpu} times as fast** on one CPU thread, and **{gpu} times** on an H100"

    return (
        f"Whole training steps of such programs are {on_both('eager')}.\n"
        f"With `torch.compile` on both sides, they are {on_both('compiled')}."
    )


def machines() -> str:
    return "\n".join(f"- **{DEVICES[d]}:** {_load(d, 'suite')['machine']}" for d in DEVICES)


def _steps(name: str, device: str) -> list[list[str]]:
    def cells(times: steps.Times, mode: str) -> list[str]:
        both = [_ms(times.get(label)) for label in steps.MODES[mode]]
        return [*both, _times(steps.speed_up(times, mode))]

    timed = _load(device, name)["steps"].items()
    return [[f"`{step}`", *cells(t, "eager"), *cells(t, "compiled")] for step, t in timed]


_STEP_COLUMNS = ["torch, ms", "with us", "speed-up", "compiled, ms", "with us", "speed-up"]


def programs(device: str) -> str:
    eager, compiled = (f"**{_times(_mean_of_programs(device, mode))}**" for mode in steps.MODES)
    means = ["geometric mean", "", "", eager, "", "", compiled]
    return _table([DEVICES[device], *_STEP_COLUMNS], [*_steps("programs", device), means])


def libraries(device: str) -> str:
    return _table([DEVICES[device], *_STEP_COLUMNS], _steps("libraries", device))


def _summary(title: str, groups: dict[str, list[Result]]) -> str:
    def row(label: str, members: list[Result]) -> list[str]:
        ratios = _mean(members, "torch"), _mean(members, "best"), _worst(members, "torch")
        return [label, *map(_times, ratios), _number(geometric_mean(r.floors for r in members))]

    header = [title, "vs torch", "vs best", "worst vs torch", "time / floor"]
    return _table(header, (row(*group) for group in groups.items()))


def groups(device: str) -> str:
    found = by_group(_results(device, "suite"))
    return _summary(DEVICES[device], {label: found[group] for group, label in GROUPS.items()})


def drawn(device: str) -> str:
    found = by_group(_results(device, "drawn"))
    return _summary(DEVICES[device], {f"`{group}`": found[group] for group in found})


def cases(device: str) -> str:
    results = _results(device, "suite")

    def row(name: str) -> list[str]:
        modes = [r for r in results if r.name == name]
        return [
            f"`{name}`",
            f"`{modes[0].call}`",
            " / ".join(_ms(r.seconds["ours"]) for r in modes),
            *(" / ".join(_times(r.speed_up(peer)) for r in modes) for peer in ("torch", "best")),
            f"{max(r.extra_bytes['ours'] for r in modes) / 1e6:.0f}",
        ]

    header = ["case", "call", "ms", "vs torch", "vs best", "extra MB"]
    return _table(header, map(row, dict.fromkeys(r.name for r in results)))


def sizes(device: str) -> str:
    def row(label: str, members: list[Result]) -> list[str]:
        bands = [
            [r for r in members if (linalg.size_of(r) > 8) == large] for large in (False, True)
        ]
        means = (_times(_mean(band, "best")) for band in bands)
        return [label, *means, _times(_worst(members, "torch"))]

    found = by_group(_results(device, "sizes"))
    header = [DEVICES[device], "vs best, n up to 8", "vs best, larger n", "worst vs torch"]
    return _table(header, (row(f"`{op}`", members) for op, members in found.items()))


def layouts(device: str) -> str:
    def row(operator: str) -> list[str]:
        ratios = [outcome.speed_up for outcome in _outcomes(device, operator)]
        slow = f"{sum(ratio < LOSS for ratio in ratios)} of {len(ratios)}"
        return [f"`{operator}`", _times(geometric_mean(ratios)), slow, _times(min(ratios))]

    return _table([DEVICES[device], "vs torch", "losses", "worst"], map(row, LAYOUTS))


def _timed_calls(device: str) -> Iterator[tuple[float, str, str, str]]:
    """Each measurement's ratio to its best peer, its call, its mode and that peer."""
    for name in ("programs", "libraries"):
        for step, times in _load(device, name)["steps"].items():
            for mode in steps.MODES:
                if ratio := steps.speed_up(times, mode):
                    yield ratio, step, mode, "torch"
    for name in ("suite", "weak_spots", "sizes", "drawn"):
        for r in _results(device, name):
            if ratio := r.speed_up("best"):
                yield ratio, r.call, r.mode, r.best_peer


def losses(device: str) -> str:
    timed = list(_timed_calls(device))
    lost = sorted(call for call in timed if call[0] < LOSS)
    rows = ([f"`{call}`", mode, peer, _times(ratio)] for ratio, call, mode, peer in lost)
    title = f"{DEVICES[device]}: {len(lost)} of {len(timed)} measurements"
    return _table([title, "mode", "faster peer", "our speed"], rows)


def layout_losses(device: str) -> str:
    lost = [(o, op) for op in LAYOUTS for o in _outcomes(device, op) if o.speed_up < LOSS]
    rows = (
        [f"`{op}`", o.dtype, f"`{o.problem}`", _times(o.speed_up)]
        for o, op in sorted(lost, key=lambda pair: pair[0].speed_up)
    )
    return _table([DEVICES[device], "dtype", "operands", "our speed"], rows)


def errors(device: str) -> str:
    return accuracy.summary(_load(device, "accuracy"), DEVICES[device])


def threads(device: str) -> str:
    gains = _load(device, "threads").items()
    rows = ([GROUPS.get(group, group), _times(gain)] for group, gain in gains)
    return _table([DEVICES[device], "two threads against one"], rows)


def tenfold(device: str) -> str:
    growth = _load(device, "tenfold").values()
    time, memory = zip(*growth, strict=True)
    return (
        f"On the {DEVICES[device]}, time grows {geometric_mean(time):.2f} times as much as the "
        f"work on average, and at most {max(time):.2f} times.\nMemory grows at most "
        f"{max(memory):.2f} times as much as the data."
    )


def overhead(device: str) -> str:
    costs = _load(device, "suite")["calls"].items()
    rows = ([mode, *(_number(t[name] * 1e6) for name in ("ours", "torch"))] for mode, t in costs)
    return _table(["a product of two 4x4 matrices", "ours, microseconds", "torch"], rows)


def commands(device: str) -> str:
    rows = ([f"`{name}`", f"`python -m {' '.join(command(name, device))}`"] for name in COMMANDS)
    return _table(["results", "command"], rows)


BLOCKS = {
    block.__name__: block
    for block in (
        *(headline, machines, programs, libraries, groups, cases, sizes, drawn, layouts),
        *(losses, layout_losses, errors, threads, tenfold, overhead, commands),
    )
}


def filled(text: str) -> str:
    def block(found: re.Match[str]) -> str:
        name, *device = found[1].split()
        return f"<!-- {found[1]} -->\n\n{BLOCKS[name](*device)}\n\n<!-- end -->"

    return re.sub(r"<!-- ([\w ]+) -->.*?<!-- end -->", block, text, flags=re.S)


def _bars(device: str) -> dict[str, charts.Bars]:
    found = by_group(_results(device, "suite"))
    timed = _load(device, "programs")["steps"]
    return {
        "Whole programs": {
            name: (steps.speed_up(times, "eager"), steps.speed_up(times, "compiled"))
            for name, times in timed.items()
        },
        "Operators": {label: (_mean(found[g], "torch"), None) for g, label in GROUPS.items()},
    }


def main() -> None:
    for page in PAGES:
        page.write_text(filled(page.read_text()))
    charts.draw_overview({name: _bars(d) for d, name in DEVICES.items()}, ROOT / "docs/speed.png")


if __name__ == "__main__":
    main()
