"""A GPU as a back end, and its buffers."""

from __future__ import annotations

import ctypes
import os
import threading
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pykernels import _core
from pykernels._arrays import Array, DType, plain
from pykernels._errors import BackendError
from pykernels._runtime.base import Backend
from pykernels._runtime.cpu import BEST_CPU
from pykernels._runtime.cuda.nvrtc import find_compiler
from pykernels._runtime.launcher import local_rank

OUR_STREAM = 1  # the legacy default stream, as DLPack and __cuda_array_interface__ number it
_TYPE_IDS = {"f": _core.FLOAT32, "d": _core.FLOAT64, "F": _core.COMPLEX64, "D": _core.COMPLEX128}
_lock = threading.RLock()


class _Call(NamedTuple):
    """As `Space.call` gives, for work that needs neither a team nor other ranks."""

    backend: object
    threads: int = 1
    ranks: None = None


_HOST_CALL = _Call(BEST_CPU.handle)


class _View(NamedTuple):
    """As `py_view_from` reads it."""

    address: int
    size: int
    type_id: int


class DeviceArray:
    """A contiguous 1-D array on a GPU. `owner` keeps the memory alive."""

    __slots__ = ("address", "backend", "dtype", "owner", "shared", "size", "view_for_c")

    def __init__(self, backend: Gpu, owner: object, address: int, size: int, dtype: DType) -> None:
        self.shared = False  # with a library that may use other streams
        self.backend, self.owner, self.address = backend, owner, address
        self.size, self.dtype = size, dtype
        self.view_for_c = _View(address, size, backend.load_kernels(dtype))

    def __getitem__(self, part: slice) -> DeviceArray:
        start, stop, _ = part.indices(self.size)
        address = self.address + start * self.dtype.itemsize
        return type(self)(self.backend, self, address, stop - start, self.dtype)

    def overlaps(self, other: DeviceArray) -> bool:
        first, second = sorted((self, other), key=lambda array: array.address)
        return second.address < first.address + first.size * first.dtype.itemsize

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

    def __reduce__(self) -> tuple[Any, ...]:
        return self.backend.upload, (self.backend.download(self), self.dtype)

    def __del__(self) -> None:
        """Memory may be reused at once, by either library, so let both finish with it."""
        if self.shared:
            with suppress(Exception):  # after a fork or a failure, or at exit
                _core.cuda_wait(self.backend.call, every_stream=True)


class MessageArray(DeviceArray):
    """For mpi4py, which prefers DLPack but refuses our unversioned capsule: offer none."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__dlpack"):
            raise AttributeError(name)
        return super().__getattribute__(name)


class Gpu(Backend):
    on_host = False

    def __init__(self, ordinal: int, driver_version: int) -> None:
        device = _core.cuda_open(_HOST_CALL, ordinal)
        compiler = find_compiler(driver_version, device.capability)
        super().__init__("cuda", device.handle)
        self.ordinal, self.compiler, self.capability = ordinal, compiler, device.capability
        self.call = _Call(device.handle)
        self.description = (
            f"device {ordinal}, {device.model}, sm_{device.capability}, "
            f"{device.memory / 2**30:.0f} GiB, NVRTC {compiler.version[0]}.{compiler.version[1]}"
        )
        self._type_ids: dict[DType, int] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """As the default GPU of whichever process loads it."""
        return gpu, ()

    def load_kernels(self, dtype: DType) -> int:
        """Compile and load this type's kernels, the first time. Returns its pk_type."""
        if dtype not in self._type_ids:
            with _lock:
                type_id = _TYPE_IDS[dtype.char]
                if dtype not in self._type_ids:
                    _core.cuda_load(
                        self.call, type_id, self.compiler.cubin(type_id, self.capability)
                    )
                self._type_ids[dtype] = type_id
        return self._type_ids[dtype]

    def load(self, dtype: DType) -> None:
        self.load_kernels(dtype)
        self.load_kernels(np.finfo(dtype).dtype)

    def empty(self, n: int, dtype: DType) -> DeviceArray:
        block = _core.cuda_alloc(self.call, n * dtype.itemsize, pinned=False)
        return DeviceArray(self, block.owner, block.address, n, dtype)

    def temporary(self, n: int, dtype: DType) -> DeviceArray:
        return self.empty(n, dtype)

    def upload(self, array: Array, dtype: DType) -> DeviceArray:
        array, buffer = plain(array, dtype), self.empty(array.size, dtype)
        _core.cuda_copy(
            self.call,
            to=buffer.address,
            source=array.ctypes.data,
            size=array.nbytes,
            to_device=True,
        )
        return buffer

    def download(self, buffer: DeviceArray) -> Array:
        return self.read(buffer.address, buffer.size * buffer.dtype.itemsize).view(buffer.dtype)

    def read(self, address: int, count: int) -> Array:
        data = np.empty(count, np.uint8)
        _core.cuda_copy(self.call, to=data.ctypes.data, source=address, size=count, to_device=False)
        return data

    def message_buffer(self, n: int, dtype: DType, gpu_aware: bool) -> Any:
        if gpu_aware:
            buffer = self.empty(n, dtype)
            return MessageArray(self, buffer, buffer.address, n, dtype)
        block = _core.cuda_alloc(self.call, n * dtype.itemsize, pinned=True)
        pinned: Any = (ctypes.c_char * (n * dtype.itemsize)).from_address(block.address)
        pinned.owner = block.owner
        return np.frombuffer(pinned, dtype)

    def trim(self) -> None:
        """Give back to the driver the freed memory that is kept for reuse."""
        _core.cuda_trim(self.call)


@cache
def _start(process: int) -> Any:
    return _core.cuda_start(_HOST_CALL)


_gpus: dict[int, Gpu] = {}


def gpu(ordinal: int | None = None) -> Gpu:
    """The numbered device; by default the local rank, modulo the visible devices."""
    with _lock:
        driver = _start(os.getpid())
        if ordinal is None:
            ordinal = local_rank() % driver.devices
        if not 0 <= ordinal < driver.devices:
            raise BackendError(f"there is no GPU {ordinal}: {driver.devices} are visible")
        if ordinal not in _gpus:
            _gpus[ordinal] = Gpu(ordinal, driver.version)
        return _gpus[ordinal]


def gpu_of(address: int) -> Gpu:
    with _lock:
        _start(os.getpid())
    return gpu(_core.cuda_device_of(_HOST_CALL, address) if address else None)
