"""What a solve returns."""

from __future__ import annotations

import math
import warnings
from enum import StrEnum
from functools import cached_property
from typing import Any

from pykernels._arrays import Array
from pykernels._errors import ConvergenceWarning
from pykernels._lanczos import extreme_eigenvalues


class Reason(StrEnum):
    """Why a solve ended. The order is pk_reason's."""

    CONVERGED = "converged"
    MAXITER = "maxiter"
    STAGNATED = "stagnated"
    STOPPED = "stopped"
    NOT_SYMMETRIC = "not_symmetric"
    INDEFINITE = "indefinite"
    INCONSISTENT = "inconsistent"
    BAD_PRECONDITIONER = "bad_preconditioner"
    NOT_FINITE = "not_finite"


REASONS = tuple(Reason)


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
    _steps: Array  # rows of |r| / |b|, alpha, beta
    _last_switch: int  # the iterations made before the last preconditioner took over
    _rtol: float
    _bytes: int  # that an iteration moves on this rank, by count
    _shared: int  # the iterations that were made together with other columns

    def __new__(cls, x: Any, fields: dict[str, Any]) -> Result:
        position = REASONS.index(fields["reason"])
        made = max(1, len(fields["_steps"]) - 1)
        info = 0 if position == 0 else made if position <= 3 else 3 - position
        result = super().__new__(cls, (x, info))
        result.__dict__.update(fields)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self.x, self.__dict__)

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
        """The Lanczos estimate for the preconditioned operator; NaN if there is none."""
        low, high = extreme_eigenvalues(self._steps[self._last_switch :])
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
        if self.discarded > self._rtol:
            lines.insert(3, f"  discarded       {self.discarded:.2e} of b, in the nullspace")
        return "\n".join(lines)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def warn_unless_expected(result: Result, maxiter: int | None) -> None:
    """The caller's own maxiter or callback is no cause for a warning."""
    if result.converged:
        return
    for column in result.columns or (result,):
        ran_out = column.reason is Reason.MAXITER and maxiter is not None
        if not (column.converged or column.reason is Reason.STOPPED or ran_out):
            warnings.warn(column.message, ConvergenceWarning, stacklevel=3)
            return
