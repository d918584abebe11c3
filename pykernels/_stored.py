"""The names by which pickles refer to the package's classes and functions."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, NamedTuple

from pykernels import _errors, _result
from pykernels._api import batch, cg, solver, world
from pykernels._io import reading, writing
from pykernels._operators import copy, matrix, sources, spmv
from pykernels._precond import built, classes, elasticity, factors
from pykernels._runtime import backends, space, threads
from pykernels._runtime.world import World
from pykernels._vectors import kernels, vector
from pykernels.mpi import _assembly, _distribute, _files, _matrix


class _OldBuilt(built.Built):
    """Its `recipe` was a function of the set-up, with the settings bound to it."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__class__ = built.Built  # type: ignore[assignment]
        built.Built.__init__(self, state["A"], state["title"], state["recipe"]())
        self.summary = state["summary"]


class _OldCache:
    """A multigrid's aggregates and order. They are dropped, since its set-up finds them again."""


class _OldAggregates(NamedTuple):
    of_node: Any
    total: int


# Each private module and name that a pickle of release 0.1.0 can hold, and what it now means.
OLD_NAMES: dict[str, dict[str, object]] = {
    "_backends": {"backends": backends.backends, "get_backend": backends.get_backend},
    "_batch": {"Results": batch.Results, "cg_batch": batch.cg_batch},
    "_cg": {"cg": cg.cg, "solve": cg.solve},
    "_copy": {"Copy": copy.Copy},
    "_elasticity": {"rigid_body_modes": elasticity.rigid_body_modes},
    "_errors": {
        "BackendError": _errors.BackendError,
        "ConvergenceError": _errors.ConvergenceError,
        "ConvergenceWarning": _errors.ConvergenceWarning,
        "FileWarning": _errors.FileWarning,
        "NotFiniteError": _errors.NotFiniteError,
        "OtherRankError": _errors.OtherRankError,
    },
    "_io.reading": {"read_matrix": reading.read_matrix, "read_vector": reading.read_vector},
    "_io.writing": {"write_vector": writing.write_vector},
    "_kernels": {
        "axpy": kernels.axpy,
        "dot": kernels.dot,
        "norm": kernels.norm,
        "vdot": kernels.vdot,
    },
    "_matrix": {"Matrix": matrix.Matrix, "Operator": matrix.Operator, "operator": matrix.operator},
    "_precond.classes": {"Cholesky": factors.Cholesky},
    "_precond.coarsening": {"Aggregates": _OldAggregates},
    "_precond.memory": {"LevelMemory": _OldCache, "Memory": _OldCache},
    "_preconditioners": {
        "AMG": classes.AMG,
        "IC": classes.IC,
        "Jacobi": classes.Jacobi,
        "_Built": _OldBuilt,
        "_amg": lambda vectors, size: built.Settings(block_size=size or 0, near_nullspace=vectors),
        "_block_jacobi": lambda size: built.Settings(block_size=size),
        "_ic": lambda fill: built.Settings(fill=fill),
        "_point_jacobi": built.Settings,
    },
    "_result": {"Reason": _result.Reason, "Result": _result.Result},
    "_solver": {"Solver": solver.Solver},
    "_sources": {"Explicit": sources.Explicit, "Function": sources.Function},
    "_space": {"Space": space.Space},
    "_spmv": {"spmv": spmv.spmv},
    "_threads": {"get_threads": threads.get_threads, "set_threads": threads.set_threads},
    "_vector": {"Vector": vector.Vector},
    "_world": {"World": World},
    "mpi._assembly": {
        "from_entries": _assembly.from_entries,
        "from_rows": _assembly.from_rows,
        "operator": _assembly.operator,
    },
    "mpi._distribute": {"distribute": _distribute.distribute},
    "mpi._files": {"read_matrix": _files.read_matrix, "write_vector": _files.write_vector},
    "mpi._matrix": {
        "DistributedMatrix": _matrix.DistributedMatrix,
        "DistributedOperator": _matrix.DistributedOperator,
    },
    "mpi._start": {"world": world.world},
}


def restore_old_names() -> None:
    """Importing `pykernels._x` imports the package first, and then looks in `sys.modules`."""
    for old, objects in OLD_NAMES.items():
        name = f"pykernels.{old}"
        vars(sys.modules.setdefault(name, ModuleType(name))).update(objects)
