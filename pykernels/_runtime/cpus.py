"""The CPUs that this process may use. The doctor reads them even where `_core` does not load."""

from __future__ import annotations

import ctypes
import math
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from pykernels._runtime import loading
from pykernels._runtime.launcher import LAUNCHER, SLURM, ancestors, number

IS_BINDING = any(map(os.environ.get, ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")))


def _performance_cores() -> int:
    """On Apple silicon; or 0. The efficiency cores would set the pace of a team."""
    count, size = ctypes.c_int(), ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
    name = b"hw.perflevel0.logicalcpu"
    ctypes.CDLL(None).sysctlbyname(name, ctypes.byref(count), ctypes.byref(size), None, 0)
    return count.value


def _cpus_of_loaded_runtimes() -> set[int]:
    """An OpenMP runtime that binds has pinned this thread to one place, but knows them all."""
    cpus: set[int] = set()
    with suppress(OSError, AttributeError):
        maps = Path("/proc/self/maps").read_text(errors="replace")
        for path in set(re.findall(r" (/.*/lib[gi]?omp5?[-.][^/\n]*)$", maps, re.M)):
            runtime = ctypes.CDLL(path)
            for place in range(runtime.omp_get_num_places()):
                ids = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
                runtime.omp_get_place_proc_ids(place, ids)
                cpus.update(ids)
    return cpus


def allowed_cpus() -> set[int]:
    if sys.platform == "linux":
        return os.sched_getaffinity(0) | (_cpus_of_loaded_runtimes() if IS_BINDING else set())
    is_mac = sys.platform == "darwin"
    return set(range((is_mac and _performance_cores()) or os.cpu_count() or 1))


def cpu_quota() -> float:
    """The CPUs' worth of time that this process's control groups allow; infinity if unknown."""
    return float(loading.load("_core").cpu_quota()) if loading.failure is None else math.inf


# Read before an OpenMP runtime loads: with OMP_PROC_BIND it pins this thread to one CPU.
CPUS = allowed_cpus()


def _launchers_cpus(variable: str) -> set[int]:
    """Those of the nearest ancestor that the launcher did not start, past any wrapper script."""
    with suppress(OSError):
        for process in ancestors():
            with suppress(OSError):
                if (
                    f"\0{variable}=".encode()
                    in b"\0" + Path(f"/proc/{process}/environ").read_bytes()
                ):
                    continue
            if sys.platform == "linux":
                return os.sched_getaffinity(process)
    return set()


def launcher_share() -> float:
    """This process's CPUs, as far as can be told without asking the other ranks."""
    if not LAUNCHER or LAUNCHER.local_size <= 1:
        return min(len(CPUS), cpu_quota())
    on_node = min(len(CPUS | _launchers_cpus(LAUNCHER.variable)), cpu_quota())
    if LAUNCHER.name == SLURM:
        on_node = min(on_node, number("SLURM_CPUS_ON_NODE") or on_node)
    return min(len(CPUS), on_node / LAUNCHER.local_size)


def threads_from_environment() -> int | None:
    with suppress(ValueError):
        count = int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0])
        return count if count > 0 else None
    return None


def default_threads() -> int:
    return threads_from_environment() or max(1, int(launcher_share()))
