"""Many independent systems, in one parallel loop."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from functools import partial
from time import perf_counter
from typing import Any, overload

import numpy as np

from pykernels import _core
from pykernels._arrays import Array
from pykernels._errors import ConvergenceWarning
from pykernels._result import REASONS, Reason, Result
from pykernels._runtime.space import choose_space
from pykernels._solve.batch_systems import Batch, converted_matrix, explicit_matrix
from pykernels._solve.messages import explain
from pykernels._solve.options import Options, refuse_keywords
from pykernels._solve.outcome import SLOW
from pykernels.mpi._batch import share_batch

_CSR_FIELDS = ("format", "shape", "indptr", "indices", "data")
_UNDECIDED = SLOW + 1  # PK_UNDECIDED: C cannot take the matrix as it is
_NO_STEPS = np.array([[1.0, 0, 0]])


class Results(Sequence[Result]):
    """A `Result` for each system, made when it is asked for."""

    def __init__(
        self,
        matrices: tuple[Any, ...],
        starts: Array,
        x: Array,
        outcome: Any,
        shared: dict[str, Any],
    ) -> None:
        self._matrices, self._starts, self._x, self._shared = matrices, starts, x, shared
        self._table, self._steps, self._threads = outcome
        self._step_starts = np.append(0, np.cumsum(self._table[:, 1], dtype=np.int64))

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
        reason, first = REASONS[int(code)], self._step_starts[place]
        A: Any = (
            explicit_matrix(self._matrices[place], place)
            if reason is Reason.NOT_SYMMETRIC
            else None
        )
        message = explain(reason, residual, A, self._x.dtype, self._shared["preconditioner"])
        steps = self._steps[first : first + int(length)] if length else _NO_STEPS
        fields = {
            "reason": reason,
            "message": message,
            "residual": 1.0 if math.isnan(residual) else residual,
            "threads": self._threads,
            "_steps": steps,
        }
        return Result(self._x[self._starts[place] : self._starts[place + 1]], self._shared | fields)

    def unexpected(self, maxiter: int | None) -> Array:
        """The systems that failed for another reason than the caller's own maxiter."""
        return np.flatnonzero(self._table[:, 0] > (0 if maxiter is None else 1))


def solve_batch(batch: Batch, options: Options, M: str | None, backend: str | None) -> Results:
    started, space, dtype = perf_counter(), choose_space(backend, []), batch.b.dtype
    matrices, b, starts, guesses, numbers = batch
    rtol = options.for_type(dtype).rtol or 0.0
    limits = rtol, options.atol, -1 if options.maxiter is None else options.maxiter

    def run(systems: tuple[Any, ...]) -> tuple[Array, Any]:
        x = np.empty_like(b) if guesses is None else np.array(guesses, dtype)
        call = space.call()
        return x, _core.solve_batch(
            call, systems, _CSR_FIELDS, starts, b, x, guesses is not None, *limits, M is not None
        )

    def converted(places: Any) -> tuple[Any, ...]:
        ready = list(matrices)
        for k in places:
            n = int(starts[k + 1] - starts[k])
            ready[k] = converted_matrix(matrices[k], numbers[k], n, dtype, space)
        return tuple(ready)

    space.backend.load(dtype)
    x, outcome = run(matrices)
    if (left := np.flatnonzero(outcome[0][:, 0] == _UNDECIDED)).size:
        x, outcome = run(converted(left.tolist()))
    shared = {
        "discarded": 0.0,
        "backend": space.backend.name,
        "ranks": 1,
        "preconditioner": M or "none",
        "layout": "batch",
        "setup_seconds": 0.0,
        "solve_seconds": (perf_counter() - started) / max(1, len(matrices)),
        "_last_switch": 0,
        "_rtol": rtol,
    }
    return Results(matrices, starts, x, outcome, shared)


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
        return solve_batch(batch, Options.check(rtol, atol, maxiter, None, False), M, backend)

    check = partial(Batch.check, matrices, rhs, x0)
    results = solve(check()) if comm is None else share_batch(comm, check, solve)
    expected = (Reason.CONVERGED,) if maxiter is None else (Reason.CONVERGED, Reason.MAXITER)
    if isinstance(results, Results):
        failed = results.unexpected(maxiter).tolist()
    else:
        failed = [k for k, result in enumerate(results) if result.reason not in expected]
    if failed:
        summary = f"{len(failed)} of {len(results)} systems did not converge. System {failed[0]}"
        warnings.warn(f"{summary}: {results[failed[0]].message}", ConvergenceWarning, stacklevel=2)
    return results
