"""The back ends: opening them, and choosing one."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from pykernels import _core, _loading, _threads
from pykernels._arrays import Array, DType, plain
from pykernels._errors import BackendError


class Backend:
    """A CPU back end. Its buffers are plain NumPy arrays."""

    on_host = True

    def __init__(self, name: str, handle: object) -> None:
        self.name = name
        self.handle = handle

    def __reduce__(self) -> tuple[Any, ...]:
        return get_backend, (self.name,)

    def load(self, dtype: DType) -> None:
        """Have the kernels ready for this type, and for its real parts."""

    def empty(self, n: int, dtype: DType) -> Any:
        return np.empty(n, dtype)

    def upload(self, array: Array, dtype: DType) -> Any:
        """A buffer with these values, which may be the array itself."""
        return plain(array, dtype)

    def download(self, buffer: Any) -> Array:
        """An array with these values, which may be the buffer itself."""
        return np.asarray(buffer)

    def message_buffer(self, n: int, dtype: DType, gpu_aware: bool) -> Any:
        """An array that MPI can send from and receive into."""
        return np.empty(n, dtype)


def _choose_isa() -> str:
    usable = _core.instruction_sets()
    isa = os.environ.get("PYKERNELS_ISA") or usable[0]
    if isa not in usable:
        raise BackendError(
            f"PYKERNELS_ISA={isa} is not an instruction set that this CPU runs. "
            f"Unset it, or choose from {', '.join(usable)}."
        )
    return isa


ISA = _choose_isa()


def _open_openmp() -> Backend:
    try:
        with _loading.brief_spinning():
            runtime = _loading.load("_openmp")
    except ImportError as error:
        raise BackendError(f'{error} Meanwhile backend="threads" uses every core.') from error
    _threads.obey(runtime.threads)
    return Backend("openmp", _core.openmp(ISA, runtime.launcher()))


def _open_cuda() -> Backend:
    backend: Backend = import_module("pykernels._cuda.backend").gpu()
    return backend


_OPENERS: dict[str, Callable[[], Backend]] = {
    "serial": lambda: Backend("serial", _core.serial(ISA)),
    "openmp": _open_openmp,
    "threads": lambda: Backend("threads", _core.threads(ISA)),
    "cuda": _open_cuda,
}
_opened: dict[str, Backend] = {}


os.register_at_fork(after_in_child=lambda: _opened.pop("cuda", None))


def get_backend(name: str) -> Backend:
    """The named back end, or `BackendError` with the reason and the cure."""
    if not isinstance(name, str) or name not in _OPENERS:
        raise ValueError(f"backend must be one of {', '.join(map(repr, _OPENERS))}, not {name!r}")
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


SERIAL = get_backend("serial")  # opened now, since `_core` calls its kernels directly
# On Linux, OpenMP loads now, so that threadpoolctl sees it. On macOS it loads only on request:
# a second copy of libomp, such as PyTorch's, would abort the process.
BEST_CPU = get_backend("threads" if sys.platform == "darwin" or _why_absent("openmp") else "openmp")


def default_backend() -> Backend:
    name = os.environ.get("PYKERNELS_BACKEND")
    if name and name not in _OPENERS:
        raise ValueError(f"PYKERNELS_BACKEND must be one of {', '.join(_OPENERS)}, not {name!r}")
    return get_backend(name) if name else BEST_CPU
