"""The OpenMP loops of plain_loop.c, compiled for this very processor on first use."""

import ctypes
import functools
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from workloads import Vector

FLAGS = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]


@functools.cache
def _library() -> ctypes.CDLL:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(__file__).with_suffix(".c"), f"{folder}/plain_loop.so"
        subprocess.run([*compiler, *FLAGS, source, "-o", binary], check=True)
        library = ctypes.CDLL(binary)
    library.dot.restype = ctypes.c_double
    return library


def dot(x: Vector, y: Vector) -> float:
    return _library().dot(ctypes.c_size_t(x.size), x.ctypes, y.ctypes)


def axpy(alpha: float, x: Vector, y: Vector) -> None:
    _library().axpy(ctypes.c_size_t(x.size), ctypes.c_double(alpha), x.ctypes, y.ctypes)
