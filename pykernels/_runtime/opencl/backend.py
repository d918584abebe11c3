"""An OpenCL device as a back end, and the choice of one."""

from __future__ import annotations

import os
from functools import cache, partial
from typing import Any

import numpy as np

from pykernels import _core
from pykernels._arrays import DType, is_single
from pykernels._errors import BackendError
from pykernels._runtime.device import HOST_CALL, TYPE_IDS, Device, DeviceArray, lock
from pykernels._runtime.launcher import local_rank
from pykernels._runtime.opencl import programs
from pykernels._runtime.opencl.self_test import run_self_test


class OpenclArray(DeviceArray):
    """Its address means nothing outside the library, so no other can share it."""

    __slots__ = ()

    def __dlpack_device__(self) -> tuple[int, int]:
        raise BufferError("a Vector on an OpenCL device cannot be shared: use to_numpy")

    def __dlpack__(self, **options: Any) -> object:
        return self.__dlpack_device__()


class Gpu(Device):
    array_type = OpenclArray

    def __init__(self, number: int, device: _core.OpenclDevice, has_double: bool) -> None:
        super().__init__("opencl", _core.opencl_open(HOST_CALL, device.id, uses_double=has_double))
        self.device, self.has_double = device, has_double
        self.description = (
            f"device {number}, {device.model.strip()}, {'a' if device.is_gpu else 'not a'} GPU, "
            f"{device.memory / 2**30:.0f} GiB, {'with' if has_double else 'without'} float64, "
            f"{device.platform} {device.driver}"
        )
        self.load(np.dtype(np.float64 if has_double else np.float32))  # or refuse it now

    def __reduce__(self) -> tuple[Any, ...]:
        """As the default device of whichever process loads it."""
        return gpu, ()

    def keeps_on_host(self, dtype: DType) -> bool:
        return not (self.has_double or is_single(dtype))

    def load_kernels(self, dtype: DType) -> None:
        test = partial(run_self_test, self, dtype)
        programs.load(self.call, self.device, TYPE_IDS[dtype.char], self.has_double, test)


def choose(devices: list[_core.OpenclDevice], wanted: str) -> int:
    """A device's number. The ranks of a node take turns among those that would do."""
    if wanted.isdecimal() and int(wanted) < len(devices):
        return int(wanted)
    names = [f"{device.model} ({device.platform})" for device in devices]
    named = [number for number, name in enumerate(names) if wanted.casefold() in name.casefold()]
    if not named or (wanted.isdecimal() and len(wanted) < 3):  # "7900" is a name
        listed = "; ".join(f"{number}: {name}" for number, name in enumerate(names))
        raise BackendError(
            f"PYKERNELS_OPENCL_DEVICE is {wanted!r}, which is no device's number or part of its "
            f"name. The devices are {listed}"
        )
    fit = [number for number in named if devices[number].is_gpu] or named
    return fit[local_rank() % len(fit)]


def _allows_double() -> bool:
    value = os.environ.get("PYKERNELS_OPENCL_FP64") or "1"
    if value not in ("0", "1"):
        raise BackendError(f"PYKERNELS_OPENCL_FP64 must be 0 or 1, not {value!r}")
    return value == "1"


@cache
def _devices(process: int) -> list[_core.OpenclDevice]:
    return _core.opencl_devices(HOST_CALL)


@cache
def _open(number: int, has_double: bool) -> Gpu:
    return Gpu(number, _devices(os.getpid())[number], has_double)


def gpu() -> Gpu:
    with lock:
        devices = _devices(os.getpid())
        number = choose(devices, os.environ.get("PYKERNELS_OPENCL_DEVICE", "").strip())
        return _open(number, _allows_double() and devices[number].has_double)
