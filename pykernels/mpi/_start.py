"""Loading MPI where a launcher calls for it, and finding the ranks that `comm=` means."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import Any

from pykernels._errors import BackendError
from pykernels._runtime.launcher import LAUNCHER, Launcher
from pykernels._runtime.ranks import ALONE, Ranks
from pykernels._runtime.world import World
from pykernels.mpi._group import group_of


def library_name(MPI: Any) -> str:
    name, version = MPI.get_vendor()
    return f"{name} {'.'.join(map(str, version))}"


def _mismatch(launcher: Launcher, MPI: Any, symptom: str) -> BackendError:
    sign = f"{launcher.variable}={os.environ.get(launcher.variable)}"
    return BackendError(
        f"{launcher.name} started this job ({sign}), but to mpi4py's "
        f"{library_name(MPI)} {symptom}: the launcher belongs to another MPI. Use that library's "
        "own mpirun (or srun --mpi=pmi2 or pmix), or point MPI4PY_LIBMPI at the launcher's libmpi; "
        "the mpich wheel, if installed, is found first."
    )


def _speaks_only_pmix(launcher: Launcher) -> bool:
    speaks_pmi = {"PMI_FD", "PMI_PORT"} & set(os.environ)
    return launcher.name == "Open MPI" or ("PMIX_RANK" in os.environ and not speaks_pmi)


def _import_uninitialised() -> Any:
    rc = import_module("mpi4py").rc
    if "mpi4py.MPI" not in sys.modules and rc.initialize:
        rc.initialize, rc.finalize = False, rc.finalize is not False
    return import_module("mpi4py.MPI")


def initialise(launcher: Launcher, MPI: Any) -> None:
    """An MPICH without PMIx would abort inside MPI_Init, so look before calling it."""
    pmix = "pmix" in (MPI.Get_library_version() + os.getenv("MPIR_CVAR_PMI_VERSION", "")).lower()
    if _speaks_only_pmix(launcher) and MPI.get_vendor()[0] == "MPICH" and not pmix:
        raise _mismatch(launcher, MPI, "its PMIx means nothing")
    rc = import_module("mpi4py").rc
    MPI.Init_thread(getattr(MPI, f"THREAD_{rc.thread_level.upper() if rc.threads else 'SINGLE'}"))


def _import(launcher: Launcher) -> Any:
    looks_first = _speaks_only_pmix(launcher)
    try:
        MPI = _import_uninitialised() if looks_first else import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        cure = (
            'Run pip install "pykernels[mpi]" to use this machine\'s MPI, or "pykernels[mpich]" '
            "and its own mpirun"
            if isinstance(error, ModuleNotFoundError)
            else "Load your MPI's module, or name its library in MPI4PY_LIBMPI"
        )
        raise BackendError(
            f"{launcher.name} started this process, but mpi4py did not load ({error}). {cure}."
        ) from error
    if looks_first and not MPI.Is_initialized():
        initialise(launcher, MPI)
    return MPI


def load() -> Any:
    """mpi4py.MPI; or None, where this process is alone and the caller has not started MPI."""
    if not LAUNCHER or LAUNCHER.size == 1:
        MPI = sys.modules.get("mpi4py.MPI")
        return MPI if MPI and MPI.Is_initialized() else None
    MPI = _import(LAUNCHER)
    if LAUNCHER.size > 1 and MPI.COMM_WORLD.size == 1:
        raise _mismatch(LAUNCHER, MPI, "each is rank 0 of 1")
    return MPI


def ranks_of(comm: Any) -> Ranks:
    MPI = load()
    if comm is None or isinstance(comm, World):
        if MPI is None:
            return ALONE
        comm = MPI.COMM_WORLD
    if MPI is None or not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise TypeError(f"comm must be pykernels.world() or an mpi4py communicator, not {comm!r}")
    return ALONE if comm.size == 1 else group_of(MPI, comm)
