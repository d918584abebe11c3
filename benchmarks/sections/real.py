"""From a CSR matrix to a residual of 1e-8 on the real systems, with nothing else given."""

import math
from functools import partial
from types import ModuleType

import peers
import systems
import table
from race import Run, alone, clocked, race, winner
from worker import measure_all

OURS = "cholesky", "amg", "jacobi"
DIRECT = {"cholmod amd": "cholmod", "cholmod": "cholmod", "pardiso": "pardiso"}
THEIRS = DIRECT | dict.fromkeys(("boomeramg", "boomeramg 0.5", "jacobi"), "petsc")
THEIRS["approx-chol"] = "approx_chol"
WON_BEFORE = {
    "cholmod": ("beam",),
    "pardiso": ("quartic", "bracket"),
    "boomeramg": ("quadratic", "reservoir", "network", "apache1"),
    "boomeramg 0.5": ("rotated",),
    "jacobi": ("eddy", "rescaled", "wathen120", "mass", "short_step", "expander", "social"),
    "approx-chol": ("hubs",),
}


def favourite(name: str) -> str:
    """The peer's method that is likeliest to win."""
    return next((method for method, won in WON_BEFORE.items() if name in won), "cholmod amd")


def one_run(peer: ModuleType, name: str, method: str) -> Run:
    (iterations, residual), seconds, peak = clocked(peer.solver(*systems.load(name), method, None))
    return Run(seconds if residual <= 1.5 * peers.RTOL else math.inf, iterations, peak)


def our_attempt(name: str, method: str, seconds: float | None) -> Run:
    return Run(*measure_all("pykernels", one_run, name, method, seconds=seconds))


def their_attempt(name: str, method: str, seconds: float | None) -> Run:
    return Run(*measure_all(THEIRS[method], one_run, name, method, seconds=seconds))


def report(problems: list[str] | None) -> None:
    """Each system's peers run right after ours, since a shared machine drifts."""
    names = systems.chosen(problems)
    usable = set(filter(peers.usable, sorted(set(THEIRS.values()))))
    title = "Real systems, in s (iterations); - was stopped as slower, or failed"
    table.start(title, "system", "auto", *OURS, "best peer", "its time")
    hard, quick = {}, {}
    for name in names:
        systems.load(name)
        first, ours = favourite(name), partial(our_attempt, name)
        auto = alone(ours, "auto")
        our_first = "cholesky" if first in DIRECT else "jacobi" if first == "jacobi" else "amg"
        named = race(ours, OURS, our_first, 2 * auto.seconds)
        methods = [method for method, peer in THEIRS.items() if peer in usable]
        methods = [
            method for method in methods if method != "approx-chol" or name in systems.GRAPHS
        ]
        peer, best = winner(race(partial(their_attempt, name), methods, first, 10 * auto.seconds))
        table.row(name, str(auto), *map(str, named.values()), peer, str(best))
        if auto.counts and best.counts:
            own_best = min(winner(named)[1].seconds, 2 * auto.seconds)
            ratios = [best.seconds / auto.seconds, auto.seconds / own_best]
            (quick if name in systems.QUICK else hard)[name] = ratios
    headings = ["best peer / it", "it / our best"]
    table.ratios('"auto"', headings, hard)
    table.ratios('"auto" on easy systems and graphs', headings, quick)
