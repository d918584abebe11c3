from collections.abc import Callable
from typing import Any, Final, TypeAlias, final

from _typeshed import structseq
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Call: TypeAlias = tuple[Any, ...]  # from Space.call
_Request: TypeAlias = tuple[float, float, int | None, bool, bool, bool]
_Csr: TypeAlias = tuple[int, int, _Array, _Array, _Array]

MAX_THREADS: int
MAX_SUMS: int
PANEL: int

FLOAT32: int
FLOAT64: int
COMPLEX64: int
COMPLEX128: int

COPY: int
ADD: int
SUBTRACT: int
MULTIPLY: int
DIVIDE: int
SCALE: int
SCALE_BY_ABS: int

NOT_AN_INDEX: int
INDEX_OUTSIDE: int
NOT_A_NUMBER: int
NUMBER_TOO_LARGE: int
FIELD_MISSING: int
FIELD_TOO_MANY: int
SKEW_DIAGONAL: int
NO_ROOM: int

DLPACK_CUDA: int
DLPACK_CUDA_MANAGED: int
DLPACK_INT: int
DLPACK_UINT: int
DLPACK_FLOAT: int
DLPACK_COMPLEX: int
DLPACK_BOOL: int

def instruction_sets() -> list[str]: ...
def serial(isa: str, /) -> object: ...
def threads(isa: str, /) -> object: ...
def openmp(isa: str, launcher: object, /) -> object: ...
def refuse_allocation(countdown: int, /) -> None: ...
def live_allocations() -> int: ...
def map(call: _Call, operation: int, left: Any, right: Any, out: Any, /) -> None: ...
def axpy(call: _Call, alpha: complex, x: Any, y: Any, /) -> None: ...
def combine(call: _Call, a: Any, x: Any, sign: float, b: Any, y: Any, out: Any, /) -> bool: ...
def sum_of_products(call: _Call, x: Any, y: Any, /) -> Any: ...
def stride(call: _Call, x: Any, step: int, out: Any, /) -> None: ...
def dot(call: _Call, x: Any, y: Any, conjugate: bool, /) -> Any: ...
def norm(call: _Call, x: Any, /) -> float: ...
def short_dot(x: object, y: object, conjugate: bool, /) -> Any: ...
def short_axpy(alpha: object, x: object, y: object, /) -> bool: ...

