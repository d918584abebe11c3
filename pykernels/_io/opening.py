"""Opening a file: through any compression or archive, to the format inside."""

from __future__ import annotations

import io
import os
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from pykernels._core import memory_limit

FilePath: TypeAlias = str | os.PathLike[str]

BLOCK = 4 << 20  # bytes: read and then parsed while they are in the cache
MOST_EMPTY_ROWS = 10**7  # of a matrix that is read to be solved with
COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d", "lzma": rb"\xfd7zXZ"}
FORMATS = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK[\x03\x05]",
    "mat": rb"MATLAB \d\.\d MAT-file",
    "tar": rb"(?s).{257}ustar[\0 ]",
    "mtx": rb"(?i)(\xef\xbb\xbf)?\s*%+\s*Matrix ?Market[^\r\n]*\r?\n",
}
SUFFIXES = {".npy": "npy", ".npz": "npz", ".mat": "mat"}
REFUSED = {
    "it is a spreadsheet: save it as .csv": (
        rb"(?s)PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0"
    ),
    "it is in PETSc's binary format: write it with PETSC_VIEWER_ASCII_MATRIXMARKET": (
        rb"(\0{4})?\0\x12\x7b[\x4e\x50]"
    ),
    "it is an HDF5 file: save the array as .npy or .npz": rb"\x89HDF\r\n",
}


@dataclass
class Input:
    name: str
    stream: Any  # binary, and it can seek
    size: int | None  # unknown, if it is compressed
    on_disk: bool  # as it is read, so that ranks can seek to their parts
    format: str = "text"
    is_for_solving: bool = False
    remarks: list[str] = field(default_factory=list)  # to warn of

    def error(self, cause: str, line: int | None = None) -> ValueError:
        return ValueError(f"{self.name}{f', line {line}' if line else ''}: {cause}")

    def remark(self, text: str, line: int) -> None:
        self.remarks.append(str(self.error(text, line)))

    def require_memory(self, size: int, what: str, line: int | None = None) -> None:
        if size > (limit := memory_limit()):
            sizes = (
                f"{size / 1e9:,.1f} GB, but this process may have {limit / 1e9:,.1f} GB of memory"
            )
            raise self.error(f"{what} would take {sizes}", line)

    def require_entries(self, rows: int, entries: int, line: int | None = None) -> None:
        if self.is_for_solving and rows > 2 * entries + MOST_EMPTY_ROWS:
            cause = f"over {MOST_EMPTY_ROWS:,} of the matrix's {rows:,} rows are empty"
            raise self.error(f"{cause}, which is beyond the limit for a solve", line)

    def read_all(self) -> bytes:
        blocks: list[bytes] = []
        while block := self.stream.read(BLOCK):
            blocks.append(block)
            self.require_memory(4 * BLOCK * len(blocks), "reading it whole")
        return b"".join(blocks)

    def starts_like(self, patterns: dict[str, bytes]) -> str | None:
        start = self.stream.read(4096)
        self.stream.seek(0)
        return next((name for name, magic in patterns.items() if re.match(magic, start)), None)


def format_suffix(name: str) -> str:
    """In lower case, and without that of a compression."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", name.lower())).suffix


def _enter_archive(file: Input, archive: tarfile.TarFile, ending: str) -> None:
    """The collection has the matrix X in X/X.mtx, and its right-hand side in X/X_b.mtx."""
    others, own_name = [], Path(file.name).name.split(".")[0]
    for member in archive:
        path = PurePosixPath(member.name)
        if member.isfile() and path.suffix == ".mtx" and not path.name.startswith("."):
            if path.stem in (path.parent.name + ending, own_name + ending):
                break
            others.append(member)
    else:
        if len(others) != 1 or (ending and _is_collection_matrix(others[0])):
            names = ", ".join(repr(other.name) for other in others[:5]) or "no .mtx file"
            raise file.error(f"expected NAME/NAME{ending}.mtx in the archive, which has {names}")
        member = others[0]
    file.name = f"{file.name} ({member.name!r})"
    file.stream, file.size, file.on_disk = archive.extractfile(member), member.size, False


def _is_collection_matrix(member: tarfile.TarInfo) -> bool:
    path = PurePosixPath(member.name)
    return path.stem == path.parent.name


def _is_damage(error: Exception) -> bool:
    """gzip and bz2 raise OSError with no number."""
    if isinstance(error, OSError):
        return error.errno is None
    return isinstance(error, EOFError | zlib.error | tarfile.TarError) or (
        type(error).__name__ == "LZMAError"
    )


@contextmanager
def open_input(
    path: FilePath, ending: str = "", *, is_for_solving: bool = False
) -> Iterator[Input]:
    """The content tells the format, or else the name does. `ending` picks from an archive."""
    with ExitStack() as stack:
        stream = stack.enter_context(open(path, "rb"))
        file = Input(
            os.fsdecode(path), stream, size=None, on_disk=True, is_for_solving=is_for_solving
        )
        if not file.stream.seekable():
            file.stream, file.on_disk = io.BytesIO(file.read_all()), False
        file.size = file.stream.seek(0, os.SEEK_END)
        file.stream.seek(0)
        if file.size == 0:
            raise file.error("the file is empty")
        try:
            if compression := file.starts_like(COMPRESSIONS):
                file.stream = stack.enter_context(import_module(compression).open(file.stream))
                file.size, file.on_disk = None, False
            whole = file.stream
            if refusal := file.starts_like(REFUSED):
                raise file.error(refusal)
            by_name = SUFFIXES.get(format_suffix(file.name), "text")
            file.format = file.starts_like(FORMATS) or by_name
            if file.format == "tar":
                _enter_archive(file, stack.enter_context(tarfile.TarFile(fileobj=whole)), ending)
                file.format = file.starts_like({"mtx": FORMATS["mtx"]}) or "text"
            yield file
            while compression and (rest := whole.read(BLOCK)):  # the checksum comes last
                if rest.count(0) == BLOCK:
                    raise file.error(f"it ends in over {BLOCK >> 20} MB of NUL bytes")
        except MemoryError:
            raise MemoryError(f"{file.name} does not fit in the memory that is free") from None
        except Exception as error:
            if _is_damage(error):
                raise file.error(f"the file is damaged or cut short ({error})") from None
            raise
