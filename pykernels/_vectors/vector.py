"""A vector that stays on its back end, for loops written as if for NumPy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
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
from pykernels._runtime.space import BRIEF, Operation, Space, choose_space
from pykernels._vectors.deferred import Deferred
from pykernels._vectors.device_arrays import foreign_array, is_on_gpu
from pykernels._vectors.on_host import extreme, norm_of_order

_REALS = frozenset((float, int, np.float64, np.float32))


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


class Vector(Deferred):
    """A copy of a 1-D array on a back end. Its arithmetic runs in C, with the GIL released."""

    __slots__ = ()

    def __init__(self, array: Any, backend: str | None = None) -> None:
        if isinstance(array, Vector):
            space = Space(get_backend(backend or array.backend), array._space.partition)
            array = array.to_numpy()
        elif backend in (None, "cuda") and is_on_gpu(array):
            space = Space(foreign_array(array, "array").gpu)
        else:
            space = choose_space(backend, [])
        self._hold(space, copy_in(space, array))

    @property
    def shape(self) -> tuple[int]:
        partition = self._space.partition
        return (partition.size if partition else self._values.size,)

    @property
    def size(self) -> int:
        return self.shape[0]

    @property
    def ndim(self) -> int:
        return 1

    @property
    def dtype(self) -> DType:
        dtype: DType = self._values.dtype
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
        buffer = self._buffer
        array = self._space.backend.download(buffer)
        return array.copy() if array is buffer else array

    def copy(self) -> Vector:
        return self._mapped(Operation.COPY, self._buffer, 0j)

    def _mapped(self, operation: Operation, left: Any, right: Any) -> Vector:
        return self._wrap(self._space, self._space.map(operation, left, right, self._new_buffer()))

    __copy__ = __pos__ = copy

    def __deepcopy__(self, memo: Any) -> Vector:
        return self.copy()

    def dot(self, other: Vector) -> Any:
        return inner(self, other, conjugate=False)

    def sum(self) -> Any:
        if self._space.link is None:
            return self._sum()
        with self._space.ranks.exclusively():
            return self._sum()

    def max(self) -> Any:
        return extreme(self._space, self._buffer, np.max)

    def min(self) -> Any:
        return extreme(self._space, self._buffer, np.min)

    def conj(self) -> Vector:
        return self._mapped(Operation.SCALE, self._buffer, 1 - 1j)

    conjugate = conj

    def __abs__(self) -> Vector:
        if self.dtype.kind == "f":
            return self._mapped(Operation.SCALE_BY_ABS, 1 + 0j, self._buffer)
        sizes = np.abs(self._space.backend.download(self._buffer))
        return self._wrap(self._space, self._space.backend.upload(sizes, sizes.dtype))

    def __getitem__(self, key: Any) -> Vector:
        """`v[:]` is `v`, as a view would be."""
        if key is not ... and not (isinstance(key, slice) and key == slice(None)):
            refuse("the only index of a Vector is [:]")
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        if self[key] is value:
            return
        if not (isinstance(value, Vector) or is_scalar(value)):
            value = self._wrap(self._space, copy_in(self._space, value))
        combine(Operation.COPY, value, self if is_scalar(value) else 0.0, out=self)

    def __matmul__(self, other: Vector) -> Any:
        return inner(self, other, conjugate=False)

    def __rmatmul__(self, other: Any) -> NoReturn:
        refuse(f"cannot multiply {type(other).__name__} and Vector")

    def __add__(self, other: Any) -> Vector:
        return add(self, other)

    def __radd__(self, other: Any) -> Vector:
        return combine(Operation.ADD, other, self)

    def __iadd__(self, other: Any) -> Vector:
        return add(self, other, self)

    def __sub__(self, other: Any) -> Vector:
        return add(self, other, None, -1.0)

    def __rsub__(self, other: Any) -> Vector:
        return combine(Operation.SUBTRACT, other, self)

    def __isub__(self, other: Any) -> Vector:
        return add(self, other, self, -1.0)

    def __mul__(self, other: Any) -> Vector:
        return multiply(self, other)

    def __rmul__(self, other: Any) -> Vector:
        return multiply(other, self)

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
        if not (type(exponent) is int or is_scalar(exponent)) or exponent != 2:
            refuse("the only power of a Vector is ** 2")
        return multiply(self, self)

    @property
    def __cuda_array_interface__(self) -> Any:
        return self._values.__cuda_array_interface__

    def __dlpack_device__(self) -> Any:
        return self._values.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        """This rank's share, with no copy: for `cupy.from_dlpack` and its like."""
        return self._exported().__dlpack__(**options)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        refuse("a Vector does not mix with arrays, nor with SciPy's operators")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        out = options.pop("out", ())
        if method == "__call__" and not options:
            if ufunc in _WITH_OUT:
                return _WITH_OUT[ufunc](*inputs + out)
            if ufunc in _UNARY and isinstance(inputs[0], Vector):
                result = _UNARY[ufunc](*inputs)
                return combine(Operation.COPY, result, 0.0, *out) if out else result
            if ufunc is np.matmul and not out:
                return inner(*inputs)
        refuse(f"this use of np.{ufunc.__name__} does not take a Vector")

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if not options and (known := _FUNCTIONS.get((function, len(args)))):
            return known(*args)
        if function is np.linalg.norm and len(args) == 1 and options.keys() == {"ord"}:
            return _norm(*args, **options)
        module = function.__module__.replace("numpy", "np")
        refuse(f"this use of {module}.{function.__name__} does not take a Vector")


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
    if isinstance(right, Vector) and is_scalar(left):
        space, dtype = right._space, with_scalar(right.dtype, left)
    elif isinstance(left, Vector) and is_scalar(right):
        space, dtype = left._space, with_scalar(left.dtype, right)
    else:
        space, dtype = common_space(left, right), promote(left.dtype, right.dtype)
    like = left if isinstance(left, Vector) else right
    if out is None:
        out = Vector._wrap(space, space.backend.temporary(like._values.size, dtype))
    elif out is not like:
        common_space(like, out)
    if dtype.kind == "c" and out.dtype.kind != "c":
        raise TypeError(f"a {dtype} result does not fit in a Vector of {out.dtype}")
    if is_single(out.dtype) and not is_single(dtype):  # round once, at the end
        rounded = space.convert(combine(operation, left, right)._buffer, out.dtype)
        space.map(Operation.COPY, rounded, 0j, out._writable())
        return out
    a, b = (
        space.convert(side._buffer, out.dtype) if isinstance(side, Vector) else complex(side)
        for side in (left, right)
    )
    space.map(operation, a, b, out._writable())
    return out


