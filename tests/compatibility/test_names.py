"""A pickle finds a class or a function by its module and name, old or new."""

import inspect
import pickle
from operator import attrgetter

import pytest
from store import RELEASES, STORED
from support.processes import python

import pykernels as pk

# The module in which commit d407dd5 had each public name.
OLD_MODULES = {
    "_backends": "backends",
    "_batch": "cg_batch",
    "_cg": "cg solve",
    "_elasticity": "rigid_body_modes",
    "_errors": "BackendError ConvergenceError ConvergenceWarning FileWarning",
    "_io.reading": "read_matrix read_vector",
    "_io.writing": "write_vector",
    "_kernels": "axpy dot norm vdot",
    "_matrix": "Matrix operator",
    "_preconditioners": "AMG IC Jacobi",
    "_result": "Reason Result",
    "_solver": "Solver",
    "_spmv": "spmv",
    "_threads": "get_threads set_threads",
    "_vector": "Vector",
    "mpi._assembly": "mpi.from_entries mpi.from_rows mpi.operator",
    "mpi._distribute": "mpi.distribute",
    "mpi._files": "mpi.read_matrix mpi.write_vector",
    "mpi._matrix": "mpi.DistributedMatrix mpi.DistributedOperator",
    "mpi._start": "world",
}
NAMES = [(module, name) for module, names in OLD_MODULES.items() for name in names.split()]


def reference(module, name):
    """The pickle of a class or a function."""
    return pickle.GLOBAL + f"{module}\n{name}\n".encode() + pickle.STOP


@pytest.mark.parametrize(("old_module", "path"), NAMES)
def test_a_public_object_loads_by_its_old_name_and_by_its_present_one(old_module, path):
    value = attrgetter(path)(pk)
    name = path.rpartition(".")[2]
    assert pickle.loads(reference(f"pykernels.{old_module}", name)) is value
    assert pickle.loads(pickle.dumps(value)) is value
    assert name in inspect.getsource(value)


@pytest.mark.parametrize("release", RELEASES)
def test_an_old_pickle_loads_before_the_package_is_imported(release):
    code = "import lzma, pickle, sys; print(pickle.load(lzma.open(sys.argv[1])))"
    printed = python("-c", code, STORED / release / "amg.pickle.xz").stdout
    assert printed.startswith("<AMG preconditioner for 324 unknowns")
