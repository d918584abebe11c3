"""The set-ups of the last few matrices, for callers that cannot hold a `Solver`: a gradient's
second solve, and the next step of a training loop."""

from __future__ import annotations

import os
import threading
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from pykernels._api.adjoint import Adjoint
from pykernels._api.cg import accepted
from pykernels._api.solver import Solver
from pykernels._arrays import Array, require_finite, scalar_type
from pykernels._operators.sources import Explicit, as_source
from pykernels._runtime.space import Space, named_space
from pykernels._solve.options import Options
from pykernels._vectors.kinds import as_values, spaces_of

MOST_KEPT = 4


class Entries(NamedTuple):
    """A matrix on the host. A sparse one has `places`, in any order and perhaps repeated."""

    shape: Any
    values: Array
    places: tuple[Array, Array] | None = None  # rows and columns
    is_compressed: bool = False  # the rows are given by their offsets

    def matrix(self) -> Any:
        values = self.values.astype(scalar_type(self.values.dtype, "A"), copy=False)
        if self.places is None:
            return values
        if self.is_compressed:
            return sp.csr_array((values, *self.places[::-1]), self.shape)
        return sp.coo_array((values, self.places), self.shape)

    def has_pattern_of(self, other: Entries) -> bool:
        mine, theirs = (
            (each.shape, each.values.dtype, each.values.shape, each.is_compressed)
            for each in (self, other)
        )
        return mine == theirs and all(map(np.array_equal, self.places or (), other.places or ()))


def _checked(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return matrix
    return Explicit(matrix, "A").csr(matrix.dtype, named_space(None))[0].to_scipy()


def snapshot(A: Any) -> Any:
    """Of anything that `solve` takes: a copy of its entries, or the operator itself."""
    source = as_source(A, "A")
    if not isinstance(source, Explicit):
        return A
    if isinstance(source.matrix, np.ndarray):
        return Entries(source.shape, source.matrix.copy())
    csr = _checked(source.matrix.astype(source.dtype, copy=False))
    places = csr.indptr.copy(), csr.indices.copy()
    return Entries(source.shape, csr.data.copy(), places, is_compressed=True)


class Settings(NamedTuple):
    """The keywords of a differentiable solve."""

    rtol: float | None
    atol: float
    maxiter: int | None
    M: Any
    nullspace: Any

    def for_derivatives(self) -> Settings:
        """Their right-hand sides have another scale, so only a relative tolerance carries over."""
        return self._replace(rtol=self.rtol or None, atol=0.0)


def _present(value: Any) -> Any:
    """What a factor now is, since `update` changes it in place."""
    return getattr(value, "_source", value)


class _SetUp:
    def __init__(self, A: Any, settings: Settings, space: Space | None, solver: Solver) -> None:
        """A is its own Entries, or the caller's operator."""
        self.A, self.M, self.nullspace = _present(A), _present(settings.M), settings.nullspace
        self.space, self.solver, self.adjoint = space, solver, Adjoint(solver, A, settings.M)

    def suits(self, A: Any, settings: Settings, space: Space | None) -> bool:
        pairs = (self.M, _present(settings.M)), (self.nullspace, settings.nullspace)
        is_alike = all(a is b or (type(a) is type(b) is str and a == b) for a, b in pairs)
        if not is_alike or (space and space.backend) is not (self.space and self.space.backend):
            return False
        if isinstance(A, Entries) and isinstance(self.A, Entries):
            return A.has_pattern_of(self.A)
        return _present(A) is self.A


_kept: list[_SetUp] = []  # the latest first; one that is in use is not here
_lock = threading.Lock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def _take_set_up(A: Any, settings: Settings, space: Space | None) -> _SetUp:
    with _lock:
        set_up = next((each for each in _kept if each.suits(A, settings, space)), None)
        if set_up:
            _kept.remove(set_up)
    if not isinstance(A, Entries):
        backend = space.backend.name if space else None
        return set_up or _SetUp(
            A, settings, space, Solver(A, settings.M, backend, None, settings.nullspace)
        )
    if set_up and np.array_equal(A.values, set_up.A.values):
        return set_up
    matrix = _checked(A.matrix())
    require_finite(A.values, "A")
    if set_up:
        set_up.solver.update(matrix)
        set_up.A.values[...] = A.values
    else:
        solver = Solver(Explicit(matrix, "A", space), settings.M, nullspace=settings.nullspace)
        places = A.places and (A.places[0].copy(), A.places[1].copy())
        set_up = _SetUp(A._replace(values=A.values.copy(), places=places), settings, space, solver)
    return set_up


def _keep(set_up: _SetUp) -> None:
    with _lock:
        _kept[:] = [set_up, *_kept[: MOST_KEPT - 1]]


def solve(A: Any, b: Any, x0: Any, settings: Settings, adjoint: bool = False) -> Any:
    """As `pykernels.solve`, for `Entries` or an operator; or for its adjoint."""
    options = Options(
        settings.rtol, settings.atol, settings.maxiter, promises_answer=True
    ).checked()
    set_up = _take_set_up(A, settings, spaces_of(None, as_values(b, "b"))[-1])
    result = (set_up.adjoint.result if adjoint else set_up.solver._result)(b, x0, options)
    _keep(set_up)
    return accepted(result)
