"""The options of one solve, checked."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from numbers import Real
from operator import index
from typing import Any, NamedTuple

import numpy as np

from pykernels._arrays import DType, is_single

MOST_ITERATIONS = 2**62


def _tolerance(value: Any, name: str) -> float:
    if type(value) is float and value >= 0:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, Real) or value < 0 or value != value:
        raise ValueError(f"{name} must be a number that is not negative, not {value!r}")
    return math.inf if isinstance(value, int) and value > sys.float_info.max else float(value)


def _iterations(value: Any) -> int:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not hasattr(value, "__index__"):
        raise TypeError(f"maxiter must be an integer, not {value!r}")
    if index(value) < 0:
        raise ValueError(f"maxiter must not be negative, but is {value}")
    return min(index(value), MOST_ITERATIONS)


class Options(NamedTuple):
    rtol: float | None  # None: by the precision
    atol: float
    maxiter: int | None
    callback: Callable[[Any], object] | None
    progress: bool

    @classmethod
    def check(cls, rtol: Any, atol: Any, maxiter: Any, callback: Any, progress: Any) -> Options:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function, not {type(callback).__name__}")
        return cls(
            None if rtol is None else _tolerance(rtol, "rtol"),
            _tolerance(atol, "atol"),
            None if maxiter is None else _iterations(maxiter),
            callback,
            bool(progress),
        )

    def for_type(self, dtype: DType) -> Options:
        """With the default tolerance filled in."""
        if self.rtol is not None:
            return self
        return self._replace(rtol=1e-5 if is_single(dtype) else 1e-8)


def refuse_keywords(function: str, keywords: dict[str, Any]) -> None:
    if "tol" in keywords:
        raise TypeError(f"{function}() has no argument tol: the relative tolerance is rtol")
    raise TypeError(f"{function}() got an unexpected keyword argument {next(iter(keywords))!r}")
