"""The CPUs that this process may use. The doctor reads them even where `_core` does not load."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from pathlib import Path

from pykernels._runtime.launcher import LAUNCHER


def allowed_cpus() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def cpu_quota(
    groups: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> float:
    """The CPUs' worth of time that this process's control groups allow, or infinity."""
    folders = [root, root / "cpu"]
    with suppress(OSError, ValueError):
        for line in groups.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = Path(name.lstrip("/"))
                top = root / "cpu" if controllers else root
                folders += [top / part for part in (group, *group.parents)]
    quota = math.inf
    for folder in folders:
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no such file, or "max"
                time, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                quota = min(quota, time / period) if time > 0 else quota
    return quota


# Read before an OpenMP runtime loads: with OMP_PROC_BIND it pins this thread to one CPU.
CPUS = allowed_cpus()


def launcher_share() -> float:
    """This process's CPUs, as far as can be told without asking the other ranks."""
    ranks = max(1, LAUNCHER.local_size if LAUNCHER else 1)
    unbound = True
    if ranks > 1 and hasattr(os, "sched_getaffinity"):
        with suppress(OSError):
            unbound = os.sched_getaffinity(os.getppid()) == CPUS
    return min(len(CPUS) / ranks if unbound else len(CPUS), cpu_quota() / ranks)


def threads_from_environment() -> int | None:
    with suppress(ValueError):
        count = int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0])
        return count if count > 0 else None
    return None


def default_threads() -> int:
    return threads_from_environment() or max(1, int(launcher_share()))
