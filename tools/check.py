"""Will a wheel load on a machine that has only Python? Each finding is one plain sentence."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from tools.binary import Binary
from tools.elf import ELF_MAGIC, read_elf
from tools.macho import MACHO_MAGICS, read_macho

SYSTEM = re.compile(
    r"/usr/lib/lib[^/]+\.dylib|/System/Library/.+"
    r"|(lib(c|m|mvec|dl|rt|pthread|gcc_s|atomic)|ld-linux[\w-]*|ld64|libc\.musl-\w+)\.so[.\d]*"
)
MPI_OR_CUDA = re.compile(
    r"lib(p?mpi|open-pal|open-rte|cuda|cublas|cusparse|cusolver|nvrtc|nvJitLink|nvidia|nccl)"
)
PYTHON_SYMBOL = re.compile(r"_?Py")
LINKER_SYMBOLS = {"_init", "_fini", "_edata", "_end", "__bss_start"}
ORIGIN = re.compile(r"(\$ORIGIN|\$\{ORIGIN\}|@loader_path)(?=/|$)")

Contents = list[tuple[str, Binary]]


def read_wheel(wheel: Path) -> Contents:
    """Each native file, by its path in the wheel: once for each architecture that it holds."""
    contents: Contents = []
    with ZipFile(wheel) as archive, TemporaryDirectory() as scratch:
        for name in archive.namelist():
            with archive.open(name) as file:
                magic = file.read(4)
            if magic == ELF_MAGIC:
                contents.append((name, read_elf(Path(archive.extract(name, scratch)))))
            elif magic in MACHO_MAGICS:
                binaries = read_macho(Path(archive.extract(name, scratch)))
                contents += [(name, binary) for binary in binaries]
    return contents


def _in_wheel(path: str, owner: str) -> str | None:
    """Where a path leads, if it starts from its owner's folder and stays in the wheel."""
    if not (origin := ORIGIN.match(path)):
        return None
    place = posixpath.normpath(f"./{posixpath.dirname(owner)}/{path[origin.end() :]}")
    return None if place.split("/")[0] == ".." else place


def _providers(library: str, name: str, binary: Binary, contents: Contents) -> list[Binary]:
    """What the loader would find in the wheel, when `name` asks for `library`."""
    paths = [library]
    if library.startswith("@rpath/") or not binary.macho:
        paths = [f"{rpath}/{library.removeprefix('@rpath/')}" for rpath in binary.rpaths]
    places = {_in_wheel(path, name) for path in paths}
    return [other for place, other in contents if place in places and other.cpu == binary.cpu]


def outside_rpaths(name: str, binary: Binary) -> list[str]:
    return [rpath for rpath in binary.rpaths if _in_wheel(rpath, name) is None]


def outside_needs(contents: Contents) -> Iterator[tuple[str, str]]:
    """Pairs of a file and a library that is neither in the wheel nor the system's own."""
    for name, binary in contents:
        for library in binary.needs:
            if not SYSTEM.fullmatch(library) and not _providers(library, name, binary, contents):
                yield name, library


def forbidden_needs(contents: Contents) -> Iterator[str]:
    for name, binary in contents:
        for library in binary.needs:
            if MPI_OR_CUDA.match(posixpath.basename(library)):
                yield (
                    f"{name} needs {library}, but MPI and CUDA must be loaded at run time, not "
                    "linked. Set CC to a plain C compiler, not to a wrapper such as mpicc."
                )


def _some(symbols: set[str]) -> str:
    more = f" and {len(symbols) - 5} more" if len(symbols) > 5 else ""
    return ", ".join(sorted(symbols)[:5]) + more


def _undefined(name: str, binary: Binary, contents: Contents) -> set[str]:
    missing = {symbol for symbol in binary.unbound if not PYTHON_SYMBOL.match(symbol)}
    for library in binary.needs:
        providers = _providers(library, name, binary, contents)
        if library.startswith("libc.musl-"):  # it has no symbol versions to tell its own by
            providers = [read_elf(Path("/lib", library))]
        missing = missing.difference(*(provider.exports for provider in providers))
    return missing


def _file_findings(name: str, binary: Binary, contents: Contents) -> Iterator[str]:
    for rpath in outside_rpaths(name, binary):
        yield f"{name} looks for libraries in {rpath}, which is outside the wheel."
    if missing := _undefined(name, binary, contents):
        yield (
            f"{name} uses {_some(missing)}, which no library that it links defines. "
            f"A library{' or framework' if binary.macho else ''} is missing from its link."
        )
    if binary.lacks_signature:
        yield f"{name} has no code signature, so macOS on arm64 would refuse to load it."
    if name.endswith(".abi3.so"):
        entry = "PyInit_" + posixpath.basename(name).removesuffix(".abi3.so")
        if entry not in binary.exports:
            yield f"{name} does not export its entry point, {entry}."
        if extra := binary.exports - LINKER_SYMBOLS - {entry}:
            yield f"{name} exports {_some(extra)}, but should export only {entry}."


def findings(wheel: Path) -> list[str]:
    contents = read_wheel(wheel)
    found = list(forbidden_needs(contents))
    found += [
        f"{name} needs {library}, which is neither in the wheel nor part of the system."
        for name, library in outside_needs(contents)
    ]
    for name, binary in contents:
        found += _file_findings(name, binary, contents)
    return list(dict.fromkeys(found)) if contents else [f"{wheel.name} holds no compiled module."]
