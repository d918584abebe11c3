"""PETSc's CG on bound ranks with consecutive rows, in the fastest of AIJ, SBAIJ and BAIJ."""

from collections.abc import Callable
from functools import partial
from typing import Any

from environment import PEERS, missing_from_peers, on_ranks
from scipy.sparse import csr_array
from timing import best_seconds
from workloads import Vector


def absent() -> str | None:
    return missing_from_peers("lib/python*/site-packages/petsc4py")


def launcher(ranks: int | None) -> list[str]:
    return on_ranks([str(PEERS / "bin/mpirun")], str(PEERS / "bin/python"), ranks)


def _block_size(A: csr_array) -> int:
    """3 where the entries nearly fill 3 x 3 blocks."""
    return 3 if A.shape[0] % 3 == 0 and A.tobsr((3, 3)).nnz < 1.2 * A.nnz else 1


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


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    from mpi4py.MPI import COMM_WORLD as world
    from petsc4py import PETSc

    n, block = A.shape[0], _block_size(A)
    first, end = (n // block * rank // world.size * block for rank in (world.rank, world.rank + 1))
    rows = A[first:end]
    csr = rows.indptr.astype(PETSc.IntType), rows.indices.astype(PETSc.IntType), rows.data
    aij = PETSc.Mat().createAIJ(((end - first, n),) * 2, bsize=block, csr=csr)
    aij.setOption(PETSc.Mat.Option.SYMMETRIC, True)
    formats = [aij, *(aij.convert(name, PETSc.Mat()) for name in ("sbaij", "baij"))]
    solvers = [_solver(PETSc, matrix, b[first:end]) for matrix in formats]
    return min(solvers, key=lambda iterate: best_seconds(partial(iterate, 20), repeat=3))
