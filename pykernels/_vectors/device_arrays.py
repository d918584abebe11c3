"""Telling other libraries' GPU arrays from all else, without loading CUDA."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from pykernels import _core

_DLPACK_GPUS = _core.DLPACK_CUDA, _core.DLPACK_CUDA_MANAGED


def is_on_gpu(value: Any) -> bool:
    if isinstance(value, (np.ndarray, list, tuple)):
        return False
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_GPUS
    return hasattr(value, "__cuda_array_interface__")


def foreign_array(value: Any, name: str) -> Any:
    """A `_runtime.cuda.foreign.ForeignArray`."""
    return import_module("pykernels._runtime.cuda.foreign").ForeignArray(value, name)
