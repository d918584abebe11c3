"""Where the peers' programs are."""

import os
import shlex
import shutil
import sys
from pathlib import Path

# The conda-forge environment that `make peers` creates.
PEERS = Path(os.environ.get("PYKERNELS_PEERS") or Path(__file__).parents[1] / ".peers").resolve()
DIRECT = PEERS / "direct"  # one inside it for MUMPS and UMFPACK, whose wrappers clash with PETSc


def missing_from_peers(pattern: str) -> str | None:
    """Why a peer cannot run, unless the environment holds such a file."""
    return None if any(PEERS.glob(pattern)) else f"it is not in {PEERS}: run `make peers`"


def peers_python(_ranks: int | None) -> list[str]:
    """The launcher of a peer that runs in one process."""
    return [str(PEERS / "bin/python")]


def direct_python(_ranks: int | None) -> list[str]:
    return [str(DIRECT / "bin/python")]


def own_mpirun() -> list[str]:
    """The launcher of this Python's MPI; empty if there is none."""
    found = shutil.which("mpirun", path=Path(sys.executable).parent) or shutil.which("mpirun")
    return shlex.split(os.environ.get("PYKERNELS_MPIRUN", "")) or ([found] if found else [])


def on_ranks(mpirun: list[str], python: str, ranks: int | None) -> list[str]:
    """A command for ranks of one thread: by default, as many as other peers have threads.

    They are bound to cores where there are enough."""
    ranks = ranks or int(os.environ["OMP_NUM_THREADS"])
    binding = "core" if ranks <= len(os.sched_getaffinity(0)) else "none"
    single = [f"{library}_NUM_THREADS=1" for library in ("OMP", "OPENBLAS", "MKL")]
    return ["env", *single, *mpirun, "-n", str(ranks), "--bind-to", binding, python]
