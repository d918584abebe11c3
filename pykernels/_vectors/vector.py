"""A vector that stays on its back end, for loops written as if for NumPy."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Number
from typing import Any, NoReturn

import numpy as np

from pykernels import _core
from pykernels._arrays import (
    FLOAT32,
    FLOAT64,
    Array,
    DType,
    complex_like,
    is_single,
    numbers,
    promote,
    scalar_type,
)
from pykernels._runtime.backends import get_backend
from pykernels._runtime.space import Operation, Space, choose_space
from pykernels._vectors.device_arrays import foreign_array, is_on_gpu


def refuse(what: str) -> NoReturn:
    raise TypeError(
        f"{what}: make a Vector of an array with A.vector(array) or Vector(array), "
        "or an array of a Vector with to_numpy()"
    )


def is_scalar(value: object) -> bool:
    return isinstance(value, Number | np.bool_) or (
        isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype.kind in "biufc"
    )


def with_scalar(dtype: DType, scalar: Any) -> DType:
    """A scalar makes a vector complex, but never changes its precision."""
    return (
        complex_like(dtype) if not isinstance(scalar, float) and np.iscomplexobj(scalar) else dtype
    )


def real_scalar(value: float, dtype: DType) -> Any:
    with np.errstate(over="ignore"):
        return (FLOAT32 if is_single(dtype) else FLOAT64).type(value)


class Vector:
    """A copy of a 1-D array on a back end. Its arithmetic runs in C, with the GIL released."""

    __slots__ = ("_buffer", "_space")
    _buffer: Any
    _space: Space

    def __init__(self, array: Any, backend: str | None = None) -> None:
        if isinstance(array, Vector):
            self._space = Space(get_backend(backend or array.backend), array._space.partition)
            array = array.to_numpy()
        elif backend in (None, "cuda") and is_on_gpu(array):
            self._space = Space(foreign_array(array, "array").gpu)
        else:
            self._space = choose_space(backend, [])
        self._buffer = copy_in(self._space, array)

    @classmethod
    def _wrap(cls, space: Space, buffer: Any) -> Vector:
        vector = object.__new__(cls)
        vector._space, vector._buffer = space, buffer
        return vector

    @property
    def shape(self) -> tuple[int]:
        partition = self._space.partition
        return (partition.size if partition else self._buffer.size,)

    @property
    def size(self) -> int:
        return self.shape[0]

    @property
    def ndim(self) -> int:
        return 1

    @property
    def dtype(self) -> DType:
        dtype: DType = self._buffer.dtype
        return dtype

    @property
    def backend(self) -> str:
        return self._space.backend.name

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<Vector of {len(self)} {self.dtype} on {self.backend}>"

    def to_numpy(self) -> Array:
        """A copy on the host: of this rank's share, if it is distributed."""
        array = self._space.backend.download(self._buffer)
        return array.copy() if array is self._buffer else array

    def copy(self) -> Vector:
        return self._wrap(self._space, self._space.copy(self._buffer))

    __copy__ = __pos__ = copy

    def __deepcopy__(self, memo: Any) -> Vector:
        return self.copy()

    def dot(self, other: Vector) -> Any:
        return inner(self, other, conjugate=False)

    def sum(self) -> Any:
        with self._space.ranks.exclusively():
            return _core.dot(self._space.call(), self._buffer, None, False)

    def __matmul__(self, other: Vector) -> Any:
        return inner(self, other, conjugate=False)

    def __rmatmul__(self, other: Any) -> NoReturn:
        refuse(f"cannot multiply {type(other).__name__} and Vector")

    def __add__(self, other: Any) -> Vector:
        return combine(Operation.ADD, self, other)

    def __radd__(self, other: Any) -> Vector:
        return combine(Operation.ADD, other, self)

    def __iadd__(self, other: Any) -> Vector:
        return combine(Operation.ADD, self, other, out=self)

    def __sub__(self, other: Any) -> Vector:
        return combine(Operation.SUBTRACT, self, other)

    def __rsub__(self, other: Any) -> Vector:
        return combine(Operation.SUBTRACT, other, self)

    def __isub__(self, other: Any) -> Vector:
        return combine(Operation.SUBTRACT, self, other, out=self)

    def __mul__(self, other: Any) -> Vector:
        return combine(Operation.MULTIPLY, self, other)

    def __rmul__(self, other: Any) -> Vector:
        return combine(Operation.MULTIPLY, other, self)

    def __imul__(self, other: Any) -> Vector:
        return combine(Operation.MULTIPLY, self, other, out=self)

    def __truediv__(self, other: Any) -> Vector:
        return combine(Operation.DIVIDE, self, other)

    def __rtruediv__(self, other: Any) -> Vector:
        return combine(Operation.DIVIDE, other, self)

    def __itruediv__(self, other: Any) -> Vector:
        return combine(Operation.DIVIDE, self, other, out=self)

    def __neg__(self) -> Vector:
        return combine(Operation.SUBTRACT, -0.0, self)

    def __pow__(self, exponent: Any) -> Vector:
        if not is_scalar(exponent) or exponent != 2:
            refuse("the only power of a Vector is ** 2")
        return self * self

    @property
    def __cuda_array_interface__(self) -> Any:
        return self._buffer.__cuda_array_interface__

    def __dlpack_device__(self) -> Any:
        return self._buffer.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        """This rank's share, with no copy: for `cupy.from_dlpack` and its like."""
        return self._buffer.__dlpack__(**options)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        refuse("a Vector does not mix with arrays")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in _NUMPY:
            refuse(f"this use of np.{ufunc.__name__} does not take a Vector")
        return _NUMPY[ufunc](*inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.linalg.norm and len(args) <= 2 and options.keys() <= {"ord"}:
            return _norm(*args, **options)
        if function not in _NUMPY or options or len(args) != (2 if function in _BINARY else 1):
            module = function.__module__.replace("numpy", "np")
            refuse(f"this use of {module}.{function.__name__} does not take a Vector")
        return _NUMPY[function](*args)


def copy_in(space: Space, array: Any) -> Any:
    """A new buffer with the values of a 1-D array."""
    if not isinstance(array, Vector) and is_on_gpu(array):
        foreign = foreign_array(array, "array")
        if foreign.gpu is space.backend and foreign.ndim == 1:
            return space.copy(foreign.to_buffer(scalar_type(foreign.dtype, "array")))
        array = foreign.to_numpy()
    values = numbers(array, "array")
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"a Vector needs a 1-D array, not one of shape {values.shape}")
    buffer = space.backend.upload(values, scalar_type(values.dtype, "array"))
    return space.copy(buffer) if buffer is values else buffer


