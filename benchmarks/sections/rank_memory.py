"""A rank's peak memory on few ranks and on many, with `from_rows` and a fixed share."""

from types import ModuleType

import numpy as np
import peers
import table
from worker import measure

import pykernels as pk
from pykernels import mpi
from sections.memory import peak_bytes

FEW, MANY = 2, 8
PLANE = 100, 100


def rank_bytes(_peer: ModuleType, planes: int) -> float:
    world, share = pk.world(), planes * PLANE[0] * PLANE[1]
    rows = range(share * world.rank, share * (world.rank + 1))
    D = mpi.from_rows(pk.gallery.poisson((planes * world.size, *PLANE), rows=rows))
    pk.cg(D, np.ones(share), M="jacobi", maxiter=10)
    return peak_bytes()


def report(problems: list[str] | None) -> None:
    if not peers.usable("pykernels_ranks"):
        return
    planes = 100 if problems is None else 2
    headings = "rows a rank", f"{FEW} ranks", f"{MANY} ranks", "growth"
    table.start("The largest peak memory of a rank, in MB", *headings)
    few, many = (measure("pykernels_ranks", rank_bytes, planes, ranks=n) for n in (FEW, MANY))
    label = f"{planes * PLANE[0] * PLANE[1]:,}"
    table.row(label, few / 1e6, many / 1e6, table.ratio(many / few))
