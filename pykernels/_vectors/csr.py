"""SciPy's sparse formats into sorted CSR. SciPy trusts its indices, so check them first."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from pykernels import _core
from pykernels._arrays import Array, DType, plain
from pykernels._runtime.ranks import Ranks
from pykernels._runtime.space import Space

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


class Csr(NamedTuple):
    rows: int
    cols: int
    offsets: Array
    columns: Array
    values: Array

    def to_scipy(self) -> Any:
        """A SciPy array that may share these arrays."""
        end = self.offsets[-1]
        arrays = self.values[:end], self.columns[:end], self.offsets
        return sp.csr_array(arrays, shape=(self.rows, self.cols))


class CheckedCsr(NamedTuple):
    csr: Csr
    magnitude: float  # about its largest entry


class Entry(NamedTuple):
    magnitude: float
    row: int
    column: int


def for_c(matrix: Any, dtype: DType) -> Csr:
    """A sound, sorted CSR matrix, with the index widths that C uses inside."""
    end = matrix.indptr[-1]
    indices = plain(matrix.indptr, _INT64), plain(matrix.indices[:end], _INT32)
    return Csr(matrix.shape[0], matrix.shape[1], *indices, plain(matrix.data[:end], dtype))


def _indices(array: Array, name: str) -> Array:
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must have integer indices, not {array.dtype}")
    return plain(array, _INT32 if array.dtype == _INT32 else _INT64)


def _check(
    csr: Csr, space: Space, name: str, axes: tuple[str, str] = ("row", "column")
) -> _core.CsrReport:
    if csr.offsets.shape != (csr.rows + 1,):
        raise ValueError(
            f"{name} has {csr.rows} {axes[0]}s, but indptr has shape {csr.offsets.shape}"
        )
    try:
        return _core.check_csr(space.call(), csr, *axes)
    except ValueError as error:  # the name may be a file's, and so any text
        raise type(error)(f"{name}{error}") from None


def _compressed(matrix: Any, shape: tuple[int, int], values: Array, name: str) -> Csr:
    return Csr(*shape, _indices(matrix.indptr, name), _indices(matrix.indices, name), values)


def _from_coordinates(matrix: Any, dtype: DType, name: str) -> Any:
    for index, size, axis in zip(
        (matrix.row, matrix.col), matrix.shape, ("row", "column"), strict=True
    ):
        outside = index[(index < 0) | (index >= size)]
        if outside.size:
            raise ValueError(f"{name} is malformed: {axis} {outside[0]} is outside 0 to {size - 1}")
    values = plain(matrix.data, dtype)  # before duplicates are summed in a narrower type
    return sp.coo_array((values, (matrix.row, matrix.col)), shape=matrix.shape).tocsr()


def _convert(matrix: Any, dtype: DType, space: Space, name: str) -> Any:
    rows, cols = matrix.shape
    if matrix.format == "csc":
        transposed = _compressed(matrix, (cols, rows), plain(matrix.data, dtype), name)
        _check(transposed, space, name, ("column", "row"))
        return transposed.to_scipy().T.tocsr()
    if matrix.format == "bsr":
        height, width = matrix.blocksize
        marks = np.zeros(len(matrix.data), np.float32)
        blocks = _compressed(matrix, (rows // height, cols // width), marks, name)
        _check(blocks, space, name, ("block row", "block column"))
    if matrix.format == "coo":
        return _from_coordinates(matrix, dtype, name)
    return matrix.tocsr()


def checked_csr(matrix: Any, dtype: DType, space: Space, name: str) -> CheckedCsr:
    """Sorted CSR with duplicates summed.

    It shares those of the caller's arrays that need no change.
    """
    if matrix.format != "csr":
        matrix = _convert(matrix, dtype, space, name)
    csr = _compressed(matrix, matrix.shape, plain(matrix.data, dtype), name)
    report = _check(csr, space, name)
    if report.is_sorted:
        return CheckedCsr(csr, report.magnitude)
    summed = csr.to_scipy().copy()
    summed.sum_duplicates()
    return checked_csr(summed, dtype, space, name)


def on_pattern(old: Any, new: Any) -> Any:
    """The values of one sorted CSR matrix on the pattern of another, zero where it has none.

    The values are a copy, and the indices are the old ones. None, if a nonzero lies outside.
    """
    if np.array_equal(old.indptr, new.indptr) and np.array_equal(old.indices, new.indices):
        return sp.csr_array((new.data.copy(), old.indices, old.indptr), old.shape)
    new = sp.coo_array(new)
    kept = new.data != 0
    rows, columns = new.row[kept], new.col[kept]
    numbered = sp.csr_array((np.arange(1, old.nnz + 1), old.indices, old.indptr), old.shape)
    places = numbered[rows, columns] if rows.size else np.empty(0, int)
    if not places.all():
        return None
    values = np.zeros(old.nnz, new.dtype)
    values[places - 1] = new.data[kept]
    return sp.csr_array((values, old.indices, old.indptr), old.shape)


def on_wider_pattern(old: Any, new: Any, ranks: Ranks) -> Any:
    """A copy of `new` with zeros on the rest of the old pattern, so that one that flickers settles.

    It has no such zeros if they would outnumber its own entries, over all ranks. Collective.
    """
    before, after = old.tocoo(), new.tocoo()
    values = np.concatenate([np.zeros(old.nnz, new.dtype), after.data])
    places = np.concatenate([before.row, after.row]), np.concatenate([before.col, after.col])
    union = sp.csr_array((values, places), shape=new.shape)
    return union if sum(ranks.gather_all(union.nnz - 2 * new.nnz)) <= 0 else new.copy()


def largest_entry(matrix: Any) -> Entry:
    """Of a sparse matrix with no duplicates; or zeros."""
    entries = sp.coo_array(matrix)
    if not entries.nnz:
        return Entry(0.0, 0, 0)
    k = np.abs(entries.data).argmax()
    return Entry(float(abs(entries.data[k])), int(entries.row[k]), int(entries.col[k]))
