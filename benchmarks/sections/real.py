"""From a CSR matrix to a residual of 1e-8 on the real systems, with nothing else given."""

import math
from statistics import geometric_mean
from time import perf_counter
from types import ModuleType
from typing import NamedTuple

import peers
import systems
import table
from timing import best_seconds, slowest
from worker import measure, measure_all, start_clock

from sections.memory import extra_bytes_of

OURS = "cholesky", "amg", "jacobi"
DIRECT = {"cholmod amd": "cholmod", "cholmod": "cholmod", "pardiso": "pardiso"}
THEIRS = DIRECT | dict.fromkeys(("boomeramg", "boomeramg 0.5", "jacobi"), "petsc")
THEIRS["approx-chol"] = "approx_chol"
SHORT = 2  # seconds: such a solve gets a second run, if it is near the best
EXIT = 0.5  # seconds, for a process to end


class Run(NamedTuple):
    seconds: float = math.inf
    iterations: int = 0
    bytes: float = math.nan

    def __str__(self) -> str:
        return f"{self.seconds:.3g} ({self.iterations})" if self.seconds < math.inf else "-"


Runs = dict[str, Run]


def one_run(peer: ModuleType, name: str, method: str) -> Run:
    solve, runs = peer.solver(*systems.load(name), method, None), []

    def timed() -> None:
        slowest(0)  # the ranks start together
        start_clock()
        started = perf_counter()
        iterations, residual = solve()
        seconds = slowest(perf_counter() - started)
        runs.append(Run(seconds if residual <= 1.5 * peers.RTOL else math.inf, iterations))

    peak = extra_bytes_of(timed)
    return runs[0]._replace(bytes=peak)


def solve_with_factor(peer: ModuleType, name: str, method: str) -> float:
    A, b = systems.load(name)
    inverse = peer.factor(A, method)()
    return best_seconds(lambda: inverse(b), repeat=3)


def error_reached(peer: ModuleType, name: str) -> tuple[float, float]:
    return peer.errors(*systems.load(name))


def _race(name: str, methods: dict[str, str], to_beat: float) -> Runs:
    """A method is stopped once it has taken longer than the best so far, or than `to_beat`."""
    runs: Runs = {}
    for method, peer in methods.items():
        best = min([to_beat, *(run.seconds for run in runs.values())])
        limit = None if best == math.inf else EXIT + 1.3 * best
        run = Run(*measure_all(peer, one_run, name, method, seconds=limit))
        if run.seconds < min(SHORT, 1.3 * best):
            run = min(run, Run(*measure_all(peer, one_run, name, method)))
        runs[method] = run
    return runs


def _best(runs: Runs) -> str:
    return min(runs, key=runs.__getitem__)


def _report_ratios(title: str, headings: list[str], rows: dict[str, list[float]]) -> None:
    table.start(title, "system", *headings)
    for name, ratios in rows.items():
        table.row(name, *map(table.ratio, ratios))
    if rows:
        means = (geometric_mean(column) for column in zip(*rows.values(), strict=True))
        table.row("geometric mean", *map(table.ratio, means))


def _against_direct(name: str, ours: Run, theirs: Runs) -> list[float]:
    cholmod = _best({method: theirs[method] for method in theirs if "cholmod" in method})
    if theirs[cholmod].seconds == math.inf:
        theirs = theirs | {cholmod: Run(*measure_all("cholmod", one_run, name, cholmod))}
    at_hand = min(measure(DIRECT[M], solve_with_factor, name, M) for M in (cholmod, "pardiso"))
    return [
        theirs[_best(theirs)].seconds / ours.seconds,
        theirs[cholmod].bytes / ours.bytes,
        at_hand / measure("pykernels", solve_with_factor, name, "cholesky"),
    ]


def _report_judging(rows: dict[str, tuple[Run, Run, float, float]]) -> None:
    title = 'What judging the error costs: pk.solve beside pk.cg(rtol=1e-8, M="auto")'
    table.start(title, "system", "cg", "solve", "solve / cg", "estimated error", "error")
    ratios = [solve.seconds / cg.seconds for cg, solve, *_ in rows.values()]
    for (name, (cg, solve, *errors)), ratio in zip(rows.items(), ratios, strict=True):
        table.row(name, str(cg), str(solve), table.ratio(ratio), *(f"{e:.0e}" for e in errors))
    if rows:
        table.row("geometric mean", "", "", table.ratio(geometric_mean(ratios)), "", "")


def report(problems: list[str] | None) -> None:
    """Each system's peers run right after ours, since a shared machine drifts."""
    names = [name for name in problems or systems.NAMES if name in systems.NAMES]
    if not systems.FOLDER.is_dir():
        print(f"\nSkipping the collection: {systems.FOLDER} is absent (PYKERNELS_COLLECTION).")
        names = [name for name in names if name not in systems.COLLECTION]
    usable = set(filter(peers.usable, sorted(set(THEIRS.values()))))
    title = "Real systems, in s (iterations); - was stopped as slower, or failed"
    table.start(title, "system", "auto", *OURS, "best peer", "its time")
    auto, direct, judged = {}, {}, {}
    for name in names:
        systems.load(name)
        ours = _race(name, {"auto": "pykernels"}, math.inf)["auto"]
        plain = _race(name, {"cg": "pykernels"}, math.inf)["cg"]
        judged[name] = plain, ours, *measure_all("pykernels", error_reached, name)
        fixed = _race(name, dict.fromkeys(OURS, "pykernels"), 3 * ours.seconds)
        methods = {method: peer for method, peer in THEIRS.items() if peer in usable}
        if name not in systems.GRAPHS:
            methods.pop("approx-chol", None)
        if _best(fixed) != "cholesky":  # the likeliest winners first
            methods = dict(sorted(methods.items(), key=lambda item: item[0] in DIRECT))
        theirs = _race(name, methods, 10 * ours.seconds) or {"none": Run()}
        best = _best(theirs)
        table.row(name, str(ours), *map(str, fixed.values()), best, str(theirs[best]))
        if theirs[best].seconds < math.inf:
            own_best = fixed[_best(fixed)].seconds
            auto[name] = [theirs[best].seconds / ours.seconds, ours.seconds / own_best]
        if best in DIRECT and set(DIRECT.values()) <= usable:
            direct[name] = _against_direct(name, fixed["cholesky"], theirs)
    _report_judging(judged)
    _report_ratios('"auto"', ["best peer / it", "it / our best"], auto)
    title = 'Peer / "cholesky", where a direct solver is the best peer'
    _report_ratios(title, ["time", "CHOLMOD's memory", "a later solve"], direct)
