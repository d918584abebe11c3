"""The native libraries in this process, and the OpenMP runtimes that could join them."""

from __future__ import annotations

import ctypes
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from pykernels._runtime.loading import PACKAGE, bundle_folder

_OPENMP = re.compile(r"lib(gomp|omp|iomp5)[-.](.*\.)?(so|dylib)")
_RELEVANT = re.compile(
    r"lib(c|m|System|mpi|mpich|cuda|nvrtc|OpenCL|(scipy_)?openblas\w*|mkl_rt)[-.]"
)


def _dyld_images() -> list[str]:
    system = ctypes.CDLL(None)
    system._dyld_get_image_name.restype = ctypes.c_char_p
    names = map(system._dyld_get_image_name, range(system._dyld_image_count()))
    return [name.decode(errors="replace") for name in names if name]


def _mapped_files() -> list[str]:
    with suppress(OSError):
        return re.findall(r" (/.*)", Path("/proc/self/maps").read_text(errors="replace"))
    return []


def loaded() -> set[Path]:
    names = _dyld_images() if sys.platform == "darwin" else _mapped_files()
    return {Path(name).resolve() for name in set(names)}


def _origin(path: Path) -> str:
    if path.parent == bundle_folder():
        return "bundled"
    if path.parent == PACKAGE:
        return "pykernels"
    for folder in path.parents:
        if folder.parent.name in ("site-packages", "dist-packages"):
            return f"package {folder.name.removesuffix('.libs')}"
    prefix = Path(sys.prefix).resolve()
    return "environment" if prefix != Path("/usr") and path.is_relative_to(prefix) else "system"


def _describe(paths: set[Path], loaded: set[Path]) -> list[dict[str, Any]]:
    return [
        {"path": str(path), "origin": _origin(path), "loaded": path in loaded}
        for path in sorted(paths)
    ]


def native(loaded: set[Path]) -> list[dict[str, Any]]:
    """Our own libraries, loaded or not, and the loaded ones that bear on a solve."""
    shipped = [*PACKAGE.glob("*.so"), *bundle_folder().glob("lib*")]
    others = {path for path in loaded if _RELEVANT.match(path.name) or _OPENMP.match(path.name)}
    return _describe({path.resolve() for path in shipped} | others, loaded)


def openmp_runtimes(loaded: set[Path]) -> list[dict[str, Any]]:
    """Those that are loaded, and those that an installed package would load."""
    paths = set(loaded)
    for entry in filter(None, sys.path):
        for pattern in ("*.libs/lib*omp*", "*/.dylibs/lib*omp*", "torch/lib/lib*omp*"):
            with suppress(OSError):
                paths |= {path.resolve() for path in Path(entry).glob(pattern)}
    return _describe({path for path in paths if _OPENMP.match(path.name)}, loaded)


def openmp_clashes(runtimes: list[dict[str, Any]]) -> list[str]:
    # A runtime that is merely installed matters on macOS, where loading it would abort.
    darwin = sys.platform == "darwin"
    paths = [runtime["path"] for runtime in runtimes if runtime["loaded"] or darwin]
    if len(paths) < 2:
        return []
    harm = "Two in one process can abort it" if darwin else "Their threads can compete for cores"
    return [
        f"there are {len(paths)} OpenMP runtimes: {', '.join(paths)}. {harm}. "
        "PYKERNELS_BACKEND=threads uses none of them."
    ]
