"""read_matrix and read_vector."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from pykernels._arrays import Array
from pykernels._errors import FileWarning
from pykernels._io.binary import read_binary
from pykernels._io.market import read_market
from pykernels._io.opening import FilePath, Input, open_input
from pykernels._io.table import read_table


def warn_of(remarks: list[str]) -> None:
    for remark in remarks:
        warnings.warn(remark, FileWarning, stacklevel=3)


def matrix_in(file: Input) -> Any:
    matrix = read_market(file) if file.format in ("mtx", "text") else read_binary(file, "A")
    if matrix.ndim != 2:
        raise file.error(f"it holds an array of shape {matrix.shape}, not a matrix")
    return matrix


def _vector_in(file: Input) -> Array:
    if file.format == "text":
        found: Any = read_table(file)
    else:
        found = read_market(file) if file.format == "mtx" else read_binary(file, "b")
    if not isinstance(found, np.ndarray):
        rows, cols = found.shape
        if rows == cols > 1:
            raise file.error(f"it holds a sparse {rows} x {cols} matrix, not a vector")
        file.require_memory(rows * cols * found.dtype.itemsize, "the vector")
        found = found.toarray()
    if found.ndim not in (1, 2):
        raise file.error(f"it holds an array of shape {found.shape}, not a vector")
    vector: Array = found.reshape(-1) if 1 in found.shape else found
    return vector


def read_matrix(path: FilePath) -> Any:
    """The matrix in a Matrix Market, .npz, .npy or .mat file: a `csr_array`, or an array if dense.

    The file may be compressed, or be one of the SuiteSparse collection's .tar.gz archives.
    A broken or ambiguous one raises `ValueError` with the line and the cause.
    """
    with open_input(path) as file:
        matrix = matrix_in(file)
    warn_of(file.remarks)
    return matrix


def read_vector(path: FilePath) -> Array:
    """The vector in a .txt or .csv file, or in any that `read_matrix` takes.

    One row or one column has shape (n,), and several columns (n, k).
    """
    with open_input(path, "_b") as file:
        vector = _vector_in(file)
    warn_of(file.remarks)
    return vector
