"""Loading the extension modules, and saying what to do when one does not load."""

from __future__ import annotations

import os
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

PACKAGE = Path(__file__).resolve().parents[1]
REINSTALL = "Reinstall pykernels: repeat its pip install with --force-reinstall --no-cache-dir."

failure: str | None = None  # why the import failed, where the command line has carried on


def bundle_folder() -> Path:
    """Where a wheel keeps the libraries that it brings."""
    return PACKAGE / ".dylibs" if sys.platform == "darwin" else PACKAGE.parent / "pykernels.libs"


def _missing(library: str, tried: list[str]) -> str:
    """`tried` holds the loader's own list of places, if it gave one."""
    name = Path(library).name
    if re.search(r"-[0-9a-f]{8}\.|\.dylibs/", library):
        places = ", ".join(tried) or bundle_folder()
        return f"its bundled library {name} is missing. It was looked for in {places}. {REINSTALL}"
    variable = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
    places = ", ".join(tried) or (
        f"{variable} ({os.environ.get(variable) or 'not set'}) and the system's library folders"
    )
    return (
        f"the library {name}, which this build does not bundle, is missing. It was looked for in "
        f"{places}. Install it, load the compiler's module, or add its folder to {variable}; or "
        "build again without PYKERNELS_BUNDLE=0."
    )


def explain(complaint: str) -> str:
    """The library, the place and the cure, from the words of glibc's or macOS's loader."""
    complaint = " ".join(complaint.split())
    if match := re.match(r"(.+?): cannot open shared object file: No such file", complaint):
        return _missing(match[1], [])
    if match := re.search(r"Library not loaded: '?(.+?)'? Referenced from", complaint):
        attempts = re.findall(r"'([^']+)' \((no such file)?", complaint)
        if all(absent for _, absent in attempts) and "no suitable image" not in complaint:
            folders = dict.fromkeys(str(Path(path).parent) for path, _ in attempts)
            return _missing(match[1], list(folders))
    if re.search(r"version .* not found|[Ss]ymbol|architecture|wrong ELF class", complaint):
        return (
            f"a library does not suit this machine ({complaint}). Build pykernels from its sources "
            "here, and see that no library path or preload setting puts another copy first."
        )
    if re.search(r"failed to map segment|Permission denied", complaint):
        return (
            f"the system refused a library ({complaint}). Install pykernels in a readable folder "
            "on a file system without noexec, and check the memory limit (ulimit -v)."
        )
    return f"a library is damaged or unusable ({complaint}). {REINSTALL}"


def _refuse_cut_libraries() -> None:
    """The loader maps an ELF file's segments unchecked, and crashes on one that is cut short."""
    for path in bundle_folder().glob("*.so*"):
        with suppress(OSError, struct.error), path.open("rb") as file:
            head = file.read(64)
            if not head.startswith(b"\x7fELF\x02\x01"):
                continue
            start, size, count = struct.unpack_from("<32xQ14xHH", head)
            file.seek(start)
            table, length = file.read(size * count), path.stat().st_size
            ends = (sum(struct.unpack_from("<8xQ16xQ", table, k * size)) for k in range(count))
            if start + size * count > length or any(end > length for end in ends):
                raise ImportError(f"{path}: file too short")


def load(name: str) -> ModuleType:
    """An extension module of this package, or an `ImportError` with the reason and the cure."""
    module = f"pykernels.{name}"
    try:
        if name == "_openmp":
            _refuse_cut_libraries()
        return import_module(module)
    except ImportError as error:
        note = PACKAGE / f"{name}_absent.txt"
        if not (isinstance(error, ModuleNotFoundError) and error.name == module):
            why = f"did not load: {explain(str(error))}"
        elif note.is_file():
            why = f"was not built: {' '.join(note.read_text('utf-8').split()).rstrip('.')}."
        else:
            why = f"is missing from {PACKAGE}. {REINSTALL}"
        raise ImportError(f"{module} {why}", name=module) from error


@contextmanager
def brief_spinning() -> Iterator[None]:
    """Load libgomp with this. By default its idle threads spin for milliseconds, and starve the
    thread that they wait for whenever another process takes a core."""
    ours = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & set(os.environ)
    if ours:
        os.environ["GOMP_SPINCOUNT"] = "3000"
    try:
        yield
    finally:
        if ours:
            del os.environ["GOMP_SPINCOUNT"]


def load_core() -> None:
    import_module("numpy")  # first, so that its failure is not blamed on the extension
    load("_core")


def _is_the_command() -> bool:
    """Whether this process is `pykernels ...` or `python -m pykernels ...`."""
    if sys.argv[:1] == ["-m"] and len(sys.orig_argv) > len(sys.argv):  # the module is being found
        return re.fullmatch(r"(-\w*m)?pykernels", sys.orig_argv[-len(sys.argv)]) is not None
    return bool(sys.argv) and Path(sys.argv[0]).name == "pykernels"


@contextmanager
def recording_failure_for_cli() -> Iterator[None]:
    """Let the command line outlive a failed import. Both of its entry points import the package
    before any of its own code runs."""
    global failure
    try:
        yield
    except Exception as error:
        if not _is_the_command():
            raise
        failure = str(error)
