"""The real systems: those of field.py, and some from the SuiteSparse Matrix Collection."""

import os
from importlib import import_module
from pathlib import Path

import numpy as np
import scipy
import workloads
from scipy.sparse import csr_array
from workloads import Vector, _csr, cached

SHARED = Path(__file__).resolve().parents[2] / "shared"
FOLDER = Path(os.environ.get("PYKERNELS_COLLECTION") or SHARED / "collection")

FIELD = (
    *("quadratic", "quartic", "beam", "bracket", "rubber", "topology", "plate", "eddy"),
    *("reservoir", "rotated", "rescaled", "scan", "matting", "hubs", "network", "spline"),
)
COLLECTION = "bcsstk24", "bcsstk38", "s3rmt3m3", "cvxbqp1", "gridgena", "apache1", "wathen120"
QUICK = "mass", "short_step", "expander", "social", "power"  # easy ones and graphs, judged apart
NAMES = FIELD + COLLECTION + QUICK
GRAPHS = "reservoir", "hubs", "network", "expander", "social", "power"  # Laplacians, tied down


def read(file: Path) -> csr_array:
    """A matrix of the collection, in either of its formats."""
    if file.suffix == ".mtx":
        return _csr(scipy.io.mmread(file))
    return _csr(scipy.io.loadmat(file)["Problem"]["A"][0, 0])


def chosen(problems: list[str] | None) -> list[str]:
    """Those of the problems that are real systems and can be had; by default, all."""
    names = [name for name in problems or NAMES if name in NAMES]
    if set(names) & set(COLLECTION) and not FOLDER.is_dir():
        print(f"\nSkipping the collection: {FOLDER} is absent (PYKERNELS_COLLECTION).")
        return [name for name in names if name not in COLLECTION]
    return names


def load(name: str) -> tuple[csr_array, Vector]:
    """The named matrix and a seeded right-hand side, of the size of each row's own scale."""
    if name not in NAMES:
        return workloads.load(name)
    if name in COLLECTION:
        A = read(FOLDER / f"{name}.mat")
    else:  # a peer's Python has no scikit-fem, and finds the matrix made
        A = cached(name, lambda: import_module("field").FIELD[name]())
    return A, np.sqrt(A.diagonal()) * np.random.default_rng(0).standard_normal(A.shape[0])
