"""The back ends: opening them, and choosing one."""

from __future__ import annotations

import os
from collections.abc import Callable

from pykernels._errors import BackendError
from pykernels._runtime import cpu, launcher
from pykernels._runtime.base import Backend


def _open_cuda() -> Backend:
    from pykernels._runtime.cuda.backend import gpu

    return gpu()


def _open_opencl() -> Backend:
    from pykernels._runtime.opencl.backend import gpu

    return gpu()


GPUS = ("cuda", "opencl")
_OPENERS: dict[str, Callable[[], Backend]] = {
    "serial": lambda: cpu.SERIAL,
    "openmp": cpu.open_openmp,
    "threads": lambda: cpu.THREADS,
    "cuda": _open_cuda,
    "opencl": _open_opencl,
}
_opened: dict[str, Backend] = {}
_opened_as = 0  # the local rank that chose the GPUs


def _forget_gpus() -> None:
    for name in GPUS:
        _opened.pop(name, None)


os.register_at_fork(after_in_child=_forget_gpus)


def get_backend(name: str) -> Backend:
    """The named back end, or `BackendError` with the reason and the cure."""
    global _opened_as
    if not isinstance(name, str) or name not in _OPENERS:
        raise ValueError(f"backend must be one of {', '.join(map(repr, _OPENERS))}, not {name!r}")
    if name in GPUS and _opened_as != launcher.local_rank():  # MPI has since told us better
        _forget_gpus()
        _opened_as = launcher.local_rank()
    if name not in _opened:
        try:
            _opened.setdefault(name, _OPENERS[name]())
        except BackendError as error:
            raise BackendError(f"the {name} back end is absent: {error}") from error.__cause__
    return _opened[name]


def _why_absent(name: str) -> str | None:
    try:
        get_backend(name)
    except BackendError as error:
        return str(error)
    return None


def backends() -> dict[str, str | None]:
    """Each back end's name, with None if it is usable, or else why it is not."""
    return {name: _why_absent(name) for name in _OPENERS}


def default_backend() -> Backend:
    name = os.environ.get("PYKERNELS_BACKEND")
    if name and name not in _OPENERS:
        raise ValueError(f"PYKERNELS_BACKEND must be one of {', '.join(_OPENERS)}, not {name!r}")
    return get_backend(name) if name else cpu.BEST_CPU
