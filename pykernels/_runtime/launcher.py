"""What the environment says of an MPI launcher, known without loading MPI."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from types import TracebackType
from typing import NamedTuple


class Launcher(NamedTuple):
    name: str
    variable: str  # that gave it away
    size: int  # 0 if it does not say
    local_size: int  # ranks on this node
    local_rank: int


class _Variables(NamedTuple):
    """Those in which a launcher gives the numbers of a `Launcher`."""

    size: str
    local_size: str
    local_rank: str


_KNOWN = {
    "Open MPI": _Variables(
        size="OMPI_COMM_WORLD_SIZE",
        local_size="OMPI_COMM_WORLD_LOCAL_SIZE",
        local_rank="OMPI_COMM_WORLD_LOCAL_RANK",
    ),
    "MVAPICH": _Variables(
        size="MV2_COMM_WORLD_SIZE",
        local_size="MV2_COMM_WORLD_LOCAL_SIZE",
        local_rank="MV2_COMM_WORLD_LOCAL_RANK",
    ),
    "Slurm's srun": _Variables(
        size="SLURM_STEP_NUM_TASKS", local_size="", local_rank="SLURM_LOCALID"
    ),
    "MPICH or another PMI launcher": _Variables(
        size="PMI_SIZE", local_size="MPI_LOCALNRANKS", local_rank="MPI_LOCALRANKID"
    ),
}
_OTHER_SIGNS = ("PMIX_RANK", "PMI_RANK", "PALS_RANKID", "ALPS_APP_PE")
# Slurm's is last: another launcher's ranks inherit it.
_RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "SLURM_PROCID",
)


def _number(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def detect() -> Launcher | None:
    for name, variables in _KNOWN.items():
        # MPICH's launcher starts its own helpers through srun, and the ranks inherit the variables.
        is_inherited = name.startswith("Slurm") and _number("MPI_LOCALNRANKS")
        if _number(variables.size) and not is_inherited:
            return Launcher(
                name,
                variable=variables.size,
                size=_number(variables.size),
                local_size=_number(variables.local_size),
                local_rank=_number(variables.local_rank),
            )
    for variable in _OTHER_SIGNS:
        if variable in os.environ:
            return Launcher(
                "an MPI launcher",
                variable=variable,
                size=0,
                local_size=_number("PALS_LOCAL_SIZE"),
                local_rank=_number("PALS_LOCAL_RANKID"),
            )
    return None


def launcher_rank() -> int:
    """This process's rank by the launcher's word, for when MPI cannot tell."""
    values = (os.environ.get(variable, "") for variable in _RANK_VARIABLES)
    return next((int(value) for value in values if LAUNCHER and value.isdecimal()), 0)


def abort_on_uncaught_exception() -> None:
    """A rank that dies would wait in MPI_Finalize for ranks that are waiting for it."""
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        previous(kind, error, trace)
        MPI = sys.modules.get("mpi4py.MPI")
        if MPI and MPI.Is_initialized() and not MPI.Is_finalized() and MPI.COMM_WORLD.size > 1:
            with suppress(OSError, ValueError):
                sys.stdout.flush()
                sys.stderr.flush()
            time.sleep(0.3)  # the launcher drops output that is still on its way
            MPI.COMM_WORLD.Abort(1)

    sys.excepthook = hook


LAUNCHER = detect()
if LAUNCHER:
    abort_on_uncaught_exception()
