"""The options of one solve, checked."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from numbers import Real
from operator import index
from typing import Any, NamedTuple

import numpy as np

from pykernels import _core
from pykernels._arrays import DType, is_single

MOST_ITERATIONS = 2**62


def _tolerance(value: Any, name: str) -> float:
    if type(value) is float:  # tests for abstract classes are slow
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, Real):
        raise ValueError(f"{name} must be a number, not {value!r}")
    is_huge = isinstance(value, int) and abs(value) > sys.float_info.max
    return (-math.inf if value < 0 else math.inf) if is_huge else float(value)


def _iterations(value: Any) -> int:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not hasattr(value, "__index__"):
        raise TypeError(f"maxiter must be an integer, not {value!r}")
    return max(-MOST_ITERATIONS, min(index(value), MOST_ITERATIONS))


class Request(NamedTuple):
    """As pk_request."""

    rtol: float
    atol: float
    maxiter: int | None
    has_guess: bool
    guess_is_Mb: bool
    promises_answer: bool
    callers_rtol: bool
    may_project: bool


class Method(NamedTuple):
    name: str
    restart: int = 0  # of GMRES; 0 for the default
    checks_symmetry: bool = False


CG = Method("cg")
METHODS = ("auto", *_core.method_names())


class Options(NamedTuple):
    rtol: float | None  # None: by the precision
    atol: float
    maxiter: int | None
    callback: Callable[[Any], object] | None = None
    progress: bool = False
    promises_answer: bool = False  # so the error of x is judged, and not only its residual
    may_project: bool = False  # with no guess, it may start from earlier solutions
    callback_gets_residual: bool = False  # in the place of x
    method: Method = CG  # of a system that is set up for this solve

    def checked(self) -> Options:
        """From what the caller gave."""
        rtol, atol, maxiter, callback, progress, *_ = self
        is_usual = type(rtol) is type(atol) is float and maxiter is None and callback is None
        if is_usual and rtol >= 0 and atol >= 0 and progress is False:  # type: ignore[operator]
            return self
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function, not {type(callback).__name__}")
        options = self._replace(
            rtol=None if rtol is None else _tolerance(rtol, "rtol"),
            atol=_tolerance(atol, "atol"),
            maxiter=None if maxiter is None else _iterations(maxiter),
            progress=bool(progress),
        )
        _core.require_stopping(options.rtol or 0.0, options.atol, options.maxiter or 0)
        return options

    def request(self, dtype: DType, has_guess: bool, guess_is_Mb: bool = False) -> Request:
        rtol = self.rtol
        if rtol is None:
            rtol = _core.default_rtol(is_single(dtype))
        has_guess |= guess_is_Mb
        flags = has_guess, guess_is_Mb, self.promises_answer, self.rtol is not None
        return Request(rtol, self.atol, self.maxiter, *flags, self.may_project)


def refuse_keywords(function: str, keywords: dict[str, Any]) -> None:
    if "tol" in keywords:
        raise TypeError(f"{function}() has no argument tol: the relative tolerance is rtol")
    raise TypeError(f"{function}() got an unexpected keyword argument {next(iter(keywords))!r}")
