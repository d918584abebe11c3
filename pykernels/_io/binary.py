"""NumPy's and MATLAB's files, through NumPy and SciPy. Nothing is unpickled."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels._arrays import scalar_type
from pykernels._io import matlab
from pykernels._io.entries import HOST, quoted
from pykernels._io.opening import Input
from pykernels._vectors.csr import checked_csr


@contextmanager
def blaming(file: Input) -> Iterator[None]:
    """Those libraries meet a broken file with almost any exception."""
    try:
        yield
    except MemoryError as error:
        raise file.error(f"its header promises more than the memory can hold ({error})") from None
    except Exception as error:
        if "pickle" in str(error):
            raise file.error("it holds no plain array, and nothing is ever unpickled") from None
        kind = f".{file.format}" if file.format.islower() else file.format
        raise file.error(f"it cannot be read as a {kind} file ({error})") from None


def _from_numpy(file: Input, name: str) -> dict[str, Any]:
    loaded = np.load(file.stream, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return {"the array": loaded}
    if {"format", "shape", "data"} <= set(loaded):
        file.stream.seek(0)
        return {"the matrix": sp.load_npz(file.stream)}
    if name in loaded:
        return {name: loaded[name]}
    if not any(member.endswith(".npy") for member in loaded.zip.namelist()):
        raise ValueError("it is a zip archive of other files: unpack it")
    return dict(loaded)


def _from_matlab(file: Input) -> dict[str, Any]:
    data = file.read_all()
    if data.startswith(b"MATLAB 7.3"):
        raise ValueError("version 7.3 is not read: save it with MATLAB's -v7")
    if b"\0" not in data:
        raise ValueError("it is text: save it with -v7")
    return matlab.load(data)


def _choose(file: Input, variables: dict[str, Any], name: str) -> Any:
    """The one of that name; else the only array of numbers; else the only one of a likely shape."""
    arrays: dict[str, Any] = {
        key: value
        for key, value in variables.items()
        if hasattr(value, "dtype") and value.dtype.kind in "biufc"
    }
    if name in arrays or len(arrays) == 1:
        return arrays.get(name, next(iter(arrays.values())))
    long_sides = {key: sum(side > 1 for side in value.shape) for key, value in arrays.items()}
    likely = [key for key, sides in long_sides.items() if sides == (2 if name == "A" else 1)]
    if len(likely) == 1:
        return arrays[likely[0]]
    if not arrays:
        raise file.error("it holds no array of numbers")
    names = ", ".join(map(quoted, list(arrays)[:8]))
    raise file.error(f"it holds {names}: save the one that you mean alone, or as {name}")


def as_solvable(file: Input, array: Any) -> Any:
    """A canonical `csr_array` or a NumPy array, of a type that can be solved with."""
    dtype = scalar_type(array.dtype, file.name)
    if isinstance(array, np.ndarray):
        return array.astype(dtype, copy=False)
    if array.ndim == 1:
        array = array.reshape(-1, 1)
    file.require_entries(array.shape[0], array.nnz)
    file.require_memory(8 * array.shape[0], "the matrix")
    return checked_csr(array, dtype, HOST, f"the matrix in {file.name}").csr.to_scipy()


def read_binary(file: Input, name: str) -> Any:
    with blaming(file):
        variables = _from_matlab(file) if file.format == "mat" else _from_numpy(file, name)
    return as_solvable(file, _choose(file, variables, name))