@final
class EntriesReport(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = ("entries", "lines", "first_lines", "fault", "field", "line_start")
    @property
    def entries(self) -> int: ...
    @property
    def lines(self) -> int: ...
    @property
    def first_lines(self) -> dict[str, int]: ...
    @property
    def fault(self) -> int: ...
    @property
    def field(self) -> int: ...
    @property
    def line_start(self) -> int: ...

def parse_entries(
    call: _Call,
    text: bytes | memoryview,
    /,
    *,
    indices: int,
    reals: int,
    sizes: tuple[int, int],
    integers: bool,
    skew: bool,
    room: int,
    i: _Array | None,
    j: _Array | None,
    values: _Array,
) -> EntriesReport: ...
def compress(
    call: _Call,
    /,
    *,
    shape: tuple[int, int],
    i: _Array,
    j: _Array,
    values: _Array,
    mirror: tuple[int, int],
) -> _Csr: ...
def sparse(
    call: _Call, csr: _Csr, magnitude: float, reused: bool, earlier: object, /
) -> object: ...
def sparse_as_is(call: _Call, csr: _Csr, /) -> object | None: ...
def dense(call: _Call, rows: int, cols: int, values: _Array, /) -> object: ...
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
def multiply_panels(call: _Call, A: object, count: int, x: Any, y: Any, /) -> None: ...
def multiply(call: _Call, A: object, x: Any, y: Any, /) -> None: ...

@final
class CudaSystem(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = ("devices", "version")
    @property
    def devices(self) -> int: ...
    @property
    def version(self) -> int: ...

@final
class CudaDevice(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = ("handle", "model", "capability", "memory")
    @property
    def handle(self) -> object: ...
    @property
    def model(self) -> str: ...
    @property
    def capability(self) -> int: ...
    @property
    def memory(self) -> int: ...

@final
class CudaBlock(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = ("owner", "address")
    @property
    def owner(self) -> object: ...
    @property
    def address(self) -> int: ...

@final
class DlpackTensor(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = ("address", "code", "bits", "lanes", "shape", "strides")
    @property
    def address(self) -> int: ...
    @property
    def code(self) -> int: ...
    @property
    def bits(self) -> int: ...
    @property
    def lanes(self) -> int: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...] | None: ...

def cuda_start(call: _Call, /) -> CudaSystem: ...
def cuda_open(call: _Call, ordinal: int, /) -> CudaDevice: ...
def cuda_device_of(call: _Call, address: int, /) -> int: ...
def cuda_load(call: _Call, type_id: int, cubin: bytes, /) -> None: ...
def cuda_alloc(call: _Call, size: int, /, *, pinned: bool) -> CudaBlock: ...
def cuda_copy(call: _Call, /, *, to: int, source: int, size: int, to_device: bool) -> None: ...
def cuda_order_streams(call: _Call, /, *, waiter: int, stream: int) -> None: ...
def cuda_wait(call: _Call, /, *, every_stream: bool) -> None: ...
def cuda_trim(call: _Call, /) -> None: ...
def dlpack_read(capsule: object, /) -> DlpackTensor: ...
def dlpack_make(array: Any, device: int, /) -> object: ...

UNDECIDED: int

@final
class CsrReport(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = ("is_sorted", "magnitude")
    @property
    def is_sorted(self) -> bool: ...
    @property
    def magnitude(self) -> float: ...

@final
class Outcome(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = (
        "reason",
        "residual",
        "steps",
        "stages",
        "layout",
        "threads",
        "bytes",
        "shared",
        "setup_seconds",
        "solve_seconds",
        "scaled_residual",
        "is_doubtful",
        "is_at_rounding",
    )
    @property
    def reason(self) -> str: ...
    @property
    def residual(self) -> float: ...
    @property
    def steps(self) -> _Array: ...
    @property
    def stages(self) -> list[tuple[str, int]]: ...
    @property
    def layout(self) -> str: ...
    @property
    def threads(self) -> int: ...
    @property
    def bytes(self) -> int: ...
    @property
    def shared(self) -> int: ...
    @property
    def setup_seconds(self) -> float: ...
    @property
    def solve_seconds(self) -> float: ...
    @property
    def scaled_residual(self) -> float: ...
    @property
    def is_doubtful(self) -> bool: ...
    @property
    def is_at_rounding(self) -> bool: ...

@final
class Built(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = ("operator", "cache", "summary", "entries", "logdet")
    @property
    def operator(self) -> object: ...
    @property
    def cache(self) -> object: ...
    @property
    def summary(self) -> str: ...
    @property
    def entries(self) -> int: ...
    @property
    def logdet(self) -> float: ...

@final
class BatchOutcome(structseq[Any], tuple[Any, ...]):
    __match_args__: Final = ("table", "steps", "threads")
    @property
    def table(self) -> _Array: ...
    @property
    def steps(self) -> _Array: ...
    @property
    def threads(self) -> int: ...

def check_csr(call: _Call, csr: _Csr, major: str, minor: str, /) -> CsrReport: ...
def is_worn(plan: object, /) -> bool: ...
def magnitude(operator: object, /) -> float: ...
def distributed(
    call: _Call,
    owned: object,
    /,
    first: int,
    total: int,
    ghosts: _Array,
    border_rows: _Array,
    inner: _Csr,
    outer: _Csr,
    send_rows: _Array,
    sent: _Array,
    received: _Array,
) -> object: ...
def preconditioner_names() -> list[str]: ...
def preconditioner(
    call: _Call,
    name: str,
    A: object,
    /,
    *,
    block_size: int = 0,
    fill: int = 0,
    near_nullspace: _Array | None = None,
    near_nullity: int = 0,
    single_entries: bool = False,
    expects_updates: bool = False,
    exact: bool = False,
    earlier: object = None,
) -> Built: ...
def plan(
    call: _Call,
    A: object,
    M_name: str,
    M: object,
    nullspace: object,
    /,
    *,
    reused: bool = False,
    M_is_local: bool = False,
    single_entries: bool = False,
    expects_updates: bool = False,
    earlier: object = None,
) -> object: ...
def solve(
    call: _Call,
    plan: object,
    b: list[Any],
    x: list[Any],
    request: _Request,
    /,
    *,
    make: Callable[[], Any] | None = None,
    iterate: Callable[[Any], object] | None = None,
    progress: Callable[[int, int, float], object] | None = None,
) -> list[Outcome]: ...
def solve_batch(
    call: _Call,
    matrices: tuple[Any, ...],
    names: tuple[str, ...],
    starts: _Array,
    b: _Array,
    x: _Array,
    request: _Request,
    jacobi: bool,
    /,
) -> BatchOutcome: ...
def reason_names() -> list[str]: ...
def spectrum(steps: _Array, /) -> tuple[float, float]: ...
def is_reordered(call: _Call, plan: object, /) -> bool: ...
def multigrid_step(
    call: _Call, A: object, modes: _Array | None, count: int, depth: int, /
) -> list[_Csr]: ...
def node_size(matrix: object, /) -> int: ...
def memory_limit() -> int: ...
def unpin_workers() -> None: ...
def remove_if_terminated(path: bytes, is_draft: bool, /) -> None: ...
def compiled(rows: object, n: int, like: object, diagonal: object, /) -> object: ...
def nullspace_of_vectors(
    call: _Call, A: object, vectors: Any, count: int, epsilon: float, projector: object, /
) -> object: ...
def nullspace_of_components(call: _Call, A: object, single_entries: bool, /) -> object: ...
def nullspace_parts(nullspace: object, /) -> int: ...
def remove_nullspace(
    call: _Call, A: object, nullspace: object, rtol: float, b: Any, /
) -> float: ...
def default_rtol(is_single: bool, /) -> float: ...
def require_stopping(rtol: float, atol: float, maxiter: int, /) -> None: ...
def explain(reason: int, residual: float, like: Any, /) -> str: ...
def explain_doubt(scaled_residual: float, /) -> str: ...
def explain_not_finite(value: complex, place: str, /) -> str: ...
