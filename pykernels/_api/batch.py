"""Many independent systems, in one parallel loop."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from functools import partial
from time import perf_counter
from typing import Any, TypedDict, overload

import numpy as np

from pykernels import _core
from pykernels._arrays import Array
from pykernels._errors import ConvergenceWarning
from pykernels._result import Fields, Reason, Result, is_expected
from pykernels._runtime.space import choose_space
from pykernels._solve.batch_systems import Batch, converted_matrix, explicit_matrix
from pykernels._solve.messages import explain
from pykernels._solve.options import Options, refuse_keywords
from pykernels.mpi._batch import share_batch

_CSR_FIELDS = ("format", "shape", "indptr", "indices", "data")
_REASONS = tuple(map(Reason, _core.reason_names()))  # by their numbers in C
_REASON, _STEPS = 0, 1  # columns of the table
_NO_STEPS = np.array([[1.0, 0, 0]])


class _Shared(TypedDict):
    """The fields that all of a batch's results have alike."""

    backend: str
    preconditioner: str
    solve_seconds: float
    _rtol: float


class Results(Sequence[Result]):
    """A `Result` for each system, made when it is asked for."""

    def __init__(
        self, batch: Batch, x: Array, outcome: _core.BatchOutcome, shared: _Shared
    ) -> None:
        self._matrices, self._starts, self._x, self._shared = (
            batch.matrices,
            batch.starts,
            x,
            shared,
        )
        self._table, self._steps, self._threads = outcome.table, outcome.steps, outcome.threads
        self._step_starts = np.append(0, np.cumsum(self._table[:, _STEPS], dtype=np.int64))

    def __len__(self) -> int:
        return len(self._table)

    @overload
    def __getitem__(self, k: int) -> Result: ...
    @overload
    def __getitem__(self, k: slice) -> list[Result]: ...
    def __getitem__(self, k: int | slice) -> Result | list[Result]:
        place = range(len(self))[k]
        if isinstance(place, range):
            return [self[each] for each in place]
        code, length, residual = self._table[place].tolist()
        reason, first = _REASONS[int(code)], self._step_starts[place]
        A: Any = (
            explicit_matrix(self._matrices[place], place)
            if reason is Reason.NOT_SYMMETRIC
            else None
        )
        shared = self._shared
        fields = Fields(
            reason=reason,
            message=explain(reason, residual, A, self._x.dtype, shared["preconditioner"]),
            residual=1.0 if math.isnan(residual) else residual,
            discarded=0.0,
            backend=shared["backend"],
            threads=self._threads,
            ranks=1,
            preconditioner=shared["preconditioner"],
            layout="batch",
            setup_seconds=0.0,
            solve_seconds=shared["solve_seconds"],
            _steps=self._steps[first : first + int(length)] if length else _NO_STEPS,
            _last_switch=0,
            _rtol=shared["_rtol"],
        )
        return Result(self._x[self._starts[place] : self._starts[place + 1]], fields)

    def unexpected(self, maxiter: int | None) -> list[int]:
        """The systems whose end calls for a warning."""
        warns = np.array([not is_expected(reason, maxiter) for reason in _REASONS])
        return np.flatnonzero(warns[self._table[:, _REASON].astype(int)]).tolist()


def solve_batch(batch: Batch, options: Options, M: str | None, backend: str | None) -> Results:
    started, space, dtype = perf_counter(), choose_space(backend, []), batch.b.dtype
    request = options.request(dtype, has_guess=batch.guesses is not None)

    def run(systems: tuple[Any, ...]) -> tuple[Array, _core.BatchOutcome]:
        x = np.empty_like(batch.b) if batch.guesses is None else np.array(batch.guesses, dtype)
        return x, _core.solve_batch(
            space.call(), systems, _CSR_FIELDS, batch.starts, batch.b, x, request, M is not None
        )

    def converted(places: list[int]) -> tuple[Any, ...]:
        ready = list(batch.matrices)
        for k in places:
            n = int(batch.starts[k + 1] - batch.starts[k])
            ready[k] = converted_matrix(ready[k], batch.numbers[k], n, dtype, space)
        return tuple(ready)

    space.backend.load(dtype)
    x, outcome = run(batch.matrices)
    unconverted = np.flatnonzero(outcome.table[:, _REASON] == _core.UNDECIDED)
    if unconverted.size:
        x, outcome = run(converted(unconverted.tolist()))
    shared = _Shared(
        backend=space.backend.name,
        preconditioner=M or "none",
        solve_seconds=(perf_counter() - started) / max(1, len(batch.matrices)),
        _rtol=request.rtol,
    )
    return Results(batch, x, outcome, shared)


def cg_batch(
    matrices: Any,
    rhs: Any,
    x0: Any = None,
    *,
    rtol: float | None = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: str | None = None,
    backend: str | None = None,
    comm: Any = None,
    **unknown: Any,
) -> Sequence[Result]:
    """Solve independent systems of any sizes, or a dense (m, n, n) stack: a `Result` for each.

    M is None or "jacobi". A system that fails, or holds NaN, gets its own reason and spoils no
    other. With `comm`, rank 0's systems are shared out, and every rank gets all the results.
    """
    if unknown:
        refuse_keywords("cg_batch", unknown)

    def solve(batch: Batch) -> Sequence[Result]:
        if M is not None and not (isinstance(M, str) and M == "jacobi"):
            raise ValueError(f'in a batch, M must be None or "jacobi", not {M!r}')
        return solve_batch(batch, Options(rtol, atol, maxiter).checked(), M, backend)

    check = partial(Batch.check, matrices, rhs, x0)
    results = solve(check()) if comm is None else share_batch(comm, check, solve)
    if isinstance(results, Results):
        failed = results.unexpected(maxiter)
    else:
        failed = [k for k, result in enumerate(results) if not is_expected(result.reason, maxiter)]
    if failed:
        summary = f"{len(failed)} of {len(results)} systems did not converge. System {failed[0]}"
        warnings.warn(f"{summary}: {results[failed[0]].message}", ConvergenceWarning, stacklevel=2)
    return results
