"""Whether MPI can be handed memory on a GPU. One that cannot would crash, so ask it."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from typing import Any


def is_gpu_aware(MPI: Any) -> bool:
    setting = os.environ.get("PYKERNELS_GPU_AWARE_MPI", "")
    if setting not in ("", "0", "1"):
        raise ValueError(f"PYKERNELS_GPU_AWARE_MPI must be 0 or 1, not {setting!r}")
    if setting:
        return setting == "1"
    name, version = MPI.get_vendor()
    if name == "Open MPI" and version < (5,):  # it tells how it was built, not what is switched on
        return False
    with suppress(OSError, AttributeError):  # Open MPI and MPICH both have this extension
        return bool(ctypes.CDLL(MPI.__file__).MPIX_Query_cuda_support())
    return False
