"""How many threads to use."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pykernels._launcher import LAUNCHER

MAX_THREADS = 512  # PK_MAX_THREADS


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


def threads_from_environment() -> int | None:
    with suppress(ValueError):
        count = int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0])
        return min(count, MAX_THREADS) if count > 0 else None
    return None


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


def _whole(share: float) -> int:
    return max(1, int(min(share, MAX_THREADS)))


_chosen = threads_from_environment() is not None  # by the user
_setting = threads_from_environment() or _whole(launcher_share())
_limit: Callable[[int, bool], int] | None = None


def obey(limit: Callable[[int, bool], int]) -> None:
    """Pass the setting through an OpenMP runtime, where threadpoolctl can change it."""
    global _limit
    _limit = limit
    limit(_setting, False)


def set_share(cpus: float, only_lower: bool) -> None:
    """Change the default, once the ranks on this node have compared their CPUs."""
    global _setting
    if not _chosen:
        _setting = min(_setting, _whole(cpus)) if only_lower else _whole(cpus)


def get_threads() -> int:
    """The most threads that a threaded back end will use."""
    return _limit(_setting, False) if _limit else _setting


def set_threads(n: int) -> None:
    """Use at most `n` threads from now on."""
    global _setting, _chosen
    try:
        count = operator.index(n)
    except TypeError:
        raise TypeError(f"the number of threads must be an integer, not {n!r}") from None
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, not {count}")
    _setting, _chosen = count, True
    if _limit:
        _limit(count, True)
