"""Our Cholesky factor beside CHOLMOD and PARDISO, on the real systems that suit a direct solver."""

from functools import partial
from types import ModuleType

import peers
import systems
import table
from race import alone, race, winner
from timing import best_seconds
from worker import measure

from sections.real import DIRECT, favourite, our_attempt, their_attempt


def solve_with_factor(peer: ModuleType, name: str, method: str) -> float:
    A, b = systems.load(name)
    inverse = peer.factor(A, method)()
    return best_seconds(lambda: inverse(b), repeat=3)


def _ratios(name: str) -> list[float]:
    systems.load(name)
    ours, theirs = alone(partial(our_attempt, name), "cholesky"), partial(their_attempt, name)
    method, cholmod = winner(race(theirs, ("cholmod", "cholmod amd"), favourite(name)))
    pardiso = alone(theirs, "pardiso", cholmod.seconds)
    at_hand = min(measure(DIRECT[M], solve_with_factor, name, M) for M in (method, "pardiso"))
    return [
        min(cholmod.seconds, pardiso.seconds) / ours.seconds,
        cholmod.bytes / ours.bytes,
        at_hand / measure("pykernels", solve_with_factor, name, "cholesky"),
    ]


def report(problems: list[str] | None) -> None:
    if not all(map(peers.usable, ("cholmod", "pardiso"))):
        return
    names = systems.chosen(problems)
    if not problems:
        names = [name for name in names if favourite(name) in DIRECT and name not in systems.QUICK]
    headings = ["time", "CHOLMOD's memory", "a later solve"]
    table.ratios('Direct peer / "cholesky"', headings, {name: _ratios(name) for name in names})
