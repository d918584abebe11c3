"""The four scalar types, and the caller's NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Complex, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pykernels._core import explain_not_finite
from pykernels._errors import NotFiniteError

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = map(np.dtype, "fdFD")
_BY_CODE: dict[str, DType] = {"f": FLOAT32, "d": FLOAT64, "F": COMPLEX64, "D": COMPLEX128}


def scalar_type(dtype: DType, name: str) -> DType:
    """Which of the four types holds these numbers."""
    if dtype.char in _BY_CODE:
        return _BY_CODE[dtype.char]
    if dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {dtype}")
    return COMPLEX128 if dtype.kind == "c" else FLOAT64


def promote(first: DType | None, second: DType) -> DType:
    return second if first is None or first is second else np.promote_types(first, second)


def complex_like(dtype: DType) -> DType:
    return np.promote_types(dtype, COMPLEX64)


def is_single(dtype: DType) -> bool:
    return dtype.char in "fF"


def _converts_at_once(value: Any) -> bool:
    """NumPy would index anything else an entry at a time, which for a sparse type takes hours."""
    protocols = "__array__", "__array_interface__", "__array_struct__"
    return isinstance(value, Sequence) or any(hasattr(value, name) for name in protocols)


def numbers(value: Any, name: str) -> Array:
    """The value as an array of numbers, with no copy if it is one."""
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return value
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries: fill them first")
    if hasattr(value, "shape") and not _converts_at_once(value):
        kind = type(value)
        raise TypeError(f"{name} must be an array, not a {kind.__module__}.{kind.__qualname__}")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    if array.dtype == object and array.ndim and all(isinstance(x, Complex) for x in array.flat):
        return array.astype(float if all(isinstance(x, Real) for x in array.flat) else complex)
    if array.dtype.kind not in "biufc":
        what = array.dtype if array.ndim else type(value).__name__
        raise TypeError(f"{name} must be an array of numbers, not {what}")
    return array


def plain(array: Array, dtype: DType) -> Array:
    """The array as C reads it: contiguous, aligned and native. A copy only if need be."""
    flags = array.flags
    if array.dtype == dtype and flags.c_contiguous and flags.aligned and type(array) is np.ndarray:
        return array
    with np.errstate(over="ignore"):  # an infinity is reported with its place
        return np.array(array, dtype, order="C")


def require_finite(array: Array, name: str) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(np.argwhere(~finite)[0].tolist())
        column = f", column {place[1]}" if len(place) > 1 else ""
        raise not_finite(name, array[place], f"row {place[0]}{column}")


def not_finite(name: str, value: complex, place: str) -> ValueError:
    return NotFiniteError(name + explain_not_finite(complex(value), place))
