"""How many threads to use."""

from __future__ import annotations

import operator
from collections.abc import Callable

from pykernels._core import MAX_THREADS
from pykernels._runtime.cpus import default_threads, threads_from_environment


def _thread_count(cpus: float) -> int:
    return max(1, int(min(cpus, MAX_THREADS)))


_set_by_user = threads_from_environment() is not None
_setting = _thread_count(default_threads())
_openmp_threads: Callable[[int, bool], int] | None = None


def share_setting_with_openmp(openmp_threads: Callable[[int, bool], int]) -> None:
    """Pass the setting through an OpenMP runtime, where threadpoolctl can change it."""
    global _openmp_threads
    _openmp_threads = openmp_threads
    openmp_threads(_setting, False)


def set_share(cpus: float, only_lower: bool) -> None:
    """Change the default, once the ranks on this node have compared their CPUs."""
    global _setting
    if not _set_by_user:
        _setting = min(_setting, _thread_count(cpus)) if only_lower else _thread_count(cpus)


def get_threads() -> int:
    """The most threads that a threaded back end will use."""
    return _openmp_threads(_setting, False) if _openmp_threads else _setting


def set_threads(n: int) -> None:
    """Use at most `n` threads from now on."""
    global _setting, _set_by_user
    try:
        count = operator.index(n)
    except TypeError:
        raise TypeError(f"the number of threads must be an integer, not {n!r}") from None
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, not {count}")
    _setting, _set_by_user = count, True
    if _openmp_threads:
        _openmp_threads(count, True)
