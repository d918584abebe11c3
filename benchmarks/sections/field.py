"""Time per iteration on the systems of field.py, and what their layouts cost to prepare."""

from statistics import geometric_mean

import peers
import systems
import table
from worker import measure, measure_all

from sections.iteration import iteration_ms, traffic
from sections.layouts import preparation_ms


def report(problems: list[str] | None) -> None:
    others = [name for name in ("mkl", "petsc", "scipy") if peers.usable(name)]
    headings = "best peer / ours", "layout", "MB", "preparation / scipy"
    table.start("One iteration on the field systems, in ms", "system", "ours", *others, *headings)
    gains = []
    for name in problems or systems.FIELD:
        ours, *theirs = (measure(peer, iteration_ms, name) for peer in ("pykernels", *others))
        gains.append(min(theirs) / ours)
        layout = measure_all("pykernels", traffic, name)
        preparation = measure("pykernels", preparation_ms, name) / theirs[-1]
        table.row(name, ours, *theirs, table.ratio(gains[-1]), *layout, preparation)
    mean = table.ratio(geometric_mean(map(abs, gains)))
    table.row("geometric mean", "", *[""] * len(others), mean, "", "", "")
