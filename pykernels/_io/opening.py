"""Opening a file: through any compression or archive, to the format inside."""

from __future__ import annotations

import io
import os
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d", "lzma": rb"\xfd7zXZ"}
FORMATS = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK[\x03\x05]",
    "mat": rb"MATLAB \d\.\d MAT-file",
    "tar": rb"(?s).{257}ustar[\0 ]",
    "mtx": rb"(?i)(\xef\xbb\xbf)?\s*%+\s*Matrix ?Market",
}
SUFFIXES = {".npy": "npy", ".npz": "npz", ".mat": "mat", ".mtx": "mtx", ".mm": "mtx"}


@dataclass
class Input:
    name: str
    stream: Any  # binary, and it can seek
    size: int | None  # unknown, if it is compressed
    on_disk: bool  # as it is read, so that ranks can seek to their parts
    format: str = "text"
    remarks: list[str] = field(default_factory=list)  # to warn of

    def error(self, cause: str, line: int | None = None) -> ValueError:
        return ValueError(f"{self.name}{f', line {line}' if line else ''}: {cause}")

    def remark(self, text: str, line: int) -> None:
        self.remarks.append(str(self.error(text, line)))

    def require_memory(self, size: int, what: str, line: int | None = None) -> None:
        if size > (limit := memory_limit()):
            sizes = f"{size / 1e9:,.1f} GB, but this machine has {limit / 1e9:,.1f} GB of memory"
            raise self.error(f"{what} would take {sizes}", line)

    def starts_like(self, patterns: dict[str, bytes]) -> str | None:
        start = self.stream.read(4096)
        self.stream.seek(0)
        return next((name for name, magic in patterns.items() if re.match(magic, start)), None)


def memory_limit() -> int:
    """The machine's, or that of the container or job."""
    limit, group = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), Path()
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip())
    for each in (group, *group.parents):
        with suppress(OSError, ValueError):
            limit = min(limit, int(Path("/sys/fs/cgroup", each, "memory.max").read_text()))
    return limit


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
def open_input(path: FilePath, ending: str = "") -> Iterator[Input]:
    """The content tells the format, or else the name does. `ending` picks from an archive."""
    with ExitStack() as stack:
        stream = stack.enter_context(open(path, "rb"))
        file = Input(os.fsdecode(path), stream, size=None, on_disk=True)
        if not file.stream.seekable():
            file.stream, file.on_disk = io.BytesIO(file.stream.read()), False
        file.size = file.stream.seek(0, os.SEEK_END)
        file.stream.seek(0)
        if file.size == 0:
            raise file.error("the file is empty")
        try:
            if compression := file.starts_like(COMPRESSIONS):
                file.stream = stack.enter_context(import_module(compression).open(file.stream))
                file.size, file.on_disk = None, False
            whole = file.stream
            by_name = SUFFIXES.get(format_suffix(file.name), "text")
            file.format = file.starts_like(FORMATS) or by_name
            if file.format == "tar":
                _enter_archive(file, stack.enter_context(tarfile.TarFile(fileobj=whole)), ending)
                file.format = "mtx"
            yield file
            while compression and whole.read(1 << 20):  # the checksum comes last
                pass
        except MemoryError:
            raise MemoryError(f"{file.name} does not fit in the memory that is free") from None
        except Exception as error:
            if _is_damage(error):
                raise file.error(f"the file is damaged or cut short ({error})") from None
            raise
