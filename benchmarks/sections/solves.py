"""Set-up plus solve to 1e-8: against the peers' preconditioners, and "auto" against our own."""

import math
import os
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from types import ModuleType

import numpy as np
import peers
import scipy.io
import table
from scipy.sparse import csr_array
from timing import best_seconds, slowest
from worker import measure, measure_all
from workloads import LARGE, elasticity_modes, load, poisson

from sections.memory import extra_bytes_of, report_peaks

FIXED = ("amg", "jacobi", "ic")
# The likeliest winner first, and the multigrids before Jacobi: see `_race`.
THEIRS = {"boomeramg": "petsc", "gamg": "petsc", "gamg 0.02": "petsc", "pyamg": "pyamg"}
THEIRS["jacobi"] = "petsc"
NOISE = 1.3  # a second run is not expected to gain more than this
SHORTEST = 5e-3  # seconds: "auto" is not compared on solves that take less
MATRICES = Path(
    os.environ.get("PYKERNELS_MATRICES") or Path(__file__).resolve().parents[3] / "shared/matrices"
)
COLLECTION = """494_bus bcsstk03 bcsstk13 bcsstk14 bcsstk18 bcsstk27 bodyy4 ex3 fv3 gr_30_30
    mhd1280b nos1 nos3 nos4 nos6"""

Times = dict[str, float]


def solve_seconds(
    peer: ModuleType, problem: str, method: str, with_modes: bool, again_below: float
) -> list[float]:
    """The time, infinite for a solve that fails, and the iterations."""
    solve = peer.solver(*load(problem), method, elasticity_modes(40) if with_modes else None)

    def run() -> list[float]:
        slowest(0)  # the ranks start together
        started = perf_counter()
        iterations, residual = solve()
        seconds = slowest(perf_counter() - started)
        return [seconds if residual <= 1.5 * peers.RTOL else math.inf, iterations]

    first = run()
    return min(first, run()) if first[0] < again_below else first


def collection_seconds(peer: ModuleType, name: str) -> list[float]:
    A = csr_array(scipy.io.mmread(MATRICES / f"{name}.mtx")) * 1.0
    b = A @ np.random.default_rng(0).standard_normal(A.shape[0])
    solves = [peer.solver(A, b, method, None) for method in ("auto", *FIXED, "cholesky")]
    return [best_seconds(s, repeat=3) if s()[1] <= peers.RTOL else math.inf for s in solves]


def amg_bytes(peer: ModuleType, problem: str) -> float:
    return extra_bytes_of(peer.solver(*load(problem), "amg", None))


def poisson_iterations(peer: ModuleType, side: int) -> float:
    b = np.random.default_rng(0).standard_normal(side**3)
    return peer.solver(poisson(side, 3), b, "amg", None)()[0]


def _race(problem: str, methods: dict[str, str], with_modes: bool) -> tuple[Times, list[str]]:
    """The times, and a table's cells. A method gets a second run if that could make it the best."""
    times: Times = {}
    cells = []
    for method, peer in methods.items():
        best = min((times[other] for other in times if other != "auto"), default=math.inf)
        again_below = 0 if peer == "pyamg" else math.inf if method == "amg" else NOISE * best
        arguments = problem, method, with_modes, again_below
        times[method], iterations = measure_all(peer, solve_seconds, *arguments)
        cells.append(f"{times[method]:.3g} ({iterations})")
    return times, cells


def report(problems: list[str] | None) -> None:
    """Each problem's peers run right after ours, since a shared machine drifts."""
    usable = [peer for peer in ("petsc", "pyamg") if peers.usable(peer)]
    methods = {method: peer for method, peer in THEIRS.items() if peer in usable}
    ours, with_modes, theirs = {}, {}, {}
    table.start("Our set-up plus solve, in s (iterations)", "problem", "amg", "auto", *FIXED[1:])
    for problem in problems or LARGE:
        ours[problem], cells = _race(
            problem, dict.fromkeys(("amg", "auto", *FIXED), "pykernels"), False
        )
        table.row(problem, *cells)
        if problem == "elasticity":
            times, cells = _race(problem, {"amg": "pykernels"}, True)
            with_modes[problem] = times | {"auto": times["amg"]}
            table.row("with its modes", *cells, "", "", "")
        theirs[problem] = _race(problem, methods, problem == "elasticity")
    if methods:
        _report_peers(ours | with_modes, theirs, list(methods))
    _report_auto(ours | ({} if problems else _collection_times()))
    _report_growth((8, 16) if problems else (32, 128))
    report_peaks("Peak extra memory with multigrid", amg_bytes, list(ours))


def _report_peers(
    ours: dict[str, Times], raced: dict[str, tuple[Times, list[str]]], methods: list[str]
) -> None:
    table.start("PETSc's and PyAMG's set-up plus solve, in s (iterations)", "problem", *methods)
    for problem, (_, cells) in raced.items():
        table.row(problem, *cells)

    table.start("The best peer against ours", "problem", "any / auto", "multigrid / amg")
    auto, amg = [], []
    for problem, (row, _) in raced.items():
        auto.append(min(row.values()) / ours[problem]["auto"])
        amg.append(min(row[m] for m in row if m != "jacobi") / ours[problem]["amg"])
        table.row(problem, table.ratio(auto[-1]), table.ratio(amg[-1]))
    means = (math.prod(ratios) ** (1 / len(ratios)) for ratios in (auto, amg))
    table.row("geometric mean", *map(table.ratio, means))


def _collection_times() -> dict[str, Times]:
    if not MATRICES.is_dir():
        print(f"\nSkipping the collection matrices: {MATRICES} is absent (PYKERNELS_MATRICES).")
        return {}
    table.start("Collection matrices, in ms", "matrix", "auto", *FIXED, "cholesky")
    times = {}
    for name in COLLECTION.split():
        seconds = measure_all("pykernels", collection_seconds, name)
        times[name] = dict(zip(("auto", *FIXED, "cholesky"), seconds, strict=True))
        table.row(name, *(1e3 * each for each in seconds))
    return times


def _report_auto(times: dict[str, Times]) -> None:
    title = f'"auto" against our best fixed choice, where it takes {1e3 * SHORTEST:g} ms or more'
    table.start(title, "problem", "best", "auto / best")
    costs = []
    for problem, row in times.items():
        if row["auto"] >= SHORTEST:
            best = min((M for M in row if M != "auto"), key=row.__getitem__)
            costs.append(row["auto"] / row[best])
            table.row(problem, best, table.ratio(costs[-1]))
    if costs:
        table.row("geometric mean", "", table.ratio(geometric_mean(costs)))


def _report_growth(sides: tuple[int, int]) -> None:
    table.start("AMG on 3-D Poisson", "", *(f"{side}^3" for side in sides), "growth")
    few, many = (measure("pykernels", poisson_iterations, side) for side in sides)
    table.row("iterations", str(few), str(many), table.ratio(many / few))
