"""Other libraries' arrays on a GPU, through DLPack or __cuda_array_interface__, with no copy."""

from __future__ import annotations

import copy
import math
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from pykernels import _core
from pykernels._arrays import Array, DType, scalar_type
from pykernels._runtime.cuda.backend import OUR_STREAM, CudaArray, gpu, gpu_of

_DLPACK_KINDS = {
    _core.DLPACK_INT: "i",
    _core.DLPACK_UINT: "u",
    _core.DLPACK_FLOAT: "f",
    _core.DLPACK_COMPLEX: "c",
    _core.DLPACK_BOOL: "b",
}


class ForeignArray:
    """A view of one. Our stream waits for what its library had queued."""

    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes

    def __init__(self, array: Any, name: str) -> None:
        self.array, self.name = array, name
        if hasattr(array, "__dlpack__"):
            self._from_dlpack()
        else:
            self._from_interface(array.__cuda_array_interface__)
        scalar_type(self.dtype, name)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def _on_its_device(self) -> AbstractContextManager[object]:
        """PyTorch and CuPy export an array only while its device is their current one."""
        torch = sys.modules.get("torch")
        is_tensor = torch is not None and isinstance(self.array, torch.Tensor)
        device = (
            torch.cuda.device(self.gpu.ordinal)
            if torch and is_tensor
            else getattr(self.array, "device", None)
        )
        return device if isinstance(device, AbstractContextManager) else nullcontext()

    @property
    def writeable(self) -> bool:
        """DLPack's unversioned capsule does not say."""
        interface = getattr(self.array, "__cuda_array_interface__", None)
        return not (interface and interface["data"][1])

    def _from_dlpack(self) -> None:
        self.gpu = gpu(int(self.array.__dlpack_device__()[1]))
        with self._on_its_device():
            self.owner = self.array.__dlpack__(stream=OUR_STREAM)
        tensor = _core.dlpack_read(self.owner)
        self.address, self.shape = tensor.address, tensor.shape
        if tensor.code not in _DLPACK_KINDS or tensor.lanes != 1 or tensor.bits % 8:
            raise TypeError(f"{self.name} has a type that NumPy lacks: convert it to float32")
        self.dtype: DType = np.dtype(f"{_DLPACK_KINDS[tensor.code]}{tensor.bits // 8}")
        # Some versions of CuPy divide a negative stride as if it were unsigned.
        self.strides = tensor.strides and tuple(
            (s * self.dtype.itemsize + 2**63) % 2**64 - 2**63 for s in tensor.strides
        )

    def _from_interface(self, interface: dict[str, Any]) -> None:
        if interface.get("mask") is not None:
            raise ValueError(f"{self.name} has masked entries: fill them first")
        self.address = interface["data"][0]
        self.gpu, self.owner = gpu_of(self.address), self.array
        self.shape, self.strides = tuple(interface["shape"]), interface.get("strides")
        self.dtype = np.dtype(interface["typestr"])
        if interface.get("stream") not in (None, OUR_STREAM):
            _core.cuda_order_streams(self.gpu.call, waiter=0, stream=interface["stream"])

    def view(self, dtype: DType) -> CudaArray | None:
        """The same memory as a buffer, if it is one contiguous, aligned column of that type."""
        steps = zip(self.shape, self.strides or (), strict=False)
        gapless = all(size <= 1 or step == dtype.itemsize for size, step in steps)
        if self.dtype != dtype or self.address % dtype.itemsize or not gapless:
            return None
        buffer = CudaArray(self.gpu, self.owner, self.address, self.size, dtype)
        buffer.shared = True
        return buffer

    def to_buffer(self, dtype: DType) -> Any:
        """Of one column. Only a change of type, or an odd address, takes it through the host."""
        if buffer := self.view(dtype):
            return buffer
        step, misfit = divmod(self.strides[0], dtype.itemsize) if self.strides else (1, 0)
        if self.dtype != dtype or misfit or self.address % dtype.itemsize:
            return self.gpu.upload(self.to_numpy().reshape(-1), dtype)
        start = CudaArray(self.gpu, self.owner, self.address, self.size, dtype)
        start.shared, buffer = True, self.gpu.empty(self.size, dtype)
        _core.stride(self.gpu.call, start, step, buffer)
        return buffer

    def column(self, j: int) -> ForeignArray:
        (rows, columns), size = self.shape, self.dtype.itemsize
        down, across = self.strides or (columns * size, size)
        one = copy.copy(self)
        one.address, one.strides = self.address + j * across, (down,)
        one.shape, one.ndim, one.size = (rows,), 1, rows
        return one

    def to_numpy(self) -> Array:
        if self.size == 0 or not self.strides:
            data = self.gpu.read(self.address, self.size * self.dtype.itemsize)
            return data.view(self.dtype).reshape(self.shape)
        spans = [(size - 1) * step for size, step in zip(self.shape, self.strides, strict=True)]
        low = sum(span for span in spans if span < 0)
        data = self.gpu.read(self.address + low, sum(map(abs, spans)) + self.dtype.itemsize)
        return np.ndarray(self.shape, self.dtype, data, -low, self.strides)

    @property
    def library(self) -> Any:
        """The module that made it, if that can take a buffer of ours."""
        if hasattr(self.array, "__array_namespace__"):
            module = self.array.__array_namespace__()
        else:
            module = sys.modules.get(type(self.array).__module__.partition(".")[0])
        return module if hasattr(module, "from_dlpack") else None

    def target(self) -> CudaArray:
        """The same memory, to be written."""
        buffer = self.view(self.dtype) if self.dtype.char in "fdFD" else None
        if buffer is None or not self.writeable:
            raise ValueError(
                f"{self.name} is written in place, so it must be writeable and contiguous"
            )
        return buffer
