"""The ranks that the launcher started, for `comm=`."""

from __future__ import annotations

import sys

from pykernels._runtime.world import World
from pykernels.mpi._start import load, ranks_of


def world() -> World:
    """All the ranks that the launcher started: one, if there is no launcher."""
    ours_to_start = "mpi4py.MPI" not in sys.modules
    MPI = load()
    if MPI is None:
        return World(0, 1)
    if ours_to_start:  # which is collective anyway, so share out the CPUs now
        ranks_of(None)
    return World(MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size)
