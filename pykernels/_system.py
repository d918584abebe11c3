"""A linear system set up in C: the matrix, the preconditioner, the nullspace and the workspace."""

from __future__ import annotations

from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from pykernels import _core
from pykernels._arrays import complex_like, is_single, promote, scalar_type
from pykernels._kinds import Wrap, as_values, spaces_of, to_buffer, wrapper_like
from pykernels._messages import explain
from pykernels._nullspace import Nullspace, as_columns
from pykernels._options import Options
from pykernels._partition import Partition
from pykernels._precond.choice import NAMES, build_named, first_choice, patience
from pykernels._precond.multigrid import Memory
from pykernels._progress import ProgressBar
from pykernels._result import REASONS, Reason, Result
from pykernels._sources import Source, as_source
from pykernels._space import Operation, Space, choose_space

SLOW = len(REASONS)  # PK_SLOW


def _as_preconditioner(M: Any, A: Source) -> Source | None:
    if isinstance(M, str) and M not in NAMES:
        raise ValueError(f"M must be None, a matrix or one of {', '.join(NAMES)}, not {M!r}")
    source = None if M is None or isinstance(M, str) else as_source(M, "M")
    if source and source.space and source.space.partition and source.shape == A.shape:
        source.space.require_partition(_partition_of(A))
    if source and source.local_shape != A.local_shape:
        raise ValueError(f"M must have A's shape, {A.shape}, not {source.shape}")
    return source


def _partition_of(A: Source) -> Partition | None:
    return A.space.partition if A.space else None


def _as_guess(x0: Any) -> Any:
    if isinstance(x0, str) and x0 != "Mb":
        raise ValueError(f'x0 must be None, an array or "Mb", not {x0!r}')
    return x0 if x0 is None or isinstance(x0, str) else as_values(x0, "x0")


class _Kind:
    """Wraps buffers as the kind that the latest b is."""

    def __init__(self, wrap: Wrap) -> None:
        self.current = wrap

    def __call__(self, buffer: Any) -> Any:
        return self.current(buffer)


