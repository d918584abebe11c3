"""What the environment says of an MPI launcher, known without loading MPI."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

SLURM = "Slurm's srun"


class Launcher(NamedTuple):
    name: str
    variable: str  # that gave it away
    size: int  # 0 if it does not say
    local_size: int  # ranks on this node


# Each with the variables for the size, and for the ranks on this node.
_OWN_LAUNCHERS = {
    "Open MPI": ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    "MVAPICH": ("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"),
}
_PMI = "MPICH or another PMI launcher"
_OTHER_SIGNS = "PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE"
# Slurm's are last: another launcher's ranks inherit them.
_RANKS = "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", *_OTHER_SIGNS, "SLURM_PROCID"
_LOCAL_RANKS = (
    *("OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"),
    *("PMI_LOCAL_RANK", "PALS_LOCAL_RANKID", "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID"),
)

local_rank_by_mpi: int | None = None


def number(*variables: str) -> int:
    """From the first of them that holds one; or 0."""
    values = (os.environ.get(variable, "") for variable in variables)
    return next((int(value) for value in values if value.isdecimal()), 0)


def ancestors() -> Iterator[int]:
    """This process's parent, that one's, and so on as far as /proc tells."""
    process = os.getppid()
    with suppress(OSError):
        while process > 0:
            yield process
            process = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])


def _has_terminal() -> bool:
    with suppress(OSError):
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
        return True
    return False


def _is_in_interactive_shell() -> bool:
    """Of `salloc` or `srun --pty`. A step that is started from there inherits the variable too."""
    task = number("SLURM_TASK_PID")
    if "SLURM_PTY_PORT" not in os.environ or task == os.getpid():
        return False
    return _has_terminal() or task not in ancestors()


def _slurm_tasks_here() -> int:
    """From a list such as 2(x3),1."""
    counts = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    node = number("SLURM_NODEID")
    for tasks, nodes in counts:
        if (node := node - int(nodes or 1)) < 0:
            return int(tasks)
    return 0


def detect() -> Launcher | None:
    for name, (size, here) in _OWN_LAUNCHERS.items():
        if number(size):
            return Launcher(name, size, number(size), number(here))
    local_size = number("MPI_LOCALNRANKS", "PMI_LOCAL_SIZE", "PALS_LOCAL_SIZE")
    if not local_size:  # or it is another launcher, which has started its own helpers through srun
        if _is_in_interactive_shell():
            return None
        if tasks := number("SLURM_STEP_NUM_TASKS"):
            return Launcher(SLURM, "SLURM_STEP_NUM_TASKS", tasks, _slurm_tasks_here())
    if number("PMI_SIZE"):
        return Launcher(_PMI, "PMI_SIZE", number("PMI_SIZE"), local_size)
    sign = next((sign for sign in _OTHER_SIGNS if sign in os.environ), None)
    return Launcher("an MPI launcher", sign, 0, local_size) if sign else None


def launcher_rank() -> int:
    """This process's rank by the launcher's word, for when MPI cannot tell."""
    return number(*_RANKS) if LAUNCHER else 0


def local_rank() -> int:
    """Among the ranks on this node: by MPI's word once they have met, else the launcher's."""
    if local_rank_by_mpi is not None:
        return local_rank_by_mpi
    return number(*_LOCAL_RANKS, *_RANKS) if LAUNCHER else 0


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
