"""The values of a Vector, with a product left to the step that consumes it.

On a CPU, `alpha * p` and `r**2` of real vectors only note their factors, so that `x + alpha * p`
and `np.sum(r**2)` take one pass, with the bits of two. A buffer that such a product still reads is
never written: its owner moves to a copy first.
"""

from __future__ import annotations

from typing import Any, Self
from weakref import ref

from pykernels import _core
from pykernels._runtime.pool import pooled_array
from pykernels._runtime.space import BRIEF, Operation, Space

_new = object.__new__


class Factor:
    """A float, or a buffer. While this lives, the product's buffers are being read."""

    __slots__ = ("__weakref__", "value")
    value: Any


class Deferred:
    __slots__ = ("_factor", "_readers", "_space", "_values")
    _space: Space
    _values: Any  # a buffer, which is yet to be multiplied by `_factor` unless that is None
    _factor: Factor | None
    _readers: set[ref[Factor]] | None  # None if no product of this may be deferred

    def _hold(self, space: Space, buffer: Any) -> None:
        self._space, self._values, self._factor = space, buffer, None
        self._readers = set() if space.backend.on_host and buffer.dtype.kind == "f" else None

    @classmethod
    def _wrap(cls, space: Space, buffer: Any) -> Self:
        vector = _new(cls)
        vector._hold(space, buffer)
        return vector

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {"_buffer": self._buffer, "_space": self._space}

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        self._hold(state[1]["_space"], state[1]["_buffer"])

    def _new_buffer(self) -> Any:
        return self._space.backend.temporary(self._values.size, self._values.dtype)

    @property
    def _buffer(self) -> Any:
        """For reading."""
        values, factor = self._values, self._factor
        if factor is not None:
            by = complex(factor.value) if type(factor.value) is float else factor.value
            product = self._space.map(Operation.MULTIPLY, values, by, self._new_buffer())
            if self._factor is factor:  # else another thread was quicker
                self._values, self._factor = product, None
        return self._values

    def _writable(self) -> Any:
        buffer = self._buffer
        if self._readers:
            buffer = self._space.map(Operation.COPY, buffer, 0j, self._new_buffer())
            self._values, self._readers = buffer, set()
        return buffer

    def _exported(self) -> Any:
        """For another library, which may write to it at any time."""
        buffer = self._writable()
        self._readers = None
        return buffer

    def _times(self, value: Any, more_readers: set[ref[Factor]] | None = None) -> Self | None:
        """self * value, if that can wait. A value that is a buffer has readers too."""
        if (readers := self._readers) is None:
            return None
        product, factor = _new(type(self)), Factor()
        factor.value = value
        readers.add(ref(factor, readers.discard))
        if more_readers is not None:
            more_readers.add(ref(factor, more_readers.discard))
        product._values = self._values if self._factor is None else self._buffer
        product._space, product._factor, product._readers = self._space, factor, set()
        return product

    def _times_vector(self, other: Deferred) -> Self | None:
        mine, theirs = self._values, other._values
        is_alike = self._space is other._space and mine.dtype is theirs.dtype
        if not is_alike or mine.size != theirs.size or other._readers is None:
            return None
        return self._times(other._buffer, other._readers)

    def _plus(self, sign: float, other: Deferred, out: Self | None) -> Self | None:
        """self + sign * other, if they are real, alike and on a CPU."""
        space, x = self._space, self._values
        if not space.backend.on_host:
            return None
        result = pooled_array(x.size, x.dtype) if out is None else out._writable()
        x, of_x, y, of_y = self._values, self._factor, other._values, other._factor
        a, b = 1.0 if of_x is None else of_x.value, 1.0 if of_y is None else of_y.value
        call = space.brief_call if x.size < BRIEF else space.call()
        if not _core.combine(call, a, x, sign, b, y, result):
            return None
        if out is None:
            out = _new(type(self))
            out._space, out._values, out._factor, out._readers = space, result, None, set()
        return out

    def _sum(self) -> Any:
        values, factor, space = self._values, self._factor, self._space
        call = space.brief_call if values.size < BRIEF else space.call()
        if factor is None or type(factor.value) is float:
            return _core.dot(call, self._buffer, None, False)
        return _core.sum_of_products(call, values, factor.value)
