"""Time per iteration: a long solve minus a short one, which cancels the cost of a call."""

from statistics import geometric_mean
from types import ModuleType

import peers
import table
from timing import best_seconds
from worker import measure
from workloads import LARGE, load

SHORT, LONG = 10, 70
TARGETS = {"scipy": 2.5}
RANKS = "pykernels_ranks"


def iteration_ms(peer: ModuleType, problem: str) -> float:
    iterate = peer.prepare(*load(problem))

    def solve(count: int) -> None:
        if (made := iterate(count)) != count:
            raise SystemExit(f"{problem} ended after {made} of {count} iterations")

    long = best_seconds(lambda: solve(LONG), repeat=3)
    short = best_seconds(lambda: solve(SHORT), repeat=3)
    return 1e3 * (long - short) / (LONG - SHORT)


def report(problems: list[str] | None) -> None:
    speedups: dict[str, list[float]] = {
        peer: [] for peer in peers.having("prepare") if peer != "pykernels"
    }
    headings = [heading for peer in speedups for heading in (peer, "speed-up")]
    table.start("One iteration, in ms", "problem", "pykernels", *headings)
    for problem in problems or LARGE:
        ours = measure("pykernels", iteration_ms, problem)
        cells: list[str | float] = []
        for peer, ratios in speedups.items():
            theirs = measure(peer, iteration_ms, problem)
            ratios.append(theirs / ours)
            cells += theirs, f"{theirs / ours:.2f}x"
        table.row(problem, ours, *cells)

    table.start("One iteration, geometric mean", "peer", "speed-up", "target")
    for peer, ratios in speedups.items():
        mean = geometric_mean(ratios)
        cells = table.at_least(mean, TARGETS[peer]) if peer in TARGETS else (f"{mean:.2f}x", "")
        table.row(peer, *cells)
    if RANKS in speedups:
        _report_ranks({peer: geometric_mean(ratios) for peer, ratios in speedups.items()})


def _report_ranks(times: dict[str, float]) -> None:
    """`times` are relative to that of pykernels on threads."""
    table.start("One iteration on ranks of one thread, geometric mean", "ratio", "is", "target")
    table.row("ranks / threads", *table.at_most(times[RANKS], 1.15))
    if "petsc" in times:
        table.row("petsc / ranks", *table.at_least(times["petsc"] / times[RANKS], 1))
