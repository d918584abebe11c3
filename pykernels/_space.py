"""Where vectors live, and the kernels on their buffers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from pykernels import _core
from pykernels._arrays import DType, require_finite
from pykernels._backends import Backend, default_backend, get_backend
from pykernels._threads import get_threads


class Operation(IntEnum):
    """As pk_operation."""

    COPY = 0
    ADD = 1
    SUBTRACT = 2
    MULTIPLY = 3
    DIVIDE = 4
    SCALE = 5


class Space:
    """A back end's vectors. A buffer is a contiguous 1-D array in that back end's memory."""

    __slots__ = ("backend",)

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def call(self) -> Any:
        """The settings for one call into C."""
        return self.backend.handle, get_threads(), None

    def convert(self, buffer: Any, dtype: DType) -> Any:
        if buffer.dtype == dtype:
            return buffer
        return self.backend.upload(self.backend.download(buffer), dtype)

    def map(self, operation: Operation, left: Any, right: Any, out: Any) -> Any:
        """out = left (operation) right, each a buffer or a Python complex."""
        _core.map(self.call(), operation, left, right, out)
        return out

    def copy(self, buffer: Any) -> Any:
        return self.map(Operation.COPY, buffer, 0j, self.backend.empty(buffer.size, buffer.dtype))

    def require_finite(self, buffer: Any, name: str) -> None:
        if not math.isfinite(_core.norm(self.call(), buffer)):
            require_finite(self.backend.download(buffer), name)


def choose_space(backend: str | None, spaces: Iterable[Space | None]) -> Space:
    """The named back end, else that of the arguments, else the default."""
    chosen = None if backend is None else Space(get_backend(backend))
    for space in spaces:
        if space is None:
            continue
        if chosen is None:
            chosen = space
        elif space.backend is not chosen.backend and not (
            backend and space.backend.on_host and chosen.backend.on_host
        ):
            raise ValueError(
                f"the arguments name two back ends, {chosen.backend.name} and "
                f"{space.backend.name}: make them with the same backend="
            )
    return chosen or Space(default_backend())
