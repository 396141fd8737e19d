"""Results as pictures."""

from __future__ import annotations

import textwrap
from pathlib import Path
from statistics import geometric_mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .measure import Result

Bars = dict[str, tuple[float | None, float | None]]  # for each label: eager, and compiled
BLUE, ORANGE = "#4a90c4", "#e07b1a"


def _as_speed_ups(panel: Axes, title: str, most: float) -> None:
    panel.set(xscale="log", title=textwrap.fill(title, 50), xlabel="times faster")
    panel.set_xlim(0.5, 2 * most)
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.xaxis.set_minor_formatter("")
    panel.axvline(1, color="black", linewidth=0.8)
    panel.spines[["top", "right"]].set_visible(False)


def draw_overview(machines: dict[str, dict[str, Bars]], path: Path) -> None:
    """A column for each machine, and a row for each kind of thing that was timed on them."""
    kinds = next(iter(machines.values()))
    heights = [len(bars) for bars in kinds.values()]
    figure = Figure(figsize=(4 * len(machines) + 2.5, 2 + 0.3 * sum(heights)), layout="constrained")
    grid = figure.subplots(
        len(kinds), len(machines), sharex=True, sharey="row", squeeze=False, height_ratios=heights
    )
    pairs = (
        pair for timed in machines.values() for bars in timed.values() for pair in bars.values()
    )
    legend, most = {}, max(ratio or 1 for pair in pairs for ratio in pair)
    for column, (machine, timed) in zip(grid.T, machines.items(), strict=True):
        for panel, (kind, bars) in zip(column, timed.items(), strict=True):
            for row, ratios in enumerate(bars.values()):
                both = zip(ratios, (BLUE, ORANGE), ("eager", "compiled"), strict=True)
                drawn = [bar for bar in both if bar[0]]
                for place, (ratio, colour, label) in enumerate(drawn):
                    y = row + 0.4 * place - 0.2 * (len(drawn) - 1)
                    legend[label] = panel.barh(y, ratio - 1, left=1, height=0.38, color=colour)
                    panel.text(max(ratio, 1) * 1.06, y, f"{ratio:.1f}x", va="center", fontsize=7.5)
                if not drawn:
                    panel.text(1.06, row, "torch runs out of memory", va="center", fontsize=7.5)
            panel.set_yticks(range(len(bars)), list(bars), fontsize=9)
            panel.set_ylim(len(bars) - 0.4, -0.6)
            _as_speed_ups(panel, f"{kind}, {machine}", most)
            panel.label_outer()
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def draw_cases(runs: dict[str, list[Result]], path: Path) -> None:
    """One panel for each machine; a case's bar is the geometric mean over its modes."""
    timed = [[r for r in results if r.speed_up("torch")] for results in runs.values()]
    cases = list(dict.fromkeys((r.group, r.name) for results in timed for r in results))
    figure = Figure(figsize=(5.2 * len(runs) + 1.2, 1.4 + 0.23 * len(cases)), layout="constrained")
    panels = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for panel, title, results in zip(panels, runs, timed, strict=True):
        for row, case in enumerate(cases):
            if modes := [r for r in results if (r.group, r.name) == case]:
                torch, best = (
                    geometric_mean(r.speed_up(p) for r in modes) for p in ("torch", "best")
                )
                bar = panel.barh(row, torch - 1, left=1, color=BLUE, height=0.7)
                (mark,) = panel.plot(best, row, "D", color=ORANGE, markersize=4)
                panel.text(max(torch, 1) * 1.08, row, f"{torch:.1f}x", va="center", fontsize=8)
        _as_speed_ups(panel, title, max((r.speed_up("torch") for r in results), default=1))
    panels[0].set_yticks(
        range(len(cases)), [f"{group}: {name}" for group, name in cases], fontsize=8
    )
    panels[0].set_ylim(len(cases) - 0.4, -0.6)
    if cases:
        labels = ["than torch's own call", "than the best peer"]
        figure.legend([bar, mark], labels, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def draw_cloud(runs: dict[str, list[tuple[str, int, float]]], path: Path) -> None:
    """One panel for each device, from each problem's dtype, multiply-adds and speed-up."""
    figure = Figure(figsize=(5.8 * len(runs), 4.2), layout="constrained")
    panels = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    dtypes = sorted({dtype for points in runs.values() for dtype, _, _ in points})
    for panel, (device, points) in zip(panels, runs.items(), strict=True):
        for dtype in dtypes:
            own = [point for point in points if point[0] == dtype]
            panel.scatter([p[1] for p in own], [p[2] for p in own], s=9, alpha=0.75, label=dtype)
        panel.set(xscale="log", yscale="log", title=device.upper(), xlabel="multiply-adds")
        panel.yaxis.set_major_formatter("{x:g}x")
        panel.axhline(1, color="black", linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("times faster than torch.matmul")
    panels[0].legend(fontsize=8, frameon=False, loc="upper left")
    figure.savefig(path, dpi=110)
