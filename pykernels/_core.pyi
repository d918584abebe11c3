from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Call: TypeAlias = tuple[object, int, tuple[_Array, Callable[[], object]] | None]
_Csr: TypeAlias = tuple[int, int, _Array, _Array, _Array]

MAX_THREADS: int
MAX_SUMS: int

FLOAT32: int
FLOAT64: int
COMPLEX64: int
COMPLEX128: int

COPY: int
ADD: int
SUBTRACT: int
MULTIPLY: int
DIVIDE: int

CSR_BAD_OFFSET: int
CSR_BAD_COLUMN: int
CSR_NOT_FINITE: int

def instruction_sets() -> list[str]: ...
def serial(isa: str, /) -> object: ...
def threads(isa: str, /) -> object: ...
def openmp(isa: str, launcher: object, /) -> object: ...
def refuse_allocation(countdown: int, /) -> None: ...
def live_allocations() -> int: ...
def map(call: _Call, operation: int, left: Any, right: Any, out: Any, /) -> None: ...
def axpy(call: _Call, alpha: complex, x: Any, y: Any, /) -> None: ...
def stride(call: _Call, x: Any, step: int, out: Any, /) -> None: ...
def dot(call: _Call, x: Any, y: Any, conjugate: bool, /) -> Any: ...
def norm(call: _Call, x: Any, /) -> float: ...
def short_dot(x: object, y: object, conjugate: bool, /) -> Any: ...
def short_axpy(alpha: object, x: object, y: object, /) -> bool: ...
def parse_entries(
    call: _Call,
    text: bytes | memoryview,
    form: tuple[int, int, tuple[int, int], bool, bool],
    room: int,
    i: _Array | None,
    j: _Array | None,
    reals: _Array,
    /,
) -> tuple[int, int, list[int], int, int, int]: ...
def compress(
    call: _Call,
    shape: tuple[int, int],
    i: _Array,
    j: _Array,
    values: _Array,
    mirror: tuple[int, int],
    /,
) -> _Csr: ...
def check_csr(call: _Call, csr: _Csr, /) -> tuple[int, int, int, bool, float]: ...
def sparse(
    call: _Call, csr: _Csr, magnitude: float, reused: bool, earlier: object, /
) -> object: ...
def dense(call: _Call, rows: int, cols: int, values: _Array, /) -> object: ...
def distributed(
    call: _Call,
    owned: object,
    send_rows: _Array,
    outgoing: Any,
    border_rows: _Array,
    inner: _Csr,
    outer: _Csr,
    ghosts: Any,
    hooks: tuple[Callable[[], object], Callable[[], object], Callable[[int], object]],
    /,
) -> object: ...
def jacobi(call: _Call, A: object, /) -> object: ...
def function(
    apply: Callable[[Any], Any],
    make: Callable[[], Any],
    n: int,
    like: _Array,
    diagonal: Any,
    on_columns: Callable[[list[Any]], list[Any]] = ...,
    has_matmat: bool = ...,
    /,
) -> object: ...
def multiply(call: _Call, A: object, x: Any, y: Any, /) -> None: ...
def describe(operator: object, /) -> tuple[str, int, float]: ...
def solver(
    call: _Call, A: object, M: object, nullspace: Any, nullity: int, reused: bool, /
) -> object: ...
def solve(
    call: _Call,
    solver: object,
    b: list[Any],
    x: list[Any],
    has_guess: bool,
    rtol: float,
    atol: float,
    maxiter: int,
    callers_maxiter: bool,
    patience: int,
    make: Callable[[], Any],
    iterate: Callable[[Any], object] | None,
    progress: Callable[[int, int, float], object] | None,
    /,
) -> list[tuple[int, float, _Array, int, str, int, int]]: ...
def cuda_start(call: _Call, /) -> tuple[int, int]: ...
def cuda_open(call: _Call, ordinal: int, /) -> tuple[object, str, int, int]: ...
def cuda_device_of(call: _Call, address: int, /) -> int: ...
def cuda_load(call: _Call, type_id: int, cubin: bytes, /) -> None: ...
def cuda_alloc(call: _Call, size: int, pinned: bool, /) -> tuple[object, int]: ...
def cuda_copy(call: _Call, to: int, source: int, size: int, to_device: bool, /) -> None: ...
def cuda_order_streams(call: _Call, waiter: int, stream: int, /) -> None: ...
def cuda_wait(call: _Call, every_stream: bool, /) -> None: ...
def cuda_trim(call: _Call, /) -> None: ...
def dlpack_read(
    capsule: object, /
) -> tuple[int, int, int, int, tuple[int, ...], tuple[int, ...] | None]: ...
def dlpack_make(array: Any, device: int, /) -> object: ...

_Modes: TypeAlias = tuple[int, int, _Array, _Array, int]

def transpose(call: _Call, A: _Csr, /) -> _Csr: ...
def permute(call: _Call, A: _Csr, order: _Array, position: _Array, /) -> _Csr: ...
def real_form(call: _Call, A: _Csr, /) -> _Csr: ...
def diagonal(call: _Call, A: _Csr, out: _Array, /) -> None: ...
def block_fill(A: _Csr, size: int, /) -> float: ...
def invert_blocks(
    call: _Call, A: _Csr, size: int, noise: float, squared: bool, out: _Array, /
) -> None: ...
def couplings(call: _Call, A: _Csr, size: int, /) -> _Csr: ...
def aggregate(call: _Call, couplings: _Csr, threshold: float, out: _Array, /) -> int: ...
def factor_modes(call: _Call, modes: _Modes, R: _Array, inverse: _Array, /) -> None: ...
def prolongator(
    call: _Call,
    A: _Csr,
    couplings: _Csr,
    modes: _Modes,
    inverse: _Array,
    threshold: float,
    damping: float,
    /,
) -> _Csr: ...
def galerkin(
    call: _Call,
    R: _Csr,
    A: _Csr,
    P: _Csr,
    group: int,
    diagonal: _Array,
    noise: float,
    out: _Csr = ...,
    /,
) -> _Csr: ...
def fixed(call: _Call, A: _Csr, may_halve: bool, layout: str | None, /) -> object: ...
def cycle(
    call: _Call,
    A: object,
    jacobi: object,
    largest: float,
    degree: int,
    R: object,
    coarse: object,
    P: object,
    /,
) -> object: ...
def chain(call: _Call, first: object, second: object, /) -> object: ...
def adapter(
    call: _Call, inner: object, like: _Array, scale: float, position: _Array | None, /
) -> object: ...
def incomplete_cholesky(
    call: _Call, A: _Csr, fill: int, noise: float, /
) -> tuple[object, int, int, float]: ...
def tuned_position(call: _Call, A: object, /) -> _Array | None: ...
def solve_batch(
    call: _Call,
    matrices: tuple[Any, ...],
    names: tuple[str, ...],
    starts: _Array,
    b: _Array,
    x: _Array,
    has_guess: bool,
    rtol: float,
    atol: float,
    maxiter: int,
    jacobi: bool,
    /,
) -> tuple[_Array, _Array, int]: ...
