"""For the doctor: the MPI library against the launcher, compared before MPI starts."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from typing import Any

from pykernels._runtime.launcher import LAUNCHER
from pykernels.mpi._start import initialise, library_name, load


def _mpirun() -> dict[str, str | None] | None:
    path = shutil.which("mpirun") or shutil.which("mpiexec")
    if path is None:
        return None
    try:
        words = subprocess.run(
            [path, "--version"], capture_output=True, errors="replace", timeout=10, check=False
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        words = ""
    signs = {"Open MPI": r"Open[ -]?(MPI|RTE)", "MPICH": r"HYDRA|Intel\(R\) MPI"}
    family = next((name for name, sign in signs.items() if re.search(sign, words, re.I)), None)
    return {"path": path, "family": family}


def _unstarted() -> Any:
    """mpi4py.MPI before MPI_Init, which may abort on a login node or under another launcher."""
    import_module("mpi4py").rc(initialize=False, finalize=True)
    return import_module("mpi4py.MPI")


def survey() -> dict[str, Any]:
    """The library that mpi4py loads, or why none does; and the launcher on the path."""
    library = absent = None
    try:
        library = library_name(_unstarted())
    except (ImportError, RuntimeError) as error:
        absent = f"mpi4py did not load ({' '.join(str(error).split())})"
    return {"library": library, "absent": absent, "mpirun": None if LAUNCHER else _mpirun()}


def clash(facts: dict[str, Any]) -> str | None:
    """From a survey: why this process's launcher, or else the path's, does not suit the library."""
    library, mpirun = facts["library"], facts["mpirun"]
    if LAUNCHER:
        # Other launchers speak PMI too, and may suit either. MPICH's own sets MPI_LOCALNRANKS.
        signs = {"Open MPI": "OMPI_COMM_WORLD_SIZE", "MPICH": "MPI_LOCALNRANKS"}
        launcher = "the launcher"
        family = next((name for name, sign in signs.items() if sign in os.environ), None)
    elif mpirun:
        launcher, family = mpirun["path"], mpirun["family"]
    else:
        return None
    if not (library and family) or library.startswith("Open MPI") == (family == "Open MPI"):
        return None
    return (
        f"{launcher} belongs to {family}, but mpi4py loads {library}. Launch with that library's "
        "own mpirun, or point MPI4PY_LIBMPI at the launcher's libmpi."
    )


def start() -> Any:
    """After a survey: the world's communicator, None for a lone rank, or `BackendError`."""
    MPI = sys.modules.get("mpi4py.MPI")
    if MPI and LAUNCHER and LAUNCHER.size != 1 and not MPI.Is_initialized():
        initialise(LAUNCHER, MPI)
    MPI = load()
    return MPI.COMM_WORLD if MPI else None
