"""Sparse null vectors Z, which would fill in if they were made orthogonal."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from pykernels._arrays import FLOAT64, Array, promote
from pykernels._runtime.ranks import Ranks

SHIFT = 1e-13  # of Z^H Z, since the columns may depend on each other
PASSES = 3  # each leaves SHIFT / sigma^2 of a direction in which Z has the singular value sigma


class SparseBasis:
    """From this rank's rows. Every rank holds the factor of Z^H Z. All calls are collective."""

    def __init__(self, rows: Any, ranks: Ranks) -> None:
        self.ranks = ranks
        Z = sp.csr_array(rows, dtype=promote(rows.dtype, FLOAT64))
        if any(ranks.gather_all(Z.dtype.kind == "c")):
            Z = Z.astype(complex)
        squares = self._total(np.bincount(Z.indices, abs(Z.data) ** 2, Z.shape[1]))
        self.Z = Z @ sp.diags_array(np.where(squares > 0, squares, 1) ** -0.5)
        shift = SHIFT * sp.eye_array(Z.shape[1])
        gram = sum(ranks.gather_all(self.Z.conj().T @ self.Z), shift)
        self.factor = splu(sp.csc_array(gram), "MMD_AT_PLUS_A", diag_pivot_thresh=0)

    def random_combination(self) -> Array:
        return np.asarray(self.Z @ np.random.default_rng(0).standard_normal(self.Z.shape[1]))

    def remove_from(self, x: Array) -> Array:
        """x - Z (Z^H Z)^-1 Z^H x"""
        for _ in range(PASSES):
            parts = self._total((x.conj() @ self.Z).conj())
            if parts.dtype == self.Z.dtype:
                x = x - self.Z @ self.factor.solve(parts)
            else:
                x = x - self.Z @ (
                    self.factor.solve(parts.real) + 1j * self.factor.solve(parts.imag)
                )
        return x

    def _total(self, values: Array) -> Array:
        """The sum over the ranks, each of which sends only what is not zero."""
        places = np.flatnonzero(values)
        total = np.zeros_like(values)
        gathered = self.ranks.gather_arrays(places), self.ranks.gather_arrays(values[places])
        for theirs, added in zip(*gathered, strict=True):
            total[theirs] += added
        return total
