"""What only a real GPU can show: large matrices, and CuPy's and PyTorch's own arrays."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import standin
from support.checks import error, residual, tight
from support.models import P, easy_system, random, typed
from support.structures import STRUCTURES

import pykernels as pk

if standin.state() or pk.backends()["cuda"]:
    pytest.skip("needs a real GPU", allow_module_level=True)
cupy = pytest.importorskip("cupy")
sparse = pytest.importorskip("cupyx.scipy.sparse")


@pytest.mark.parametrize("name", STRUCTURES)
def test_large_matrices(name, dtype):
    A = typed(STRUCTURES[name][0](), dtype)
    b, matrix = random(A.shape[0], dtype), pk.Matrix(A, backend="cuda")
    assert error(matrix @ b, A @ b) < 30 * np.finfo(dtype).eps
    on_cpu = pk.cg(A, b, rtol=10 * tight(dtype), M="jacobi")
    first, again = (pk.cg(matrix, b, rtol=10 * tight(dtype), M="jacobi") for _ in range(2))
    assert first.converged
    assert residual(A, first.x, b) <= 10.1 * tight(dtype)
    assert first.iterations == pytest.approx(on_cpu.iterations, rel=0.1, abs=2)
    assert first.x.tobytes() == again.x.tobytes()


@pytest.mark.parametrize("form", ["sparse", "dense", "operator"])
def test_cupy_in_gives_cupy_out(dtype, form):
    A, b, x = easy_system(20, dtype)
    on_gpu = sparse.csr_matrix(A)
    given = {"dense": on_gpu.toarray(), "operator": pk.operator(on_gpu.dot, len(b), dtype)}
    seen = []
    result = pk.cg(
        given.get(form, on_gpu), cupy.asarray(b), rtol=tight(dtype), callback=seen.append
    )
    assert result.backend == "cuda"
    assert {type(result.x), *map(type, seen)} == {cupy.ndarray}
    assert error(result.x.get(), x) < 20 * tight(dtype)


def test_kernels_write_in_place_and_views_share_memory():
    x, y = cupy.arange(1000.0), cupy.ones(1000)
    assert pk.axpy(2, x, y) is y
    assert pk.dot(x[::2], y[::2]) == sum(k * (2 * k + 1) for k in range(0, 1000, 2))
    assert pk.dot(x[::-1], y) == sum((999 - k) * (2 * k + 1) for k in range(1000))
    v = pk.Vector(y)
    assert cupy.asarray(v).data.ptr == cupy.from_dlpack(v).data.ptr != y.data.ptr
    assert pk.solve(P(5), cupy.ones((25, 1))).shape == (25, 1)
    assert error(pk.spmv(P(5), cupy.eye(25)).get(), P(5).toarray()) == 0
    with pytest.raises(ValueError, match="contiguous"):
        pk.axpy(1, x[::2], y[::2])


def test_a_side_stream_is_honoured():
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(2**25)
        for _ in range(200):
            x += 1
        assert pk.dot(x, x) == 200**2 * 2**25
        pk.axpy(1, x.copy(), x)
        assert float(x.min()) == 400


def test_torch_in_gives_torch_out():
    torch = pytest.importorskip("torch")
    A, b, x = easy_system(20)
    result = pk.cg(A, torch.from_numpy(b).cuda(), rtol=1e-10)
    assert error(result.x.cpu().numpy(), x) < 1e-8


def test_threads_share_a_matrix():
    A = pk.Matrix(P(100), backend="cuda")
    rhs = random((16, 10_000))
    with ThreadPoolExecutor(8) as pool:
        for b, x in zip(rhs, pool.map(lambda b: pk.solve(A, b), rhs), strict=True):
            assert residual(P(100), x, b) <= 1e-8


def test_too_much_memory_is_a_memory_error():
    backend = pk.Vector([1.0], backend="cuda")._space.backend
    with pytest.raises(MemoryError, match="GPU"):
        backend.empty(2**40, np.dtype(float))
    assert pk.cg(P(5), np.ones(25), backend="cuda").converged
