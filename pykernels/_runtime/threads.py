"""How many threads to use."""

from __future__ import annotations

import operator
from collections.abc import Callable

from pykernels._core import MAX_THREADS
from pykernels._runtime.cpus import default_threads, threads_from_environment


def _whole(share: float) -> int:
    return max(1, int(min(share, MAX_THREADS)))


_chosen = threads_from_environment() is not None  # by the user
_setting = _whole(default_threads())
_limit: Callable[[int, bool], int] | None = None


def share_setting_with_openmp(limit: Callable[[int, bool], int]) -> None:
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
