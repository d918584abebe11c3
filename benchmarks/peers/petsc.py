"""PETSc's CG on bound ranks with consecutive rows. The plain iteration runs in the fastest of
AIJ, SBAIJ and BAIJ, and preconditioned solves in AIJ, which is assembled before the clock starts.
A system that is not definite gets BiCGStab, with ILU(0) on each rank's block.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from environment import PEERS, missing_from_peers, on_ranks
from scipy.sparse import csr_array
from timing import best_seconds
from workloads import Vector

from peers import RTOL, Answer, with_diagonal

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
BICGSTAB = "-ksp_type bcgs -pc_type bjacobi -sub_pc_type ilu"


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
    return aij, slice(first, end)


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    from petsc4py import PETSc

    aij, mine = _spread(PETSc, A)
    aij.setOption(PETSc.Mat.Option.SYMMETRIC, True)
    formats = [aij, *(aij.convert(name, PETSc.Mat()) for name in ("sbaij", "baij"))]
    solvers = [_solver(PETSc, matrix, b[mine]) for matrix in formats]
    return min(solvers, key=lambda iterate: best_seconds(partial(iterate, 20), repeat=3))


def _vector(aij: Any, share: Vector) -> Any:
    vector = aij.createVecLeft()
    vector.array[:] = share
    return vector


def _iterate(PETSc: Any, aij: Any, rhs: Any, options: str) -> tuple[Any, int]:
    """x, and the iterations that it took."""
    PETSc.Options().insertString(f"-ksp_norm_type unpreconditioned {options}")
    ksp, x = PETSc.KSP().create(), rhs.duplicate()
    ksp.setOperators(aij)
    ksp.setTolerances(rtol=RTOL, atol=0, divtol=1e300, max_it=100_000)
    ksp.setFromOptions()
    ksp.solve(rhs, x)
    iterations = ksp.getIterationNumber()
    ksp.destroy()
    return x, iterations


def solver(
    A: csr_array, b: Vector, method: str, modes: Vector | None
) -> Callable[[], tuple[int, float]]:
    from petsc4py import PETSc

    aij, mine = _spread(PETSc, A)
    aij.setOption(PETSc.Mat.Option.SPD, True)  # which implies symmetry
    if modes is not None:
        orthonormal = [_vector(aij, column[mine]) for column in np.linalg.qr(modes)[0].T]
        aij.setNearNullSpace(PETSc.NullSpace().create(vectors=orthonormal))
    rhs = _vector(aij, b[mine])

    def solve() -> tuple[int, float]:
        x, iterations = _iterate(PETSc, aij, rhs, f"-ksp_type cg {METHODS[method]}")
        return iterations, (rhs - aij @ x).norm() / rhs.norm()

    return solve


def any_system(A: csr_array, b: Vector) -> Callable[[], Answer]:
    from petsc4py import PETSc

    aij, mine = _spread(PETSc, with_diagonal(A))
    rhs = _vector(aij, b[mine])

    def solve() -> Answer:
        x, iterations = _iterate(PETSc, aij, rhs, BICGSTAB)
        return Answer(x.array, iterations)

    return solve
