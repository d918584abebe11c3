"""Wrote each folder of stored/, with that release installed. Under a later one it proves nothing.

PYTHONPATH=tests:tests/compatibility python -P tests/compatibility/store.py RELEASE

From ad1f6d1 on it needs an OpenCL device, such as PoCL's.
"""

import lzma
import os
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import originals as o
from support import standin

import pykernels as pk

STORED = Path(__file__).parent / "stored"
RELEASES = ["d407dd5", "ad1f6d1"]  # formats 1 and 2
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


def warned_by_cg(A, b, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = pk.cg(A, b, **options)
    return result, caught[0].message


def raised(function, *arguments):
    try:
        function(*arguments)
    except ValueError as error:
        return error


def objects_of_format_2():
    b = o.wave(16)
    updated = pk.Solver(o.GRID, M=pk.AMG(o.GRID))
    updated.update(3 * o.GRID)
    return {
        "solver": pk.Solver(o.SMALL),
        "solver_dense": pk.Solver(o.SMALL.toarray(), M="cholesky", backend="serial"),
        "solver_updated": updated,
        "solver_singular": pk.Solver(o.FLOATING, M="jacobi", nullspace=np.ones(16)),
        "solver_operator": pk.Solver(pk.operator(o.twice, 16, float), M=None),
        "cholesky": pk.Cholesky(o.SMALL),
        "cholesky_dense": pk.Cholesky(o.SMALL.toarray()),
        "cholesky_complex": pk.Cholesky(o.HERMITIAN),
        "result_doubtful": warned_by_cg(o.PENALISED, o.PENALISED @ b, M="jacobi"),
        "result_mixed": pk.cg(o.SMALL / 3, b, rtol=1e-12, backend="opencl"),
        "not_finite_error": raised(pk.solve, o.SMALL, np.full(16, np.nan)),
    }


if __name__ == "__main__":
    os.environ["PYKERNELS_BACKEND"] = "threads"  # which every build has
    os.environ["PYKERNELS_OPENCL_FP64"] = "0"  # for a result in mixed precision
    standin.install()
    warnings.simplefilter("ignore", pk.ConvergenceWarning)
    folder = STORED / sys.argv[1]
    folder.mkdir(parents=True, exist_ok=True)
    later = {} if folder.name == RELEASES[0] else objects_of_format_2()
    for name, value in (objects() | later).items():
        (folder / f"{name}.pickle.xz").write_bytes(lzma.compress(pickle.dumps(value)))
    for suffix in [] if later else FORMATS:  # ad1f6d1 writes the same files, but for their dates
        pk.write_vector(folder / f"real.{suffix}", np.arange(5) / 7)
        pk.write_vector(folder / f"complex.{suffix}", np.arange(6).reshape(3, 2) / (7 + 1j))
