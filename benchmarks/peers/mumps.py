"""MUMPS in one process on OpenBLAS's threads, with its defaults. It is told of symmetry."""

from collections.abc import Callable

from environment import direct_python, missing_from_peers
from scipy.sparse import csr_array
from workloads import Vector

from peers import Answer, Inverse, answering, is_symmetric

launcher = direct_python


def absent() -> str | None:
    return missing_from_peers("direct/lib/python*/site-packages/mumps")


def any_system(A: csr_array, b: Vector) -> Callable[[], Answer]:
    from mumps import Context

    context = Context()
    context.set_matrix(A, symmetric=is_symmetric(A))

    def factorise() -> Inverse:
        context.factor()
        return context.solve

    return answering(A, b, factorise)
