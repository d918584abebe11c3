"""The work of `pykernels solve`. Rank 0 handles the vectors' files; what it raises, all raise."""

from __future__ import annotations

import argparse
import os
import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

from pykernels import mpi
from pykernels._arrays import Array, require_finite
from pykernels._backends import default_backend, get_backend
from pykernels._columns import solve_once
from pykernels._csr import checked_csr
from pykernels._io.draft import Draft, whole_or_nothing
from pykernels._io.entries import HOST
from pykernels._io.reading import read_matrix, read_vector
from pykernels._io.writing import write_vector, writer_for
from pykernels._options import Options
from pykernels._ranks import Ranks
from pykernels._result import Result

PICTURES = ".png", ".svg", ".pdf"


def _check_outputs(options: argparse.Namespace) -> None:
    if options.output is not None:
        writer_for(options.output)
    if options.plot is not None:
        if not options.plot.lower().endswith(PICTURES):
            raise ValueError(f"cannot write {options.plot}: end it in {', '.join(PICTURES)}")
        if not find_spec("matplotlib"):
            raise ValueError('--plot needs Matplotlib: pip install "pykernels[plot]"')
    inputs = [path for path in (options.matrix, options.rhs) if path and os.path.exists(path)]
    for path in filter(None, (options.output, options.plot)):
        if os.path.exists(path) and any(os.path.samefile(path, each) for each in inputs):
            raise ValueError(f"cannot write {path}: it is one of the inputs")
        with Draft(path):
            pass


def _require_finite_matrix(A: Any, name: str) -> None:
    if isinstance(A, np.ndarray):
        require_finite(A, name)
    else:
        checked_csr(A, A.dtype, HOST, name)


def _right_hand_side(options: argparse.Namespace, b: Array | None, A: Any) -> Array:
    rows, cols = A.shape
    if rows != cols:
        raise ValueError(f"{options.matrix}: the matrix must be square, not {rows} x {cols}")
    if not isinstance(A, mpi.DistributedMatrix):
        _require_finite_matrix(A, options.matrix)
    if b is None:
        return np.ones(rows, A.dtype)
    if len(b) != rows:
        raise ValueError(f"{options.rhs} has {len(b):,} rows, but {options.matrix} has {rows:,}")
    require_finite(b, options.rhs)
    return b


def _draw(result: Result, path: str) -> None:
    from matplotlib.figure import Figure  # without pyplot, which would look for a screen

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for column in result.columns or (result,):
        column.plot(axes)
    axes.set_title(f"{result.reason} after {result.iterations} iterations")
    with whole_or_nothing(path) as stream:
        figure.savefig(stream, format=path[-3:].lower())


def run(options: argparse.Namespace, ranks: Ranks) -> tuple[Result, dict[str, Any]]:
    """The result, and the facts about the files."""
    is_root, is_spread = ranks.rank == 0, ranks.size > 1
    settings = options.rtol, 0.0, options.maxiter, None, ranks.broadcast(sys.stderr.isatty(), 0)
    with ranks.together():
        Options.check(*settings)
        backend = default_backend() if options.backend is None else get_backend(options.backend)
        if is_root:
            _check_outputs(options)
        b: Any = read_vector(options.rhs) if is_root and options.rhs is not None else None
    with ranks.together():
        path = options.matrix
        A = mpi.read_matrix(path, backend=backend.name) if is_spread else read_matrix(path)
        b = _right_hand_side(options, b, A) if is_root else None
        b, M = A.scatter(b) if is_spread else b, None if options.M == "none" else options.M
        result = solve_once(A, M, b, None, backend.name, options.nullspace, settings, flat=False)
        if options.output:
            x = A.gather(result.x) if is_spread else result.x
            if is_root:
                write_vector(options.output, x)
        if options.plot and is_root:
            _draw(result, options.plot)
    return result, {
        "matrix": options.matrix,
        "rows": A.shape[0],
        "entries": A.size if isinstance(A, np.ndarray) else int(A.nnz),
        "rhs": options.rhs,
        "columns": len(result.columns) or 1,
        "output": options.output,
        "plot": options.plot,
    }
