"""What a solve asks of a file's contents, said in the file's own terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pykernels._arrays import Array, not_finite


def require_finite_entries(name: str, values: Array, places: Callable[[], Sequence[Array]]) -> None:
    """`places` gives the index of each value along each axis."""
    for k in np.flatnonzero(~np.isfinite(values))[:1]:
        place = ", ".join(str(axis[k] + 1) for axis in places())
        raise not_finite(name, values.flat[k], f"entry ({place}), counting from 1")


def require_finite_array(name: str, array: Any) -> None:
    """Dense, or in compressed rows."""
    if isinstance(array, np.ndarray):
        require_finite_entries(
            name, array, lambda: [*np.indices(array.shape).reshape(array.ndim, -1)]
        )
    else:
        require_finite_entries(name, array.data, lambda: (array.tocoo().row, array.indices))


def require_square(name: str, shape: tuple[int, int]) -> None:
    if shape[0] != shape[1]:
        raise ValueError(f"{name}: the matrix must be square, not {shape[0]} x {shape[1]}")