def common_space(left: Any, right: Any, backend: str | None = None) -> Space:
    if not (isinstance(left, Vector) and isinstance(right, Vector)):
        refuse(f"cannot combine {type(left).__name__} and {type(right).__name__}")
    space = choose_space(backend, (left._space, right._space))
    if left.shape != right.shape:
        raise ValueError(f"the vectors have different lengths, {len(left)} and {len(right)}")
    return space


def combine(operation: Operation, left: Any, right: Any, out: Vector | None = None) -> Vector:
    """left (operation) right, where either may be a scalar."""
    if not isinstance(left, Vector) and is_scalar(left):
        space, dtype = right._space, with_scalar(right.dtype, left)
    elif not isinstance(right, Vector) and is_scalar(right):
        space, dtype = left._space, with_scalar(left.dtype, right)
    else:
        space, dtype = common_space(left, right), promote(left.dtype, right.dtype)
    if out is not None and dtype.kind != out.dtype.kind:
        raise TypeError(f"a {dtype} result does not fit in a Vector of {out.dtype}")
    if out is None:
        size = (left if isinstance(left, Vector) else right)._buffer.size
        out = Vector._wrap(space, space.backend.empty(size, dtype))
    a, b = (
        space.convert(side._buffer, out.dtype) if isinstance(side, Vector) else complex(side)
        for side in (left, right)
    )
    space.map(operation, a, b, out._buffer)
    return out


def inner(x: Any, y: Any, conjugate: bool, backend: str | None = None) -> Any:
    space, dtype = common_space(x, y, backend), promote(x.dtype, y.dtype)
    buffers = space.convert(x._buffer, dtype), space.convert(y._buffer, dtype)
    with space.ranks.exclusively():
        return _core.dot(space.call(), *buffers, conjugate)


def euclidean_norm(x: Vector, backend: str | None = None) -> Any:
    with x._space.ranks.exclusively():
        return real_scalar(_core.norm(choose_space(backend, [x._space]).call(), x._buffer), x.dtype)


def _norm(x: Vector, ord: Any = None) -> Any:
    """Any but the Euclidean is taken on the host, as a norm of the ranks' norms."""
    if ord is None or ord == 2:
        return euclidean_norm(x)
    ranks, share = x._space.ranks, x._space.backend.download(x._buffer)
    with ranks.together():
        mine = np.array([np.linalg.norm(share, ord)] if share.size else [], float)
        norms = np.concatenate(ranks.gather_arrays(mine))
    return real_scalar(float(np.linalg.norm(norms, ord or 1)) if norms.size else 0.0, x.dtype)


def _zeros_like(x: Vector) -> Vector:
    buffer = x._space.backend.empty(x._buffer.size, x.dtype)
    return Vector._wrap(x._space, x._space.map(Operation.COPY, 0j, 0j, buffer))


_BINARY = (np.dot, np.vdot)
_NUMPY: dict[Any, Callable[..., Any]] = {
    np.add: lambda a, b: combine(Operation.ADD, a, b),
    np.subtract: lambda a, b: combine(Operation.SUBTRACT, a, b),
    np.multiply: lambda a, b: combine(Operation.MULTIPLY, a, b),
    np.divide: lambda a, b: combine(Operation.DIVIDE, a, b),
    np.negative: Vector.__neg__,
    np.matmul: lambda a, b: inner(a, b, conjugate=False),
    np.dot: lambda a, b: inner(a, b, conjugate=False),
    np.vdot: lambda a, b: inner(a, b, conjugate=True),
    np.sum: Vector.sum,
    np.zeros_like: _zeros_like,
}
