"""write_vector."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pykernels._arrays import Array, scalar_type
from pykernels._io import matlab
from pykernels._io.draft import whole_or_nothing
from pykernels._io.opening import FilePath, format_suffix
from pykernels._vectors.kinds import on_host
from pykernels._vectors.vector import Vector

Writer = Callable[[Any, Array], object]
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def _write_lines(stream: Any, lines: Iterable[str]) -> None:
    lines = iter(lines)
    while some := list(islice(lines, 10_000)):
        stream.write("\n".join([*some, ""]).encode())


def _write_table(delimiter: str, stream: Any, x: Array) -> None:
    """Python writes the fewest digits that read back to the same double."""
    spell = "{0.real}{0.imag:+}j".format if x.dtype.kind == "c" else repr
    columns = (map(spell, column) for column in np.atleast_2d(x.T).tolist())
    _write_lines(stream, map(delimiter.join, zip(*columns, strict=True)))


def _write_market(stream: Any, x: Array) -> None:
    field = "complex" if x.dtype.kind == "c" else "real"
    sizes = f"{len(x)} {x.shape[1] if x.ndim == 2 else 1}"
    _write_lines(stream, [f"%%MatrixMarket matrix array {field} general", sizes])
    spell = "{0.real} {0.imag}".format if field == "complex" else repr
    _write_lines(stream, map(spell, x.ravel("F").tolist()))


TEXT_WRITERS: dict[str, Writer] = {
    ".mtx": _write_market,
    ".txt": partial(_write_table, " "),
    ".csv": partial(_write_table, ","),
}
BINARY_WRITERS: dict[str, Writer] = {
    ".npy": lambda stream, x: np.save(stream, x),
    ".npz": lambda stream, x: np.savez(stream, x=x),
    ".mat": lambda stream, x: import_module("scipy.io").savemat(stream, {"x": x}, oned_as="column"),
}


def writer_for(name: str) -> Writer:
    writer = TEXT_WRITERS.get(format_suffix(name)) or BINARY_WRITERS.get(Path(name).suffix.lower())
    if not writer:
        raise ValueError(
            f"cannot write {name}: its name must end in {', '.join(BINARY_WRITERS)}, or in "
            f"{', '.join(TEXT_WRITERS)} and perhaps {', '.join(COMPRESSIONS)}"
        )
    return writer


def _archive_holds_only_x(name: str) -> bool:
    try:
        with zipfile.ZipFile(name) as archive:
            return set(archive.namelist()) <= {"x.npy"}
    except (zipfile.BadZipFile, NotImplementedError):
        return False


HOLDS_ONLY_X = {".npz": _archive_holds_only_x, ".mat": matlab.holds_only_x}


def require_nothing_lost(name: str) -> None:
    """Refuse to replace a file of named variables, unless x is all that it holds."""
    holds_only_x = HOLDS_ONLY_X.get(Path(name).suffix.lower())
    if holds_only_x and os.path.isfile(name) and os.path.getsize(name) and not holds_only_x(name):
        raise FileExistsError(
            f"cannot write {name}: it holds something other than x, which would be lost. "
            "Choose another name, or delete the file first"
        )


def write_vector(path: FilePath, x: Any) -> None:
    """Write x, of shape (n,) or (n, k), whole or not at all. `read_vector` gives the same numbers.

    The name tells the format: .npy, .npz, .mat, or .mtx, .txt, .csv, which may be compressed.
    A .npz or .mat file that holds other variables than x is not replaced: `FileExistsError`.
    """
    name = os.fsdecode(path)
    write = writer_for(name)
    if isinstance(x, Vector) and x._space.ranks.size > 1:
        raise TypeError("x is spread over ranks: use mpi.write_vector, or gather it first")
    values = on_host(x, "x")
    if values.ndim not in (1, 2):
        raise ValueError(f"x must have shape (n,) or (n, k), not {values.shape}")
    require_nothing_lost(name)
    compression = COMPRESSIONS.get(Path(name).suffix.lower())
    pack = partial(import_module(compression).open, mode="wb") if compression else nullcontext
    with whole_or_nothing(path) as stream, pack(stream) as packed:
        write(packed, values.astype(scalar_type(values.dtype, "x"), copy=False))
