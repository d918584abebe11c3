"""The nullspace of a singular A: checked, made ready for C, and removed from b."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels import _core
from pykernels._arrays import FLOAT64, Array, DType, is_single, require_finite, scalar_type
from pykernels._operators.sources import Function, Source
from pykernels._runtime.space import Operation, Space, named_space
from pykernels._solve.sparse_basis import SparseBasis
from pykernels._vectors.csr import checked_csr
from pykernels._vectors.kinds import on_host

COMPONENTS = "components"
NAMES = "constant", COMPONENTS
ALWAYS_NULL, NEVER_NULL = 1e-8, 1e-4  # |A z| / (|A| |z|); between these, rtol decides


def checked_nullspace(nullspace: Any, n: int) -> Any:
    """COMPONENTS, or else a sparse or dense array of columns."""
    if isinstance(nullspace, str):
        if nullspace not in NAMES:
            raise ValueError(
                f'nullspace must be "constant", "components" or an array, not {nullspace!r}'
            )
        return nullspace if nullspace == COMPONENTS else np.ones((n, 1))
    is_sparse = sp.issparse(nullspace)
    columns: Any = nullspace if is_sparse else on_host(nullspace, "nullspace")
    if columns.ndim not in (1, 2) or columns.shape[0] != n:
        raise ValueError(f"nullspace must have shape ({n}, m), not {columns.shape}")
    if is_sparse:
        columns = columns.reshape((n, 1)) if columns.ndim == 1 else columns
        dtype = scalar_type(columns.dtype, "nullspace")
        return checked_csr(columns, dtype, named_space("serial"), "nullspace").csr.to_scipy()
    require_finite(columns, "nullspace")
    return columns[:, None] if columns.ndim == 1 else columns


def describe(nullspace: Any) -> str | None:
    if nullspace is None or isinstance(nullspace, str):
        return nullspace
    return f"{nullspace.shape[1]} {'sparse ' * sp.issparse(nullspace)}columns"


def null_components(A: Source, handle: object, space: Space, dtype: DType) -> _core.Components:
    """Collective."""
    limit = 1e-5 if is_single(A.dtype or dtype) else ALWAYS_NULL
    return _core.components(space.call(), handle, limit)


class Nullspace:
    """Orthonormal `modes`, or else a `projector`. Collective."""

    def __init__(self, given: Any, A: Source, handle: object, space: Space, dtype: DType) -> None:
        self.space, self.dtype, self.n = space, dtype, A.local_shape[0]
        self.epsilon = float(np.finfo(dtype).eps)
        self.modes: list[Any] = []
        self.projector: object = None
        self.error, self.culprit = 0.0, "nullspace"  # the largest |A z| / (|A| |z|), and whose
        self.limit = ALWAYS_NULL  # on that error, whatever the tolerance
        self.is_components = isinstance(given, str)
        if self.is_components:
            found = null_components(A, handle, space, dtype)
            self.projector = found.projector
            self.limit = self.error = max(space.ranks.gather_all(found.error))
            return
        given_type = given.dtype if given.dtype.kind in "fc" else FLOAT64
        self.limit = max(self.limit, 1000 * max(self.epsilon, float(np.finfo(given_type).eps)))
        if sp.issparse(given):
            self._take_sparse(SparseBasis(given, space.ranks), handle)
        else:
            self._take_dense(given, handle)

    @property
    def error_above_rounding(self) -> float:
        return self.error if self.error > 1000 * max(self.epsilon, 1e-13) else 0.0

    def require_within(self, rtol: float) -> None:
        """A null vector need be no more exact than the tolerance."""
        if self.error > max(self.limit, min(rtol, NEVER_NULL)):
            raise ValueError(
                f"A times {self.culprit} is not zero: its relative size is {self.error:.1e}. "
                "Vectors that A nearly annihilates, such as the rigid-body modes of a clamped "
                "body, are AMG's near_nullspace"
            )

    def packed(self) -> Any:
        """The modes one after another, in one buffer."""
        backend = self.space.backend
        modes = [backend.download(mode) for mode in self.modes]
        return backend.upload(np.concatenate([np.empty(0, self.dtype), *modes]), self.dtype)

    def project(self, b: Any) -> tuple[Any, float]:
        """b without its part in the nullspace, and that part's share of its norm."""
        projected = self.space.copy(b)
        return projected, self._remove(projected) if self._norm(b) else 0.0

    def _take_dense(self, columns: Array, A: object) -> None:
        for k, column in enumerate(columns.T):
            mode = self._tested(column, A, f"column {k} of nullspace")
            if self._remove(mode) < 1:
                scale = self._norm(mode) + 0j
                self.modes.append(self.space.map(Operation.DIVIDE, mode, scale, mode))

    def _take_sparse(self, basis: SparseBasis, A: object) -> None:
        self._tested(basis.random_combination(), A, "a combination of the columns of nullspace")
        function = Function(basis.remove_from, (self.n, self.n), self.dtype, "nullspace")
        self.projector = function.native(self.space, self.dtype, self.space.backend.download)

    def _tested(self, vector: Array, A: object, name: str) -> Any:
        """As a buffer of norm 1."""
        space = self.space
        mode = space.copy(space.backend.upload(vector, self.dtype))
        space.map(Operation.DIVIDE, mode, (self._norm(mode) or 1) + 0j, mode)
        # Against the same vector with its entries scrambled, so that nothing cancels.
        noise = np.random.default_rng(space.ranks.rank).standard_normal(self.n)
        scrambled = space.backend.upload(noise, self.dtype)
        space.map(Operation.MULTIPLY, mode, scrambled, scrambled)
        image, uncancelled = (self._norm(self._product(A, x)) for x in (mode, scrambled))
        if image > self.error * uncancelled:
            self.error, self.culprit = image / (uncancelled or image), name
            self.require_within(NEVER_NULL)
        return mode

    def _norm(self, x: Any) -> float:
        return _core.norm(self.space.call(), x)

    def _product(self, A: object, x: Any) -> Any:
        y = self.space.backend.empty(self.n, self.dtype)
        _core.multiply(self.space.call(), A, x, y)
        return y

    def _remove_once(self, x: Any) -> float:
        """Returns the norm of what it removed."""
        call = self.space.call()
        if self.projector:
            kept = self._product(self.projector, x)
            removed = self._norm(self.space.map(Operation.SUBTRACT, x, kept, x))
            self.space.map(Operation.COPY, kept, 0j, x)
            return removed
        removed = 0.0
        for mode in self.modes:
            part = complex(_core.dot(call, mode, x, True))
            _core.axpy(call, -part, mode, x)
            removed = float(np.hypot(removed, abs(part)))
        return removed

    def _remove(self, x: Any) -> float:
        """Twice, as in Gram-Schmidt. Returns the share removed: 1 if only rounding was left."""
        before = self._norm(x)
        removed = float(np.hypot(self._remove_once(x), self._remove_once(x)))
        if self._norm(x) <= 8 * self.epsilon * before:
            self.space.map(Operation.COPY, 0j, 0j, x)
            return 1.0
        return min(removed / before, 1 - 1e-16)
