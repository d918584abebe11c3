"""PETSc's CG on bound ranks with consecutive rows. The plain iteration runs in the fastest of
AIJ, SBAIJ and BAIJ, and preconditioned solves in AIJ, which is assembled before the clock starts.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from environment import PEERS, missing_from_peers, on_ranks
from scipy.sparse import csr_array
from timing import best_seconds
from workloads import Vector

from peers import RTOL

BOOMERAMG = (
    "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS "
    "-pc_hypre_boomeramg_interp_type ext+i -pc_hypre_boomeramg_P_max 4"
)
METHODS = {
    "jacobi": "-pc_type jacobi",
    "gamg": "-pc_type gamg",
    "gamg 0.02": "-pc_type gamg -pc_gamg_threshold 0.02",
    "boomeramg": f"{BOOMERAMG} -pc_hypre_boomeramg_agg_nl 1",
    "boomeramg 0.5": f"{BOOMERAMG} -pc_hypre_boomeramg_strong_threshold 0.5",
}


def absent() -> str | None:
    return missing_from_peers("lib/python*/site-packages/petsc4py")


def launcher(ranks: int | None) -> list[str]:
    quiet = ["env", "PETSC_OPTIONS=-no_signal_handler"]  # when a slow solve is stopped
    return quiet + on_ranks([str(PEERS / "bin/mpirun")], str(PEERS / "bin/python"), ranks)


def _block_size(A: csr_array) -> int:
    """3 or 2, where the entries nearly fill such blocks."""
    sizes = (size for size in (3, 2) if A.shape[0] % size == 0)
    return next((size for size in sizes if A.tobsr((size, size)).nnz < 1.2 * A.nnz), 1)


def _solver(PETSc: Any, matrix: Any, share: Vector) -> Callable[[int], int]:
    x, b = matrix.createVecs()
    b.array[:] = share
    ksp = PETSc.KSP().create()
    ksp.setOperators(matrix)
    ksp.setType("cg")
    ksp.getPC().setType("none")
    ksp.setNormType(PETSc.KSP.NormType.NATURAL)  # here the residual's norm, at no extra sum

    def iterate(k: int) -> int:
        ksp.setTolerances(rtol=0, atol=0, divtol=1e300, max_it=k)
        ksp.solve(b, x)
        return ksp.getIterationNumber()

    return iterate


def _spread(PETSc: Any, A: csr_array) -> tuple[Any, slice]:
    """The matrix, and this rank's rows."""
    from mpi4py.MPI import COMM_WORLD as world

    n, block = A.shape[0], _block_size(A)
    first, end = (n // block * rank // world.size * block for rank in (world.rank, world.rank + 1))
    rows = A[first:end]
    csr = rows.indptr.astype(PETSc.IntType), rows.indices.astype(PETSc.IntType), rows.data
    aij = PETSc.Mat().createAIJ(((end - first, n),) * 2, bsize=block, csr=csr)
    aij.setOption(PETSc.Mat.Option.SYMMETRIC, True)
    return aij, slice(first, end)


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    from petsc4py import PETSc

    aij, mine = _spread(PETSc, A)
    formats = [aij, *(aij.convert(name, PETSc.Mat()) for name in ("sbaij", "baij"))]
    solvers = [_solver(PETSc, matrix, b[mine]) for matrix in formats]
    return min(solvers, key=lambda iterate: best_seconds(partial(iterate, 20), repeat=3))


def solver(
    A: csr_array, b: Vector, method: str, modes: Vector | None
) -> Callable[[], tuple[int, float]]:
    from petsc4py import PETSc

    aij, mine = _spread(PETSc, A)
    aij.setOption(PETSc.Mat.Option.SPD, True)

    def vector(whole: Vector) -> Any:
        share = aij.createVecLeft()
        share.array[:] = whole[mine]
        return share

    if modes is not None:
        orthonormal = [vector(column) for column in np.linalg.qr(modes)[0].T]
        aij.setNearNullSpace(PETSc.NullSpace().create(vectors=orthonormal))
    PETSc.Options().insertString(f"-ksp_type cg -ksp_norm_type unpreconditioned {METHODS[method]}")
    rhs = vector(b)

    def solve() -> tuple[int, float]:
        ksp, x = PETSc.KSP().create(), rhs.duplicate()
        ksp.setOperators(aij)
        ksp.setTolerances(rtol=RTOL, atol=0, divtol=1e300, max_it=100_000)
        ksp.setFromOptions()
        ksp.solve(rhs, x)
        iterations = ksp.getIterationNumber()
        ksp.destroy()
        return iterations, (rhs - aij @ x).norm() / rhs.norm()

    return solve
