"""Matrices and vectors spread over MPI ranks. No other part of the package imports mpi4py.

Every call is collective, and what one rank raises, all raise. Without a launcher there is one rank,
and mpi4py is not needed.
"""

from pykernels.mpi._assembly import from_entries, from_local, from_rows, operator
from pykernels.mpi._distribute import distribute
from pykernels.mpi._files import read_matrix, write_vector
from pykernels.mpi._matrix import DistributedMatrix, DistributedOperator

__all__ = [
    "DistributedMatrix",
    "DistributedOperator",
    "distribute",
    "from_entries",
    "from_local",
    "from_rows",
    "operator",
    "read_matrix",
    "write_vector",
]
