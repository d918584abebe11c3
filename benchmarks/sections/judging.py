"""What it costs `pk.solve` to judge the error on the real systems, and how well it judges."""

from functools import partial
from statistics import geometric_mean
from types import ModuleType

import systems
import table
from race import alone
from worker import measure_all

from sections.real import our_attempt


def error_reached(peer: ModuleType, name: str) -> tuple[float, float]:
    return peer.errors(*systems.load(name))


def report(problems: list[str] | None) -> None:
    names, ratios = systems.chosen(problems), []
    title = 'What judging the error costs: pk.solve beside pk.cg(rtol=1e-8, M="auto")'
    table.start(title, "system", "cg", "solve", "solve / cg", "estimated error", "error")
    for name in names:
        systems.load(name)
        cg, solve = (alone(partial(our_attempt, name), method) for method in ("cg", "auto"))
        ratios.append(solve.seconds / cg.seconds)
        errors = (f"{error:.0e}" for error in measure_all("pykernels", error_reached, name))
        table.row(name, str(cg), str(solve), table.ratio(ratios[-1]), *errors)
    if ratios:
        table.row("geometric mean", "", "", table.ratio(geometric_mean(ratios)), "", "")
