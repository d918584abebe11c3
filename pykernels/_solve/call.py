"""The arguments of a solve, checked; and the type and the back end that they settle."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from pykernels._arrays import complex_like, promote, scalar_type
from pykernels._operators.sources import Source, as_source
from pykernels._precond.choice import NAMES
from pykernels._runtime.partition import Partition
from pykernels._runtime.space import Space, choose_space
from pykernels._solve.nullspace import as_columns
from pykernels._solve.options import Options
from pykernels._vectors.kinds import Wrap, as_values, spaces_of, to_buffer, wrapper_like


def _as_preconditioner(M: Any, A: Source) -> Source | None:
    if isinstance(M, str) and M not in NAMES:
        raise ValueError(f"M must be None, a matrix or one of {', '.join(NAMES)}, not {M!r}")
    source = None if M is None or isinstance(M, str) else as_source(M, "M")
    if source and source.space and source.space.partition and source.shape == A.shape:
        source.space.require_partition(partition_of(A))
    if source and source.local_shape != A.local_shape:
        raise ValueError(f"M must have A's shape, {A.shape}, not {source.shape}")
    return source


def partition_of(A: Source) -> Partition | None:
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


class Call:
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
            spaces.append(Space(self.M.space.backend, self.M.space.partition or partition_of(A)))
        self.space = choose_space(backend, spaces)
        self.space.require_partition(partition_of(A))
        self.wrap = _Kind(wrapper_like(self.b, self.space))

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
