"""Results as Markdown tables."""

from __future__ import annotations

from collections.abc import Iterable
from statistics import geometric_mean

from .compilers import COMPILERS
from .measure import Result


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    body = list(rows)
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * width for width in widths], *body]
    return "\n".join(
        "| " + " | ".join(cell.ljust(w) for cell, w in zip(line, widths, strict=True)) + " |"
        for line in lines
    )


def _ms(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e3:.3f}"


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def by_group(results: list[Result]) -> dict[str, list[Result]]:
    return {r.group: [s for s in results if s.group == r.group] for r in results}


def cases_table(results: list[Result]) -> str:
    names = list(dict.fromkeys(name for result in results for name in result.seconds))
    header = ["case", "mode", *(f"{name} ms" for name in [*names, "floor"])]
    header += ["vs torch", "vs best", "extra MB", "torch's"]
    return table(
        header,
        (
            [
                r.name,
                r.mode,
                *(_ms(r.seconds.get(name)) for name in names),
                _ms(r.floor),
                *(_times(r.speed_up(peer)) for peer in ("torch", "best")),
                *(
                    f"{r.extra_bytes[k] / 1e6:.1f}" if k in r.extra_bytes else ""
                    for k in ("ours", "torch")
                ),
            ]
            for r in results
        ),
    )


def summary_table(results: list[Result]) -> str:
    def row(group: str, members: list[Result]) -> list[str]:
        compared = [r for r in members if r.speed_up("torch")]
        if not compared:
            return [
                group,
                "",
                "",
                "",
                _times(geometric_mean(r.floors for r in members)),
            ]
        worst = min(compared, key=lambda r: r.speed_up("torch"))
        return [
            group,
            *(_times(geometric_mean(r.speed_up(p) for r in compared)) for p in ("torch", "best")),
            f"{_times(worst.speed_up('torch'))} ({worst.name} {worst.mode})",
            _times(geometric_mean(r.floors for r in members)),
        ]

    header = ["group", "vs torch", "vs best peer", "worst vs torch", "time / floor"]
    return table(header, (row(*item) for item in by_group(results).items()))


def _sweep_means(results: list[Result], peers: list[str]) -> str:
    def over_floor(members: list[Result], mode: str) -> str:
        ratios = [r.floors for r in members if r.mode == mode]
        return f"{geometric_mean(ratios):.2f}" if ratios else ""

    return table(
        ["group", "forward / floor", "backward / floor", *(f"vs {peer}" for peer in peers)],
        (
            [
                group,
                *(over_floor(members, mode) for mode in ("forward", "backward")),
                *(_times(geometric_mean(r.speed_up(peer) for r in members)) for peer in peers),
            ]
            for group, members in by_group(results).items()
        ),
    )


def _sweep_losses(results: list[Result], peer: str) -> str:
    ratios = [result.speed_up(peer) for result in results]
    counts = {bound: sum(ratio < bound for ratio in ratios) for bound in (0.9, 0.7)}
    under = (f"{n} ({n / len(ratios):.1%}) under {bound}x" for bound, n in counts.items())
    return f"vs {peer}: of {len(ratios)}, {' and '.join(under)}; the worst {min(ratios):.2f}x"


def _sweep_cases(results: list[Result]) -> str:
    return table(
        ["case", "mode", "call", "ms", "/ floor", "vs best", "peer", "kernels"],
        (
            [
                r.name,
                r.mode,
                r.call,
                _ms(r.seconds["ours"]),
                f"{r.floors:.2f}",
                _times(r.speed_up("best")),
                r.best_peer,
                " ".join(line.split()[2] for line in r.kernels),
            ]
            for r in results
        ),
    )


def sweep_tables(results: list[Result], every_case: bool) -> list[str]:
    """The groups' means, the shares of losses, and the cases that lose or all of them."""
    compiled = any(name in COMPILERS for result in results for name in result.seconds)
    peers = ["eager", "best"] if compiled else ["eager"]
    losers = sorted(
        (r for r in results if r.speed_up("best") < 0.9), key=lambda r: r.speed_up("best")
    )
    listed = results if every_case else losers
    parts = [_sweep_means(results, peers), "\n".join(_sweep_losses(results, p) for p in peers)]
    return [*parts, _sweep_cases(listed)] if listed else parts


def call_cost_table(costs: dict[str, dict[str, float]]) -> str:
    return table(
        ["4x4 matmul", "ours us", "torch us", "ours / torch"],
        (
            [
                mode,
                f"{t['ours'] * 1e6:.2f}",
                f"{t['torch'] * 1e6:.2f}",
                _times(t["ours"] / t["torch"]),
            ]
            for mode, t in costs.items()
        ),
    )
