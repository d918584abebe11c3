"""Solver: set up once, solve many times."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pykernels._arrays import FLOAT64, DType
from pykernels._operators.copy import Copy
from pykernels._operators.sources import Explicit, as_source
from pykernels._precond.choice import MULTIGRID_SOLVE
from pykernels._precond.memory import Memory
from pykernels._result import Result, warn_unless_expected
from pykernels._runtime.ranks import ALONE
from pykernels._runtime.space import choose_space
from pykernels._solve.columns import solve_columns
from pykernels._solve.options import Options
from pykernels._solve.system import System
from pykernels.mpi._distribute import distribute
from pykernels.mpi._shortcut import Spread, ranks_to_spread_over


class Solver:
    """A system's layout, preconditioner, halo plan and workspace, built once.

    The arguments are those of `cg`. A is copied. Threads that share a solver take turns.
    """

    def __init__(
        self,
        A: Any,
        M: Any = "auto",
        backend: str | None = None,
        comm: Any = None,
        nullspace: Any = None,
    ) -> None:
        self._lock, self._busy = threading.RLock(), False
        self._spread: Spread | None = None
        if comm is not None and (ranks := ranks_to_spread_over(comm, A, M)).size > 1:
            with ranks.together():
                self._spread = Spread(A, comm, backend)
                A, nullspace = self._spread.D, self._spread.share(nullspace, "nullspace")
        source = as_source(A, "A")
        self._ranks = source.space.ranks if source.space else ALONE
        with self._ranks.together():
            if isinstance(source, Explicit):
                source = Copy.of(source, choose_space(backend, [source.space]))
            trial = np.empty(source.local_shape[0], source.dtype or FLOAT64)
            first = System(source, M, trial, None, backend, nullspace)
            first.agree(Options(None, 0.0, None, None, False))
            self._A, self._M, self._backend = source, first.M or M, first.space.backend.name
            self._nullspace = None if first.columns is None else first.columns.copy()
            self._systems: dict[DType, System] = {}
            self._spent = 0  # Jacobi iterations, while "auto" could still move on
            self._prepared(first)

    def solve(
        self,
        b: Any,
        x0: Any = None,
        *,
        rtol: float | None = None,
        atol: float = 0.0,
        maxiter: int | None = None,
        callback: Callable[[Any], object] | None = None,
        progress: bool = False,
    ) -> Result:
        """As `cg`, with the default tolerance of `solve`. b may have several columns."""
        options = rtol, atol, maxiter, callback, progress
        with self._turn(), self._ranks.together():
            if self._spread:
                result = self._spread.solve(b, x0, options, self._solve)
            else:
                result = self._solve(b, x0, Options.check(*options))
        warn_unless_expected(result, maxiter)
        return result

    def update(self, A_new: Any) -> None:
        """Take new values, on A's pattern or a part of it. A built-in M is refreshed.

        After an error the solver still has the old values.
        """
        with self._turn(), self._ranks.together():
            new = as_source(
                distribute(A_new, like=self._spread.D) if self._spread else A_new, "A_new"
            )
            if new.shape != self._A.shape:
                raise ValueError(f"A_new must have shape {self._A.shape}, not {new.shape}")
            old = next(iter(self._systems.values()))
            if new.dtype and new.dtype.kind == "c" != (self._A.dtype or FLOAT64).kind:
                raise TypeError("A_new is complex, but A is real: make a new Solver")
            A = self._A.with_values(new)
            self._ranks.raise_if_any_failed()
            M = old.M.refreshed(A) if old.M else self._M
            trial = np.empty(old.n, old.dtype)
            fresh = System(A, M, trial, None, self._backend, self._nullspace)
            fresh.memory = old.memory
            if old.M_name == "auto" and old.preconditioner == "amg":
                fresh.M_name = M = "amg"
            self._systems, self._A, self._M = {fresh.dtype: fresh.prepare()}, A, M

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._busy:
                raise RuntimeError("a Solver cannot be used from inside its own solve")
            self._busy = True
            try:
                yield
            finally:
                self._busy = False

    def _prepared(self, call: System) -> System:
        """The system for this call's type."""
        if call.dtype not in self._systems:
            call.memory = Memory()
            self._systems[call.dtype] = call.prepare()
        system = self._systems[call.dtype].prepare()
        system.wrap.current = call.wrap.current
        if system.patience and self._spent > system.patience:
            system.strengthen()
        return system

    def _solve(self, b: Any, x0: Any, options: Options) -> Result:
        call = System(self._A, self._M, b, x0, self._backend, self._nullspace)
        result = solve_columns(call, options, lambda: self._prepared(call), flat=False)
        for column in result.columns or (result,):
            self._spent += max(0, column.iterations - MULTIGRID_SOLVE)
        return result