class System:
    """Checks the arguments, and settles the type and the back end. Then `prepare` builds."""

    def __init__(
        self, A: Source, M: Any, b: Any, x0: Any, backend: str | None, nullspace: Any
    ) -> None:
        self.started = perf_counter()
        self.A, self.n = A, A.local_shape[0]
        if A.shape[0] != A.shape[1]:
            raise ValueError(f"A must be square, not of shape {A.shape}")
        self.M_name = M if isinstance(M, str) else None
        self.M = _as_preconditioner(M, self.A)
        self.b, self.x0 = as_values(b, "b"), _as_guess(x0)
        self.columns = None if nullspace is None else as_columns(nullspace, self.n)

        self.dtype = promote(self.A.dtype, scalar_type(self.b.dtype, "b"))
        for other in (self.M, self.x0, self.columns):
            dtype = getattr(other, "dtype", None)
            if dtype is not None and dtype.kind == "c":
                self.dtype = complex_like(self.dtype)
        spaces = spaces_of(A.space, self.b, self.x0)
        if self.M and self.M.space:  # each rank may precondition its own block
            spaces.append(Space(self.M.space.backend, self.M.space.partition or _partition_of(A)))
        self.space = choose_space(backend, spaces)
        self.space.require_partition(_partition_of(A))
        self.wrap = _Kind(wrapper_like(self.b, self.space))
        self.memory: Memory | None = None
        self.is_prepared = False

    def take(self, values: Any, name: str) -> Any:
        """The caller's vector as a finite buffer, which is not to be written."""
        if values is None or isinstance(values, str):
            return values
        buffer = to_buffer(values, self.space, self.dtype, self.n, name)
        self.space.require_finite(
            buffer, name if values.dtype == self.dtype else f"{name}, as {self.dtype},"
        )
        return buffer

    def agree(self, options: Options) -> Options:
        """Make sure that every rank will take the same steps."""
        ranks = self.space.ranks
        if ranks.size == 1:
            return options
        ranks.require_same(
            rtol=options.rtol,
            atol=options.atol,
            maxiter=options.maxiter,
            columns=self.b.shape[1:] if self.b.shape[1:] != (1,) else (),
            dtype=(self.dtype.name, scalar_type(self.b.dtype, "b").name),
            M=self.M_name or (self.M and self.M.title),
            x0=self.x0 if self.x0 is None or isinstance(self.x0, str) else "an array",
            nullspace=None if self.columns is None else f"{self.columns.shape[1]} columns",
        )
        if any(ranks.gather_all(options.callback is not None)) and options.callback is None:
            options = options._replace(callback=lambda x: None)
        return options._replace(progress=options.progress and ranks.rank == 0)

    def prepare(self) -> System:
        if self.is_prepared:
            return self
        space, dtype = self.space, self.dtype
        A = self.A.native(space, dtype, self.wrap)
        self.A_handle = A
        self.nullspace = None if self.columns is None else Nullspace(self.columns, space, dtype, A)
        self.patience = patience(self.A) if self.M_name == "auto" else 0
        if self.M:
            self._use(self.M.native(space, dtype, self.wrap), self.M.title)
        else:
            name = first_choice(self.M_name, self.A)
            self._use(build_named(name, self.A, A, space, dtype, self.memory), name)
        self.setup_seconds, self.is_prepared = perf_counter() - self.started, True
        return self

    def _use(self, M: object, name: str) -> None:
        self.solver, self.M_handle, self.preconditioner = None, M, name
        nullspace = self.nullspace
        modes, nullity = (nullspace.packed(), len(nullspace.modes)) if nullspace else (None, 0)
        tuned = self.A.reused or name == "amg"
        self.solver = _core.solver(self.space.call(), self.A_handle, M, modes, nullity, tuned)

    def _first_iterate(self, b: Any, x0: Any) -> Any:
        x = self.space.backend.empty(self.n, self.dtype)
        if isinstance(x0, str) and self.M_handle:
            # At unit length, since M may work in single precision.
            size = complex(_core.norm(self.space.call(), b) or 1)
            unit = self.space.map(Operation.DIVIDE, b, size, self.space.copy(b))
            _core.multiply(self.space.call(), self.M_handle, unit, x)
            self.space.map(Operation.MULTIPLY, x, size, x)
        elif x0 is not None:
            self.space.map(Operation.COPY, b if isinstance(x0, str) else x0, 0j, x)
        return x

    def _iterate(self, b: Any, x: Any, has_guess: bool, options: Options, bar: Any) -> Any:
        wrap, callback = self.wrap, options.callback
        return _core.solve(
            self.space.call(),
            self.solver,
            b,
            x,
            has_guess,
            options.rtol or 0.0,
            options.atol,
            10 * self.A.shape[0] if options.maxiter is None else options.maxiter,
            options.maxiter is not None,
            self.patience,
            partial(self.space.backend.empty, self.n, self.dtype),
            None if callback is None else lambda iterate: callback(wrap(iterate)),
            bar,
        )

    def strengthen(self) -> None:
        """Move "auto" on to multigrid."""
        started, self.patience, self.solver = perf_counter(), 0, None
        self._use(
            build_named("amg", self.A, self.A_handle, self.space, self.dtype, self.memory), "amg"
        )
        self.setup_seconds += perf_counter() - started

    def solve(self, b: Any, x0: Any, options: Options) -> Result:
        """Solve for buffers from `take`."""
        started, set_up, wrap = perf_counter(), self.setup_seconds, self.wrap
        b, discarded = self.nullspace.project(b) if self.nullspace else (b, 0.0)
        x = self._first_iterate(b, x0)
        rtol = (1e-5 if is_single(self.dtype) else 1e-8) if options.rtol is None else options.rtol
        options = options._replace(rtol=rtol)
        bar = ProgressBar(rtol) if options.progress else None
        code, residual, steps, *ran = self._iterate(b, x, x0 is not None, options, bar)
        last_switch = 0
        if code == SLOW:
            last_switch = len(steps) - 1
            self.strengthen()
            if options.maxiter is not None:
                options = options._replace(maxiter=options.maxiter - last_switch)
            if bar:
                bar.made = last_switch
            code, residual, later, *ran = self._iterate(b, x, True, options, bar)
            steps = np.concatenate([steps, later[1:]])
            if code >= REASONS.index(Reason.NOT_SYMMETRIC) and residual > 1:
                self.space.map(Operation.COPY, 0j, 0j, x)  # Jacobi had gone astray already
                residual = 1.0
        threads, layout, moved = ran
        if bar:
            bar.close(len(steps) - 1, residual)
        fields = {
            "reason": REASONS[code],
            "residual": residual,
            "discarded": discarded,
            "backend": self.space.backend.name,
            "threads": threads,
            "ranks": self.space.ranks.size,
            "preconditioner": self.preconditioner,
            "layout": layout,
            "setup_seconds": self.setup_seconds,
            "solve_seconds": perf_counter() - started - (self.setup_seconds - set_up),
            "message": explain(REASONS[code], residual, self.A, self.dtype, self.preconditioner),
            "_steps": steps,
            "_last_switch": last_switch,
            "_rtol": rtol,
            "_bytes": moved,
        }
        return Result(wrap(x), fields)