def add(left: Any, right: Any, out: Any = None, sign: float = 1.0) -> Vector:
    if (
        type(left) is Vector is type(right)
        and left._space is right._space
        and (out is None or (type(out) is Vector and out._space is left._space))
        and (total := left._plus(sign, right, out)) is not None
    ):
        return total
    return combine(Operation.ADD if sign > 0 else Operation.SUBTRACT, left, right, out)


def multiply(left: Any, right: Any, out: Any = None) -> Vector:
    product: Vector | None = None
    if out is None:
        if type(left) in _REALS:
            product = right._times(float(left))
        elif type(right) in _REALS:
            product = left._times(float(right))
        elif type(left) is Vector is type(right):
            product = left._times_vector(right)
    return combine(Operation.MULTIPLY, left, right, out) if product is None else product


def inner(x: Any, y: Any, conjugate: bool = False, backend: str | None = None) -> Any:
    if type(x) is Vector is type(y) and x._space is y._space and backend is None:
        space, left, right = x._space, x._buffer, y._buffer
        if space.link is None and left.dtype is right.dtype and left.size == right.size:
            call = space.brief_call if left.size < BRIEF else space.call()
            return _core.dot(call, left, right, conjugate)
    space, dtype = common_space(x, y, backend), promote(x.dtype, y.dtype)
    buffers = space.convert(x._buffer, dtype), space.convert(y._buffer, dtype)
    with space.ranks.exclusively():
        return _core.dot(space.call(), *buffers, conjugate)


def euclidean_norm(x: Vector, backend: str | None = None) -> Any:
    with x._space.ranks.exclusively():
        return real_scalar(_core.norm(choose_space(backend, [x._space]).call(), x._buffer), x.dtype)


def _norm(x: Vector, ord: Any = None) -> Any:
    if ord is None or ord == 2:
        return euclidean_norm(x)
    return real_scalar(norm_of_order(x._space, x._buffer, ord), x.dtype)


_WITH_OUT: dict[Any, Callable[..., Vector]] = {
    np.add: add,
    np.subtract: partial(add, sign=-1.0),
    np.multiply: multiply,
    np.divide: partial(combine, Operation.DIVIDE),
}
_UNARY: dict[Any, Callable[..., Vector]] = {
    np.negative: Vector.__neg__,
    np.absolute: Vector.__abs__,
    np.conjugate: Vector.conj,
    np.square: lambda x: multiply(x, x),
}
# By the number of arguments.
_FUNCTIONS: dict[tuple[Any, int], Callable[..., Any]] = {
    (np.dot, 2): inner,
    (np.vdot, 2): partial(inner, conjugate=True),
    (np.sum, 1): Vector.sum,
    (np.max, 1): Vector.max,
    (np.amax, 1): Vector.max,
    (np.min, 1): Vector.min,
    (np.amin, 1): Vector.min,
    (np.linalg.norm, 1): _norm,
    (np.linalg.norm, 2): _norm,
    (np.copy, 1): Vector.copy,
    (np.empty_like, 1): lambda x: Vector._wrap(x._space, x._new_buffer()),
    (np.zeros_like, 1): lambda x: x._mapped(Operation.COPY, 0j, 0j),
    (np.ones_like, 1): lambda x: x._mapped(Operation.COPY, 1 + 0j, 0j),
}
