"""The systems that are not definite: those of general.py, and some from the collection."""

import os
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from systems import SHARED, read
from workloads import SMALL, Vector, cached

VARIABLE = "PYKERNELS_COLLECTION_GENERAL"
FOLDER = Path(os.environ.get(VARIABLE) or SHARED / "collection-general")

GENERATED = (
    *("stokes", "stokes3d", "darcy", "tied", "barrier", "resonance", "waves"),
    *("enforced", "newton", "plume", "plume3d", "oseen", "queues"),
)
COLLECTION = (
    *("airfoil_2d", "epb1", "c-36", "utm5940", "cavity21", "tols4000", "jan99jac040sc"),
    *("tuma1", "bloweya"),
)
TINY = "arc130", "impcol_e", "west0132"  # also from the collection, and too small to time
TENFOLD = "stokes-tenfold", "plume3d-tenfold"  # only if they are named
NAMES = GENERATED + COLLECTION + TINY + TENFOLD


def _file(name: str) -> Path | None:
    return next(filter(Path.exists, (FOLDER / f"{name}.mat", FOLDER / f"{name}.mtx")), None)


def chosen(problems: list[str] | None) -> list[str]:
    """Those of the problems that can be had. A small model problem serves as a quick trial."""
    names = [name for name in problems or NAMES if name in NAMES or name in SMALL]
    absent = [name for name in names if name in COLLECTION + TINY and not _file(name)]
    if absent:
        print(f"\nSkipping {', '.join(absent)}: not in {FOLDER} ({VARIABLE}).")
    return [name for name in names if name not in absent and (problems or name not in TENFOLD)]


def solution(n: int) -> Vector:
    """The known x, with a smooth part and a rough one."""
    return 1 + np.random.default_rng(0).standard_normal(n)


def load(name: str) -> tuple[csr_array, Vector]:
    """The named matrix, and its product with the solution."""
    if name in COLLECTION + TINY:
        A = read(_file(name))
    else:  # a peer's Python has no scikit-fem, and finds the matrix made
        A = cached(name, SMALL.get(name) or (lambda: import_module("general").GENERAL[name]()))
    return A, A @ solution(A.shape[0])
