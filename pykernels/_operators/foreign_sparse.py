"""The sparse arrays of PyTorch, JAX and pydata/sparse, as SciPy's. None of them is imported."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels._vectors.kinds import on_host


def _from_torch(array: Any, name: str) -> Any:
    entries = array.detach().to_sparse_coo().coalesce().cpu()
    if entries.dense_dim():
        return entries.to_dense().numpy()
    values = on_host(entries.values().resolve_conj(), name)
    return sp.coo_array((values, tuple(entries.indices().numpy())), tuple(array.shape))


def _from_jax(array: Any, name: str) -> Any:
    entries = array.to_bcoo() if hasattr(array, "to_bcoo") else array
    entries = entries.update_layout(n_batch=0, n_dense=0)
    places = np.asarray(entries.indices)
    kept = (places < array.shape).all(axis=1)  # the others are padding
    return sp.coo_array((on_host(entries.data, name)[kept], tuple(places[kept].T)), array.shape)


def _from_pydata(array: Any, name: str) -> Any:
    if array.fill_value != 0:
        raise ValueError(f"{name} must have a fill_value of 0, not {array.fill_value}")
    return array.asformat("coo").to_scipy_sparse()


def as_scipy(value: Any, name: str) -> Any:
    """None if it is not one of those."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    if "torch" in libraries and "sparse" in str(getattr(value, "layout", "")):
        convert = _from_torch
    elif "jax" in libraries and type(value).__name__ in ("BCOO", "BCSR"):
        convert = _from_jax
    elif "sparse" in libraries and hasattr(value, "fill_value"):
        convert = _from_pydata
    else:
        return None
    if len(value.shape) != 2:
        raise ValueError(f"{name} must have two dimensions, not shape {tuple(value.shape)}")
    return convert(value, name)
