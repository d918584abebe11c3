"""A linear system set up in C: the matrix, the preconditioner, the nullspace and the workspace."""

from __future__ import annotations

from functools import partial
from time import perf_counter
from typing import Any

from pykernels import _core
from pykernels._arrays import complex_like, is_single, promote, scalar_type
from pykernels._kinds import as_values, spaces_of, to_buffer, wrapper_like
from pykernels._messages import explain
from pykernels._nullspace import Nullspace, as_columns
from pykernels._options import Options
from pykernels._partition import Partition
from pykernels._preconditioners import NAMES, build_named
from pykernels._progress import ProgressBar
from pykernels._ranks import ALONE
from pykernels._result import REASONS, Result
from pykernels._sources import Source, as_source
from pykernels._space import Operation, Space, choose_space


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
        self.wrap = wrapper_like(self.b, self.space)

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
        ranks.require_same(
            rtol=options.rtol,
            atol=options.atol,
            maxiter=options.maxiter,
            dtype=(self.dtype.name, scalar_type(self.b.dtype, "b").name),
            M=self.M_name or (self.M and self.M.title),
            x0=self.x0 if self.x0 is None or isinstance(self.x0, str) else "an array",
            nullspace=None if self.columns is None else f"{self.columns.shape[1]} columns",
        )
        if any(ranks.gather_all(options.callback is not None)) and options.callback is None:
            options = options._replace(callback=lambda x: None)
        return options._replace(progress=options.progress and ranks.rank == 0)

    def prepare(self) -> None:
        space, dtype = self.space, self.dtype
        A = self.A.native(space, dtype, self.wrap)
        self.M_handle: object = None
        self.preconditioner = "none"
        if self.M:
            self.M_handle, self.preconditioner = (
                self.M.native(space, dtype, self.wrap),
                self.M.title,
            )
        elif self.M_name:
            self.M_handle, self.preconditioner = build_named(self.M_name, self.A, A, space)
        self.nullspace = None if self.columns is None else Nullspace(self.columns, space, dtype, A)
        modes, nullity = (
            (self.nullspace.packed(), len(self.nullspace.modes)) if self.nullspace else (None, 0)
        )
        self.solver = _core.solver(space.call(), A, self.M_handle, modes, nullity, self.A.reused)
        self.setup_seconds = perf_counter() - self.started

    def _first_iterate(self, b: Any, x0: Any) -> Any:
        x = self.space.backend.empty(self.n, self.dtype)
        if isinstance(x0, str) and self.M_handle:
            _core.multiply(self.space.call(), self.M_handle, b, x)
        elif x0 is not None:
            self.space.map(Operation.COPY, b if isinstance(x0, str) else x0, 0j, x)
        return x

    def solve(self, b: Any, x0: Any, options: Options) -> Result:
        """Solve for buffers from `take`."""
        started, wrap, callback = perf_counter(), self.wrap, options.callback
        b, discarded = self.nullspace.project(b) if self.nullspace else (b, 0.0)
        x = self._first_iterate(b, x0)
        rtol = options.rtol
        if rtol is None:
            rtol = 1e-5 if is_single(self.dtype) else 1e-8
        bar = ProgressBar(rtol) if options.progress else None
        code, residual, steps, threads, layout, moved = _core.solve(
            self.space.call(),
            self.solver,
            b,
            x,
            x0 is not None,
            rtol,
            options.atol,
            10 * self.A.shape[0] if options.maxiter is None else options.maxiter,
            options.maxiter is not None,
            partial(self.space.backend.empty, self.n, self.dtype),
            None if callback is None else lambda iterate: callback(wrap(iterate)),
            bar,
        )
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
            "solve_seconds": perf_counter() - started,
            "message": explain(REASONS[code], residual, self.A, self.dtype, self.preconditioner),
            "_steps": steps,
            "_rtol": rtol,
            "_bytes": moved,
        }
        return Result(wrap(x), fields)


def solve_once(
    A: Any, M: Any, b: Any, x0: Any, backend: str | None, nullspace: Any, options: Any
) -> tuple[Result, int]:
    """The result, and how many dimensions b has. `options` are those of `Options`, unchecked."""
    source = as_source(A, "A")
    ranks = source.space.ranks if source.space else ALONE
    with ranks.together():
        checked = Options.check(*options)
        system = System(source, M, b, x0, backend, nullspace)
        b, x0 = system.take(system.b, "b"), system.take(system.x0, "x0")
        if ranks.size > 1:
            checked = system.agree(checked)
        system.prepare()
        return system.solve(b, x0, checked), system.b.ndim
