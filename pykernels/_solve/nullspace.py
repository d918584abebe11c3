"""The nullspace of a singular A: checked, and handed to C."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels import _core
from pykernels._arrays import DType, is_single, require_finite, scalar_type
from pykernels._operators.sources import Function, Source
from pykernels._runtime.space import Space, named_space
from pykernels._solve.sparse_basis import SparseBasis
from pykernels._vectors.csr import checked_csr
from pykernels._vectors.kinds import on_host

COMPONENTS = "components"
NAMES = "constant", COMPONENTS


def checked_nullspace(nullspace: Any, n: int) -> Any:
    """COMPONENTS, or else a sparse or dense array of columns."""
    if isinstance(nullspace, str):
        if nullspace not in NAMES:
            raise ValueError(
                f'nullspace must be "constant", "components" or an array, not {nullspace!r}'
            )
        return nullspace if nullspace == COMPONENTS else np.ones((n, 1))
    is_sparse = sp.issparse(nullspace)
    columns: Any = nullspace if is_sparse else on_host(nullspace, "nullspace")
    if columns.ndim not in (1, 2) or columns.shape[0] != n:
        raise ValueError(f"nullspace must have shape ({n}, m), not {columns.shape}")
    if is_sparse:
        columns = columns.reshape((n, 1)) if columns.ndim == 1 else columns
        dtype = scalar_type(columns.dtype, "nullspace")
        return checked_csr(columns, dtype, named_space("serial"), "nullspace").csr.to_scipy()
    require_finite(columns, "nullspace")
    return columns[:, None] if columns.ndim == 1 else columns


def describe(nullspace: Any) -> str | None:
    if nullspace is None or isinstance(nullspace, str):
        return nullspace
    return f"{nullspace.shape[1]} {'sparse ' * sp.issparse(nullspace)}columns"


def nullspace_in_c(given: Any, A: Source, handle: object, space: Space, dtype: DType) -> object:
    """From what `checked_nullspace` returns. Collective."""
    if isinstance(given, str):
        return _core.nullspace_of_components(space.call(), handle, is_single(A.dtype or dtype))
    epsilon = float(np.finfo(given.dtype).eps) if given.dtype.kind in "fc" else 0.0
    projector, n = None, A.local_shape[0]
    if sp.issparse(given):
        basis = SparseBasis(given, space.ranks)
        function = Function(basis.remove_from, (n, n), dtype, "nullspace")
        projector = function.native(space, dtype, space.backend.download)
        given = basis.random_combination()[:, None]
    vectors = space.backend.upload(given.ravel("F"), dtype)
    return _core.nullspace_of_vectors(
        space.call(), handle, vectors, given.shape[1], epsilon, projector
    )
