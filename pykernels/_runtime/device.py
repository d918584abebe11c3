"""A GPU as a back end, and its buffers: what CUDA and OpenCL share."""

from __future__ import annotations

import ctypes
import threading
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pykernels import _core
from pykernels._arrays import Array, DType, plain
from pykernels._runtime.base import Backend
from pykernels._runtime.cpu import BEST_CPU

TYPE_IDS = {"f": _core.FLOAT32, "d": _core.FLOAT64, "F": _core.COMPLEX64, "D": _core.COMPLEX128}
lock = threading.RLock()  # for opening devices and loading kernels


class _Call(NamedTuple):
    """As `Space.call` gives, for work that needs neither a team nor other ranks."""

    backend: object
    threads: int = 1
    ranks: None = None


HOST_CALL = _Call(BEST_CPU.handle)


class _View(NamedTuple):
    """As `py_view_from` reads it."""

    address: int
    size: int
    type_id: int


class DeviceArray:
    """A contiguous 1-D array on a GPU. `owner` keeps the memory alive."""

    __slots__ = ("address", "backend", "dtype", "owner", "size", "view_for_c")

    def __init__(
        self, backend: Device, owner: object, address: int, size: int, dtype: DType
    ) -> None:
        self.backend, self.owner, self.address = backend, owner, address
        self.size, self.dtype = size, dtype
        self.view_for_c = _View(address, size, backend.type_id(dtype))

    def __getitem__(self, part: slice) -> DeviceArray:
        start, stop, _ = part.indices(self.size)
        address = self.address + start * self.dtype.itemsize
        return type(self)(self.backend, self, address, stop - start, self.dtype)

    def overlaps(self, other: DeviceArray) -> bool:
        first, second = sorted((self, other), key=lambda array: array.address)
        return second.address < first.address + first.size * first.dtype.itemsize

    def __reduce__(self) -> tuple[Any, ...]:
        return self.backend.upload, (self.backend.download(self), self.dtype)


class Device(Backend):
    """The buffers of a type that the device lacks are the host's."""

    on_host = False
    array_type: ClassVar[type[DeviceArray]]
    description: str

    def __init__(self, name: str, handle: object) -> None:
        super().__init__(name, handle)
        self.call = _Call(handle)
        self._loaded: set[DType] = set()
        self._loading: set[DType] = set()  # by the thread that has the lock

    def load_kernels(self, dtype: DType) -> None:
        """Compile this type's kernels, and give them to C. It may make arrays to test them."""
        raise NotImplementedError

    def type_id(self, dtype: DType) -> int:
        """The pk_type, whose kernels are loaded the first time."""
        if dtype not in self._loaded:
            with lock:
                if dtype not in self._loaded | self._loading:
                    self._loading.add(dtype)
                    try:
                        self.load_kernels(dtype)
                    finally:
                        self._loading.remove(dtype)
                    self._loaded.add(dtype)
        return TYPE_IDS[dtype.char]

    def load(self, dtype: DType) -> None:
        if not self.keeps_on_host(dtype):
            self.type_id(dtype)
            self.type_id(np.finfo(dtype).dtype)

    def empty(self, n: int, dtype: DType) -> Any:
        if self.keeps_on_host(dtype):
            return super().empty(n, dtype)
        block = _core.gpu_alloc(self.call, n * dtype.itemsize, pinned=False)
        return self.array_type(self, block.owner, block.address, n, dtype)

    def temporary(self, n: int, dtype: DType) -> Any:
        return super().temporary(n, dtype) if self.keeps_on_host(dtype) else self.empty(n, dtype)

    def upload(self, array: Array, dtype: DType) -> Any:
        array = plain(array, dtype)
        if self.keeps_on_host(dtype):
            return array
        buffer = self.empty(array.size, dtype)
        _core.gpu_copy(
            self.call,
            to=buffer.address,
            source=array.ctypes.data,
            size=array.nbytes,
            to_device=True,
        )
        return buffer

    def download(self, buffer: Any) -> Array:
        dtype: DType = buffer.dtype
        if self.keeps_on_host(dtype):
            return super().download(buffer)
        return self.read(buffer.address, buffer.size * dtype.itemsize).view(dtype)

    def read(self, address: int, count: int) -> Array:
        data = np.empty(count, np.uint8)
        _core.gpu_copy(self.call, to=data.ctypes.data, source=address, size=count, to_device=False)
        return data

    def message_buffer(self, n: int, dtype: DType, gpu_aware: bool) -> Any:
        block = _core.gpu_alloc(self.call, n * dtype.itemsize, pinned=True)
        pinned: Any = (ctypes.c_char * (n * dtype.itemsize)).from_address(block.address)
        pinned.owner = block.owner
        return np.frombuffer(pinned, dtype)

    def wait(self) -> None:
        """Until all that is queued has run."""
        _core.gpu_wait(self.call)

    def trim(self) -> None:
        """Give back to the driver the freed memory that is kept for reuse."""
        _core.gpu_trim(self.call)
