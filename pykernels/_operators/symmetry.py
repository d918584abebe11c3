"""Whether a matrix is so near its mirror image that one triangle may stand for both."""

from __future__ import annotations

from typing import Any

import numpy as np

ROUNDINGS = 4  # of a row's size; finite-element assembly leaves up to 2


def is_mirrored(matrix: Any, *, conjugate: bool) -> bool:
    """Of a dense array or a sorted CSR matrix, row by row.

    It is probed in the caller's units and with a unit diagonal, since either may hide a gap.
    """
    diagonal = abs(matrix.diagonal()).astype(float)
    noise = np.random.default_rng(0).uniform(-1, 1, len(diagonal))
    v = noise + np.copysign(1, noise)
    probes = np.column_stack([v, v / np.sqrt(np.where(diagonal > 0, diagonal, 1))])
    mirror = (matrix.conj() if conjugate and matrix.dtype.kind == "c" else matrix).T
    with np.errstate(all="ignore"):
        if isinstance(matrix, np.ndarray):
            gaps = (matrix - mirror) @ probes
        else:  # both products add in the same order
            gaps = matrix @ probes - mirror @ probes
        if not gaps.any():
            return True
        rounding = ROUNDINGS * np.finfo(matrix.dtype).eps * (abs(matrix) @ abs(probes))
        return bool(np.all(abs(gaps) <= rounding))
