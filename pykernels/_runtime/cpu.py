"""The CPU back ends, and their instruction set."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import cache

from pykernels import _core
from pykernels._errors import BackendError
from pykernels._runtime import cpus, loading, threads
from pykernels._runtime.base import Backend


def _choose_isa() -> str:
    usable = _core.instruction_sets()
    isa = os.environ.get("PYKERNELS_ISA") or usable[0]
    if isa not in usable:
        raise BackendError(
            f"PYKERNELS_ISA={isa} is not an instruction set that this CPU runs. "
            f"Unset it, or choose from {', '.join(usable)}."
        )
    return isa


if cpus.IS_BINDING and sys.platform == "linux":  # undo another library's pinning, before our own
    os.sched_setaffinity(0, cpus.CPUS)
    _core.unpin_workers()

ISA = _choose_isa()
SERIAL = Backend("serial", _core.serial(ISA))  # opened now: `_core` calls its kernels directly
THREADS = Backend("threads", _core.threads(ISA))


@cache
def open_openmp() -> Backend:
    try:
        with loading.brief_spinning():
            runtime = loading.load("_openmp")
    except ImportError as error:
        raise BackendError(f'{error} Meanwhile backend="threads" uses every core.') from error
    threads.share_setting_with_openmp(runtime.threads)
    return Backend("openmp", _core.openmp(ISA, runtime.launcher()))


def _best() -> Backend:
    """On Linux, OpenMP loads now, so that threadpoolctl sees it. On macOS it loads only on request:
    a second copy of libomp, such as PyTorch's, would abort the process."""
    if sys.platform != "darwin":
        with suppress(BackendError):
            return open_openmp()
    return THREADS


BEST_CPU = _best()
