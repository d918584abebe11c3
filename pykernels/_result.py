"""What a solve returns."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from pykernels import _core
from pykernels._arrays import Array
from pykernels._errors import AccuracyWarning, ConvergenceWarning


class Reason(StrEnum):
    """Why a solve ended."""

    CONVERGED = "converged"
    MAXITER = "maxiter"
    STAGNATED = "stagnated"
    STOPPED = "stopped"
    NOT_SYMMETRIC = "not_symmetric"
    INDEFINITE = "indefinite"
    INCONSISTENT = "inconsistent"
    BAD_PRECONDITIONER = "bad_preconditioner"
    NOT_FINITE = "not_finite"
    BREAKDOWN = "breakdown"


REASON_NAMED = {reason.value: reason for reason in Reason}

# `info`, as SciPy has it. For the other reasons it counts the iterations.
_INFO = {
    Reason.CONVERGED: 0,
    Reason.NOT_SYMMETRIC: -1,
    Reason.INDEFINITE: -2,
    Reason.INCONSISTENT: -3,
    Reason.BAD_PRECONDITIONER: -4,
    Reason.NOT_FINITE: -5,
    Reason.BREAKDOWN: -10,
}


class Fields(TypedDict):
    """The attributes of a `Result`, which are also what its pickle holds."""

    reason: Reason
    message: str
    residual: float
    discarded: float
    backend: str
    threads: int
    ranks: int
    preconditioner: str
    layout: str
    setup_seconds: float
    solve_seconds: float
    method: NotRequired[str]
    scaled_residual: NotRequired[float]
    error: NotRequired[float]
    mixed_precision: NotRequired[bool]
    columns: NotRequired[tuple[Result, ...]]
    _steps: Array  # rows of |r| / |b| and of the Lanczos matrix, which only C reads
    _last_switch: int  # the iterations made before the last preconditioner took over
    _rtol: float
    _stages: NotRequired[Sequence[tuple[str, int]]]  # each preconditioner, and its iterations
    _cycle: NotRequired[int]  # the iterations that `info` counts as one
    _doubt: NotRequired[str]  # the text of an AccuracyWarning
    _bytes: NotRequired[int]  # that an iteration moves on this rank, by count
    _shared: NotRequired[int]  # the iterations that were made together with other columns


class Result(tuple[Any, int]):
    """`(x, info)`, as SciPy returns, and the rest of what is known about the solve."""

    columns: tuple[Result, ...] = ()  # for a b of shape (n, k), each column's own
    reason: Reason
    message: str
    residual: float
    discarded: float
    backend: str
    threads: int
    ranks: int
    preconditioner: str
    layout: str
    setup_seconds: float
    solve_seconds: float
    _steps: Array
    _last_switch: int
    _rtol: float
    method = "cg"
    scaled_residual = math.nan
    error = math.nan  # the estimate of norm(x - exact) / norm(x)
    mixed_precision = False  # a device took steps in single precision, and the host corrected them
    _stages: Sequence[tuple[str, int]] = ()
    _doubt = ""

    def __new__(cls, x: Any, fields: Fields) -> Result:
        info = _INFO.get(fields["reason"])
        if info is None:
            info = max(1, math.ceil((len(fields["_steps"]) - 1) / fields.get("_cycle", 1)))
        result = tuple.__new__(cls, (x, info))
        result.__dict__ = {**fields}
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self.x, self._fields_copy())

    def _fields_copy(self) -> Fields:
        return cast(Fields, dict(vars(self)))

    @property
    def x(self) -> Any:
        return self[0]

    @property
    def info(self) -> int:
        """0 if converged; the iterations made if it ran out or was stopped; else negative."""
        return self[1]

    @property
    def converged(self) -> bool:
        return self.reason is Reason.CONVERGED

    @property
    def iterations(self) -> int:
        return len(self._steps) - 1

    @property
    def history(self) -> Array:
        """The recurrence's |r| / |b|, at the start and after each iteration."""
        return self._steps[:, 0].copy()

    @cached_property
    def condition(self) -> float:
        """CG's estimate for the preconditioned operator; NaN if there is none."""
        low, high = _core.spectrum(self._steps[self._last_switch + 1 :].copy())
        return high / low if low > 0 else math.nan

    def plot(self, ax: Any = None) -> Any:
        """Draw the convergence curve, and return the axes."""
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError('plot needs Matplotlib: pip install "pykernels[plot]"') from error
            ax = pyplot.subplots()[1]
        ax.semilogy(self.history, label=f"M = {self.preconditioner}")
        ax.set(xlabel="iteration", ylabel="|b - A x| / |b|")
        return ax

    def __repr__(self) -> str:
        lines = [
            f"{self.reason}: {self.message}",
            f"  iterations      {self.iterations}",
            f"  residual        {self.residual:.2e}",
            f"  preconditioner  {self.preconditioner}",
            f"  back end        {self.backend}, {_count(self.threads, 'thread')}, "
            f"{_count(self.ranks, 'rank')}",
            f"  time            {self.setup_seconds:.3g} s set-up, "
            f"{self.solve_seconds:.3g} s solve",
        ]
        if self.mixed_precision:
            lines.insert(
                -1, "  precision       single on the device, corrected in double on the host"
            )
        if len(self._stages) > 1:
            stages = (f"{name} ({_count(made, 'iteration')})" for name, made in self._stages)
            lines.insert(4, f"  stages          {', '.join(stages)}")
        if self.method != "cg":
            lines.insert(3, f"  method          {self.method}")
        if not math.isnan(self.error):
            lines.insert(3, f"  error           {self.error:.0e}, estimated")
        if self.discarded > self._rtol:
            lines.insert(3, f"  discarded       {self.discarded:.2e} of b, in the nullspace")
        return "\n".join(lines)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def combined(x: Any, columns: list[Result]) -> Result:
    """It reports on the first column that failed, or else on the slowest."""
    failed = [j for j, column in enumerate(columns) if not column.converged]
    worst = columns[failed[0]] if failed else max(columns, key=lambda column: column.iterations)
    fields = worst._fields_copy()
    fields["columns"] = tuple(columns)
    fields["residual"] = max(column.residual for column in columns)
    fields["scaled_residual"] = max(column.scaled_residual for column in columns)
    fields["error"] = float(np.max([column.error for column in columns]))
    for j, column in enumerate(columns):
        if column._doubt:
            fields["_doubt"] = f"Column {j}: " * (len(columns) > 1) + column._doubt
            break
    fields["discarded"] = max(column.discarded for column in columns)
    fields["solve_seconds"] = sum(column.solve_seconds for column in columns)
    if failed and len(columns) > 1:
        fields["message"] = f"Column {failed[0]}: {worst.message}"
    return Result(x, fields)


def with_x(result: Result, x: Any) -> Result:
    """The same result, for another form of its x, such as the whole for a rank's share."""
    fields = result._fields_copy()
    fields["columns"] = tuple(with_x(column, x[:, j]) for j, column in enumerate(result.columns))
    return Result(x, fields)


def is_expected(reason: Reason, maxiter: int | None) -> bool:
    """The caller's own maxiter or callback is no cause for a warning."""
    if reason is Reason.MAXITER:
        return maxiter is not None
    return reason is Reason.CONVERGED or reason is Reason.STOPPED


def warn_if_doubtful(result: Result, stacklevel: int = 3) -> None:
    if result._doubt:
        warnings.warn(result._doubt, AccuracyWarning, stacklevel=stacklevel)


def warn_unless_expected(result: Result, maxiter: int | None) -> None:
    if result._doubt:
        warn_if_doubtful(result, stacklevel=4)
    if result[1] == 0:
        return
    for column in result.columns or (result,):
        if not is_expected(column.reason, maxiter):
            warnings.warn(column.message, ConvergenceWarning, stacklevel=3)
            return
