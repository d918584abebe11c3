"""The nullspace of a singular A: checked, made orthonormal, and removed from b."""

from __future__ import annotations

from typing import Any

import numpy as np

from pykernels import _core
from pykernels._arrays import Array, DType, require_finite
from pykernels._runtime.space import Operation, Space
from pykernels._vectors.kinds import on_host


def as_columns(nullspace: Any, n: int) -> Array:
    if isinstance(nullspace, str):
        if nullspace != "constant":
            raise ValueError(f'nullspace must be "constant" or an array, not {nullspace!r}')
        return np.ones((n, 1))
    columns = on_host(nullspace, "nullspace")
    if columns.ndim not in (1, 2) or len(columns) != n:
        raise ValueError(f"nullspace must have shape ({n}, m), not {columns.shape}")
    require_finite(columns, "nullspace")
    return columns[:, None] if columns.ndim == 1 else columns


class Nullspace:
    def __init__(self, columns: Array, space: Space, dtype: DType, A: object) -> None:
        self.space, self.dtype, self.n = space, dtype, len(columns)
        self.epsilon = float(np.finfo(dtype).eps)
        self.modes: list[Any] = []
        given = float(np.finfo(columns.dtype).eps) if columns.dtype.kind in "fc" else 0.0
        limit = 1000 * max(self.epsilon, given, 1e-13)
        generator = np.random.default_rng(space.ranks.rank)
        noise = space.backend.upload(generator.standard_normal(self.n), dtype)
        for k, column in enumerate(columns.T):
            mode = space.copy(space.backend.upload(column, dtype))
            space.map(Operation.DIVIDE, mode, (self._norm(mode) or 1) + 0j, mode)
            # Against the same vector with its entries scrambled, so that nothing cancels.
            scrambled = space.map(Operation.MULTIPLY, mode, noise, space.copy(mode))
            image, uncancelled = (self._norm(self._product(A, x)) for x in (mode, scrambled))
            if image > limit * uncancelled:
                raise ValueError(
                    f"A times column {k} of nullspace is not zero: its relative size is "
                    f"{image / (uncancelled or image):.1e}. Vectors that A nearly annihilates, "
                    "such as the rigid-body modes of a clamped body, are AMG's near_nullspace"
                )
            if self._remove(mode) < 1:
                self.modes.append(space.map(Operation.DIVIDE, mode, self._norm(mode) + 0j, mode))

    def packed(self) -> Any:
        """The modes one after another, in one buffer."""
        backend = self.space.backend
        modes = [backend.download(mode) for mode in self.modes]
        return backend.upload(np.concatenate([np.empty(0, self.dtype), *modes]), self.dtype)

    def project(self, b: Any) -> tuple[Any, float]:
        """b without its part in the nullspace, and that part's share of its norm."""
        projected = self.space.copy(b)
        return projected, self._remove(projected) if self._norm(b) else 0.0

    def _norm(self, x: Any) -> float:
        return _core.norm(self.space.call(), x)

    def _product(self, A: object, x: Any) -> Any:
        y = self.space.backend.empty(self.n, self.dtype)
        _core.multiply(self.space.call(), A, x, y)
        return y

    def _remove(self, x: Any) -> float:
        """Gram-Schmidt, twice. Returns the share removed: 1 if only rounding error was left."""
        call, before, removed = self.space.call(), self._norm(x), 0.0
        for mode in self.modes * 2:
            part = complex(_core.dot(call, mode, x, True))
            _core.axpy(call, -part, mode, x)
            removed = float(np.hypot(removed, abs(part)))
        if self._norm(x) <= 8 * self.epsilon * before:
            self.space.map(Operation.COPY, 0j, 0j, x)
            return 1.0
        return min(removed / before, 1 - 1e-16)
