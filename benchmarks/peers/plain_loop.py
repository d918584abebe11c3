"""The OpenMP loops of plain_loop.c, compiled for this very processor on first use."""

import ctypes
import functools
from pathlib import Path

from compiler import load_c
from workloads import Vector


@functools.cache
def _library() -> ctypes.CDLL:
    library = load_c(Path(__file__).with_suffix(".c"), "-fopenmp")
    library.dot.restype = ctypes.c_double
    return library


def dot(x: Vector, y: Vector) -> float:
    return _library().dot(ctypes.c_size_t(x.size), x.ctypes, y.ctypes)


def axpy(alpha: float, x: Vector, y: Vector) -> None:
    _library().axpy(ctypes.c_size_t(x.size), ctypes.c_double(alpha), x.ctypes, y.ctypes)
