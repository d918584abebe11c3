"""Wrote stored/, with commit d407dd5 installed. Run under a later one, it would prove nothing.

PYTHONPATH=tests python -P tests/compatibility/store.py
"""

import lzma
import os
import pickle
import warnings
from pathlib import Path

import numpy as np
import originals as o
from support import standin

import pykernels as pk

STORED = Path(__file__).parent / "stored"
FORMATS = ["npy", "npz", "mat", "mtx", "txt", "csv", "mtx.gz", "txt.bz2", "csv.xz"]


def raised_by_solve(A, b):
    try:
        pk.solve(A, b, maxiter=2, M=None)
    except pk.ConvergenceError as error:
        return error


def objects():
    b = o.wave(16)
    return {
        "result": pk.cg(o.SMALL, b, rtol=1e-12),
        "result_failed": pk.cg(o.SKEW, b),
        "result_auto": pk.cg(o.SLOW, np.ones(1500), M="auto", rtol=1e-7),
        "result_columns": pk.Solver(o.SMALL, M="jacobi").solve(o.wave((16, 3)), rtol=1e-12),
        "result_vector": pk.cg(pk.Matrix(o.SMALL), pk.Vector(b), rtol=1e-12),
        "batch": pk.cg_batch([o.SMALL, o.SKEW, o.line(5)], [b, b, b[:5]], rtol=1e-12, M="jacobi"),
        "matrix": pk.Matrix(o.SMALL),
        "matrix_dense": pk.Matrix(o.SMALL.toarray()),
        "matrix_complex": pk.Matrix(o.HERMITIAN.astype("complex64"), "serial"),
        "matrix_cuda": pk.Matrix(o.SMALL, "cuda"),
        "vector": pk.Vector(b),
        "vector_cuda": pk.Vector(b, "cuda"),
        "jacobi": pk.Jacobi(o.SMALL),
        "jacobi_block": pk.Jacobi(o.SMALL, block_size=4),
        "ic": pk.IC(o.line(16)),
        "ic_fill": pk.IC(o.SMALL, fill=16),
        "amg": pk.AMG(o.GRID),
        "amg_nodes": pk.AMG(o.NODES, near_nullspace=o.MODES, block_size=2),
        "amg_of_matrix": pk.AMG(pk.Matrix(o.GRID)),
        "amg_levels": pk.AMG(o.LARGE),
        "amg_reordered": pk.AMG(o.UNEVEN),
        "operator": pk.operator(o.twice, 16, float, matmat=o.twice_each, diagonal=np.full(16, 2.0)),
        "reasons": list(pk.Reason),
        "world": pk.world(),
        "convergence_error": raised_by_solve(o.SMALL, b),
        "exceptions": [pk.BackendError("a"), pk.ConvergenceWarning("b"), pk.FileWarning("c")],
    }


if __name__ == "__main__":
    os.environ["PYKERNELS_BACKEND"] = "threads"  # which every build has
    standin.install()
    warnings.simplefilter("ignore", pk.ConvergenceWarning)
    STORED.mkdir(exist_ok=True)
    for name, value in objects().items():
        (STORED / f"{name}.pickle.xz").write_bytes(lzma.compress(pickle.dumps(value)))
    for suffix in FORMATS:
        pk.write_vector(STORED / f"real.{suffix}", np.arange(5) / 7)
        pk.write_vector(STORED / f"complex.{suffix}", np.arange(6).reshape(3, 2) / (7 + 1j))
