"""Many independent systems, in one parallel loop."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, overload

import numpy as np
import scipy.sparse as sp

from pykernels import _core
from pykernels._arrays import FLOAT64, Array, DType, complex_like, promote, scalar_type
from pykernels._copy import as_explicit
from pykernels._csr import checked_csr
from pykernels._errors import ConvergenceWarning, NotFiniteError
from pykernels._kinds import on_host
from pykernels._messages import explain
from pykernels._options import Options, refuse_keywords
from pykernels._result import REASONS, Reason, Result
from pykernels._sources import Explicit
from pykernels._space import Space, choose_space
from pykernels.mpi._batch import share_batch

_CSR_FIELDS = ("format", "shape", "indptr", "indices", "data")
_NO_STEPS = np.array([[1.0, 0, 0]])


def _joined(vectors: Any, count: int, name: str) -> tuple[Array, Array]:
    """The vectors one after another, and where each starts."""
    if len(vectors) != count:
        raise ValueError(f"there are {count} matrices, but {name} has {len(vectors)} vectors")
    if isinstance(vectors, np.ndarray) and vectors.ndim == 2:
        return on_host(vectors, name).ravel(), np.arange(count + 1) * vectors.shape[1]
    if set(map(type, vectors)) != {np.ndarray} or {vector.ndim for vector in vectors} != {1}:
        vectors = [on_host(vector, f"{name}[{k}]") for k, vector in enumerate(vectors)]
        for k, vector in enumerate(vectors):
            if vector.ndim == 0 or vector.shape[1:] not in ((), (1,)):
                raise ValueError(f"{name}[{k}] must be a vector, not of shape {vector.shape}")
        vectors = [vector.reshape(-1) for vector in vectors]
    joined = np.concatenate(vectors) if count else np.empty(0)
    return on_host(joined, name), np.cumsum([0, *map(len, vectors)], dtype=np.int64)


def _explicit(matrix: Any, k: int) -> Explicit:
    return as_explicit(matrix, f"matrices[{k}]")


def _common_type(matrices: tuple[Any, ...], b: Array, x0: Array | None) -> DType:
    dtype = scalar_type(b.dtype, "rhs")
    try:
        types = {matrix.dtype for matrix in matrices}
    except AttributeError:
        types = {_explicit(matrix, k).dtype for k, matrix in enumerate(matrices)}
    for each in types:
        dtype = promote(dtype, scalar_type(np.dtype(each or FLOAT64), "matrices"))
    return complex_like(dtype) if x0 is not None and x0.dtype.kind == "c" else dtype


class Batch(NamedTuple):
    """Systems whose vectors are checked, and joined in their common type."""

    matrices: tuple[Any, ...]
    b: Array
    starts: Array
    guesses: Array | None
    numbers: range  # by which the caller knows them

    @classmethod
    def check(cls, matrices: Any, rhs: Any, x0: Any) -> Batch:
        matrices, guesses = tuple(matrices), None
        b, starts = _joined(rhs, len(matrices), "rhs")
        if x0 is not None:
            guesses, their_starts = _joined(x0, len(matrices), "x0")
            if not np.array_equal(starts, their_starts):
                raise ValueError("each vector of x0 must be as long as that of rhs")
        b = np.ascontiguousarray(b, _common_type(matrices, b, guesses))
        return cls(matrices, b, starts, guesses, range(len(matrices)))

    def hand(self, player: int, players: int) -> Batch:
        """Dealt round, so that a run of hard systems is shared too."""
        lengths, every = np.diff(self.starts), slice(player, None, players)
        rows = np.repeat(np.arange(lengths.size) % players == player, lengths)
        starts = np.append(0, np.cumsum(lengths[every]))
        guesses = None if self.guesses is None else self.guesses[rows]
        return Batch(self.matrices[every], self.b[rows], starts, guesses, self.numbers[every])


def _converted(matrix: Any, k: int, n: int, dtype: DType, space: Space) -> Any:
    """As C takes it. One that is not finite stays so, for the solve to report."""
    source = _explicit(matrix, k)
    if source.shape != (n, n):
        raise ValueError(f"matrices[{k}] has shape {source.shape}, but rhs[{k}] has {n} entries")
    if isinstance(source.matrix, np.ndarray):
        return np.array(source.matrix, dtype, order="C")
    try:
        return checked_csr(source.matrix, dtype, space, source.name)[0].to_scipy()
    except NotFiniteError:
        return sp.csr_array(([np.nan], ([0], [0])), shape=(n, n), dtype=dtype)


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
        A: Any = _explicit(self._matrices[place], place) if reason is Reason.NOT_SYMMETRIC else None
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
            ready[k] = _converted(matrices[k], numbers[k], n, dtype, space)
        return tuple(ready)

    space.backend.load(dtype)
    x, outcome = run(matrices)
    if (left := np.flatnonzero(outcome[0][:, 0] > len(REASONS))).size:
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
