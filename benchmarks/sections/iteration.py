"""Time per iteration: a long solve minus a short one, which cancels the cost of a call."""

from collections.abc import Callable
from statistics import geometric_mean
from types import ModuleType

import peers
import systems
import table
from timing import best_seconds
from worker import measure, measure_all
from workloads import LARGE, reordered

from sections import kernels

SHORT, LONG = 10, 70
OURS = ("pykernels", "pykernels_ranks")
VARIABLE = ("diffusion3d", "tetrahedra", "elasticity", "neighbours")
SCATTERED = ("tetrahedra", "neighbours")
CHART: str | None = None  # where to draw the table


def each_ms(iterate: Callable[[int], int]) -> float:
    def solve(count: int) -> None:
        if (made := iterate(count)) != count:
            raise SystemExit(f"the solve ended after {made} of {count} iterations")

    long = best_seconds(lambda: solve(LONG), repeat=5)
    short = best_seconds(lambda: solve(SHORT), repeat=5)
    return 1e3 * (long - short) / (LONG - SHORT)


def iteration_ms(peer: ModuleType, problem: str, reorder: bool = False) -> float:
    A, b = systems.load(problem)
    return each_ms(peer.prepare(reordered(A) if reorder else A, b))


def traffic(peer: ModuleType, problem: str) -> list[float | str]:
    """The layout, and the megabytes that an iteration moves by count."""
    result = peer.cg(*systems.load(problem), rtol=0, maxiter=30)
    return [result.layout, result._bytes / 1e6]


def report(problems: list[str] | None) -> None:
    names = [*peers.having("prepare")]
    others = [name for name in names if name not in OURS]
    times: dict[str, dict[str, float]] = {}
    table.start("One iteration, in ms", "problem", *names, "best peer / ours")
    for problem in problems or LARGE:
        row = times[problem] = {name: measure(name, iteration_ms, problem) for name in names}
        row["best"] = min(row[name] for name in others)
        speedup = table.ratio(row["best"] / row["pykernels"])
        table.row(problem, *(row[name] for name in names), speedup)

    _report_traffic(times)
    _report_reordered(times, [name for name in others if name != "scipy"] or others)
    _report_means(times)
    if CHART:
        import chart

        chart.draw(times, ["pykernels", *others], CHART)


def _report_traffic(times: dict[str, dict[str, float]]) -> None:
    axpy_ns = measure("plain_loop", kernels.kernel_ns, "axpy", kernels.LONG)
    bandwidth = kernels.BYTES_AN_ELEMENT["axpy"] * kernels.LONG / axpy_ns
    title = f"Traffic by count, against a plain axpy's {bandwidth:.0f} GB/s"
    table.start(title, "problem", "layout", "MB", "GB/s", "share")
    for problem, row in times.items():
        layout, megabytes = measure_all("pykernels", traffic, problem)
        rate = megabytes / row["pykernels"]
        table.row(problem, layout, megabytes, rate, f"{rate / bandwidth:.0%}")


def _report_reordered(times: dict[str, dict[str, float]], others: list[str]) -> None:
    table.start("Peers given the reverse Cuthill-McKee order, in ms", "problem", *others)
    for problem, row in times.items():
        ordered = [
            measure(name, iteration_ms, problem, True) for name in others if problem in SCATTERED
        ]
        row["best reordered"] = min([row["best"], *ordered])
        if ordered:
            table.row(problem, *ordered)


def _report_means(times: dict[str, dict[str, float]]) -> None:
    def mean(slower: str, faster: str, problems: tuple[str, ...] | None = None) -> str:
        rows = [times[problem] for problem in problems or times]
        return table.ratio(geometric_mean(row[slower] / row[faster] for row in rows))

    ours, ranks = OURS
    measured = next(iter(times.values()))
    table.start("One iteration, geometric means", "ratio", "mean")
    table.row("scipy / ours", mean("scipy", ours))
    table.row("best peer / ours", mean("best", ours))
    if set(VARIABLE) <= set(times):
        ratio = mean("best reordered", ours, VARIABLE)
        table.row("the same, varying coefficients, reordered", ratio)
    if ranks in measured:
        table.row("our ranks / our threads", mean(ranks, ours))
    if ranks in measured and "petsc" in measured:
        table.row("petsc / our ranks", mean("petsc", ranks))
