"""An NVIDIA GPU as a back end, and the buffers that other libraries can share."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache
from typing import Any

from pykernels import _core
from pykernels._arrays import DType
from pykernels._errors import BackendError
from pykernels._runtime.cuda.nvrtc import find_compiler
from pykernels._runtime.device import HOST_CALL, TYPE_IDS, Device, DeviceArray, lock
from pykernels._runtime.launcher import local_rank

OUR_STREAM = 1  # the legacy default stream, as DLPack and __cuda_array_interface__ number it


class CudaArray(DeviceArray):
    __slots__ = ("shared",)
    backend: Gpu

    def __init__(self, backend: Gpu, owner: object, address: int, size: int, dtype: DType) -> None:
        self.shared = False  # with a library that may use other streams
        super().__init__(backend, owner, address, size, dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self.shared = True
        return {
            "version": 3,
            "shape": (self.size,),
            "typestr": self.dtype.str,
            "data": (self.address if self.size else 0, False),
            "strides": None,
            "stream": OUR_STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return _core.DLPACK_CUDA, self.backend.ordinal

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: Any = None,
    ) -> object:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("only a view on the same GPU can be exported: use copy or to_numpy")
        if stream not in (None, -1, 0, OUR_STREAM):
            _core.cuda_order_streams(self.backend.call, waiter=stream, stream=0)
        self.shared = True
        return _core.dlpack_make(self, self.backend.ordinal)

    def __del__(self) -> None:
        """Memory may be reused at once, by either library, so let both finish with it."""
        if self.shared:
            with suppress(Exception):  # after a fork or a failure, or at exit
                _core.cuda_wait_for_every_stream(self.backend.call)


class MessageArray(CudaArray):
    """For mpi4py, which prefers DLPack but refuses our unversioned capsule: offer none."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__dlpack"):
            raise AttributeError(name)
        return super().__getattribute__(name)


class Gpu(Device):
    array_type = CudaArray

    def __init__(self, ordinal: int, driver_version: int) -> None:
        device = _core.cuda_open(HOST_CALL, ordinal)
        compiler = find_compiler(driver_version, device.capability)
        super().__init__("cuda", device.handle)
        self.ordinal, self.compiler, self.capability = ordinal, compiler, device.capability
        self.description = (
            f"device {ordinal}, {device.model}, sm_{device.capability}, "
            f"{device.memory / 2**30:.0f} GiB, NVRTC {compiler.version[0]}.{compiler.version[1]}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """As the default GPU of whichever process loads it."""
        return gpu, ()

    def load_kernels(self, dtype: DType) -> None:
        type_id = TYPE_IDS[dtype.char]
        _core.cuda_load(self.call, type_id, self.compiler.cubin(type_id, self.capability))

    def message_buffer(self, n: int, dtype: DType, gpu_aware: bool) -> Any:
        if not gpu_aware:
            return super().message_buffer(n, dtype, gpu_aware)
        buffer = self.empty(n, dtype)
        return MessageArray(self, buffer, buffer.address, n, dtype)


@cache
def _start(process: int) -> Any:
    return _core.cuda_start(HOST_CALL)


_gpus: dict[int, Gpu] = {}


def gpu(ordinal: int | None = None) -> Gpu:
    """The numbered device; by default the local rank, modulo the visible devices."""
    with lock:
        driver = _start(os.getpid())
        if ordinal is None:
            ordinal = local_rank() % driver.devices
        if not 0 <= ordinal < driver.devices:
            raise BackendError(f"there is no GPU {ordinal}: {driver.devices} are visible")
        if ordinal not in _gpus:
            _gpus[ordinal] = Gpu(ordinal, driver.version)
        return _gpus[ordinal]


def gpu_of(address: int) -> Gpu:
    with lock:
        _start(os.getpid())
    return gpu(_core.cuda_device_of(HOST_CALL, address) if address else None)
