"""One iteration on more and more threads, and on as many ranks, up to the cores at hand."""

import os

import peers
import table
from worker import measure

from sections.iteration import OURS, iteration_ms


def report(problems: list[str] | None) -> None:
    cores, given = len(os.sched_getaffinity(0)), os.environ["OMP_NUM_THREADS"]
    counts = [2**k for k in range(cores.bit_length())]
    for peer, unit in zip(OURS, ("threads", "ranks"), strict=True):
        if peer not in peers.having("prepare"):
            continue
        table.start(f"One iteration on so many {unit}, in ms", "problem", *map(str, counts))
        for problem in problems or ["poisson3d", "diffusion3d", "tetrahedra", "elasticity"]:
            times = []
            for count in counts:
                os.environ["OMP_NUM_THREADS"] = str(count)
                times.append(measure(peer, iteration_ms, problem))
            table.row(problem, *times)
    os.environ["OMP_NUM_THREADS"] = given
