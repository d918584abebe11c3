"""Running out of memory, peak memory and leaks."""

import gc
import sys
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from support.models import P, diagonal, easy_system, random
from support.processes import memory, script
from support.refusals import no_leak

import pykernels as pk
from pykernels import _core

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")

# Makes glibc hand each large block back when it is freed, so that sizes follow what is in use.
EAGER_FREE = {"MALLOC_MMAP_THRESHOLD_": "65536"}


@linux
@pytest.mark.unsanitized
def test_memory_runs_out(cpu_backend):
    code = f"""
        import resource
        from support.processes import memory

        A, b, x = easy_system(300)
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)

        def solve():
            return pk.solve(A, b, rtol=1e-12, backend={cpu_backend!r})

        solve()  # starts the threads
        for vectors in range(1, 100):  # each limit fails at a later allocation
            resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + vectors * b.nbytes, hard))
            try:
                solve()
                break
            except MemoryError:
                print("MemoryError")
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
        print(np.allclose(solve(), x))
    """
    *failures, solved = script(code, **EAGER_FREE)
    assert 0 < len(failures) < 99
    assert solved == "True"


@linux
@pytest.mark.unsanitized
def test_peak_memory(tmp_path):
    # Uneven values, which no layout can share between rows.
    scale = diagonal(np.exp(random(490_000) / 10))
    A = sp.csr_array(scale @ P(700) @ scale).sorted_indices()
    sp.save_npz(tmp_path / "A.npz", A, compressed=False)
    code = f"""
        import scipy.sparse
        from support.processes import memory

        A = scipy.sparse.load_npz({str(tmp_path / "A.npz")!r})
        b = np.ones(A.shape[0])
        before = memory("VmRSS")
        pk.cg(A, b, maxiter=150)
        print(memory("VmHWM") - before)
    """
    (extra,) = script(code, **EAGER_FREE)
    csr, vector = A.data.nbytes + A.indices.nbytes + A.indptr.nbytes, 8 * A.shape[0]
    assert int(extra) <= 1.25 * csr + 8 * vector


@linux
@pytest.mark.unsanitized
def test_nothing_leaks_however_a_solve_ends():
    code = """
        import contextlib
        from support.processes import interrupt, memory

        A, b = T(200_000), np.ones(200_000)

        def solve_in_every_way():
            pk.cg(pk.Matrix(A), b, M="jacobi", maxiter=3)
            with contextlib.suppress(ZeroDivisionError):
                pk.cg(A, b, callback=lambda _: 1 / 0)
            with contextlib.suppress(ValueError):
                pk.cg(A, b, x0=b * np.nan)
            interrupt(lambda: pk.cg(A, b), after=0.03)
            return memory("VmRSS")

        sizes = [solve_in_every_way() for _ in range(7)]
        print((sizes[-1] - sizes[1]) / b.nbytes)
    """
    (vectors,) = script(code, **EAGER_FREE)
    assert float(vectors) < 3  # one vector lost in each round would make 5


def test_result_keeps_no_argument_alive(backend):
    A, b, _ = easy_system(4)
    arguments = {"A": A, "b": b, "x0": b.copy(), "M": diagonal(b**2), "callback": lambda _: None}
    watched = [weakref.ref(value) for value in (*arguments.values(), A.data, A.indices)]
    result = pk.cg(**arguments, maxiter=2, backend=backend)
    del A, b, arguments
    gc.collect()
    assert [reference() is None for reference in watched] == [True] * 7
    assert np.isfinite(result.x).all()


def test_updates_keep_no_earlier_matrix(backend):
    A = P(3)
    solver = pk.Solver(A, "amg", backend)
    solver.update(A)
    first = weakref.ref(solver._operators.A.own.matrix.data)
    with no_leak():
        for _ in range(3):
            solver.update(A)
    assert first() is None


@linux
@pytest.mark.unsanitized
@pytest.mark.slow
def test_100_000_small_solves_leave_all_flat():
    A, b, _ = easy_system(2)
    dense, matrix, solver, M = A.toarray(), pk.Matrix(A), pk.Solver(A), pk.IC(A)
    function = pk.operator(dense.dot, 4, float)
    watched = [A, A.data, A.indices, b, dense, matrix, solver, M, function, b.dtype, None, True]

    def solve_ten_times():
        pk.cg(A, b, b, M="jacobi")
        pk.cg(dense, b, maxiter=1, callback=len)
        pk.cg(matrix, b, "Mb", M=M)
        pk.cg(function, b)
        solver.solve(b)
        solver.solve(dense[:, :2])
        pk.cg_batch([A, dense, A], [b, b, b])[0]

    def levels_after(rounds):
        for _ in range(rounds):
            solve_ten_times()
        gc.collect()
        counts = [_core.live_allocations(), *map(sys.getrefcount, watched)]
        return np.array(counts), sys.getallocatedblocks(), memory("VmRSS")

    counts, blocks, size = levels_after(500)
    later_counts, later_blocks, later_size = levels_after(10_000)
    assert abs(later_counts - counts).max() < 10  # a leak in any one call would make 10,000
    assert later_blocks - blocks < 1000
    assert later_size - size < 300_000  # malloc's smallest block takes 32 bytes
