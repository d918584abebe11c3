"""Forks, Python threads and Ctrl-C, each in its own process so that a hang is a failure."""

import pytest
from support.processes import script


def test_solve_in_a_forked_worker(cpu_backend):
    code = f"""
        import multiprocessing

        A, b, x = easy_system(200)
        pk.set_threads(2)

        def solved():
            return np.allclose(pk.solve(A, b, rtol=1e-12, backend={cpu_backend!r}), x)

        print(solved())
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(solved).get(timeout=30))
        print(solved())
    """
    assert script(code) == ["True"] * 3


def test_python_threads_share_a_matrix(cpu_backend):
    code = f"""
        import threading
        from concurrent.futures import ThreadPoolExecutor

        A, b, x = easy_system(150)
        A = pk.Matrix(A, backend={cpu_backend!r})
        together = threading.Barrier(3, timeout=30)

        def solved(k, **options):
            return np.allclose(pk.solve(A, k * b, rtol=1e-12, **options), k * x)

        def solved_in_step(k):
            # No solve passes an iteration until all three have reached it.
            return solved(2**k, callback=lambda _: together.wait())

        with ThreadPoolExecutor(3) as pool:
            print(*pool.map(solved, range(1, 10)), *pool.map(solved_in_step, range(3)))
    """
    assert script(code) == ["True"] * 12


def test_ctrl_c(cpu_backend):
    # The timer thread can only send the signal if the solve has released the GIL.
    code = f"""
        from support.processes import interrupt

        A, b = T(1_000_000), np.ones(1_000_000)

        def set_up_forever():
            while True:
                pk.Jacobi(pk.Matrix(A, backend={cpu_backend!r}))

        print(interrupt(lambda: pk.cg(A, b, backend={cpu_backend!r}), after=0.3))
        print(interrupt(set_up_forever, after=0.02))
        print(pk.cg(*easy_system(200)[:2], backend={cpu_backend!r}).converged)
    """
    in_solve, in_set_up, converged = script(code)
    assert float(in_solve) < 0.5
    assert float(in_set_up) < 0.5
    assert converged == "True"


@pytest.mark.parametrize("limit", [1000, 10**6])
def test_a_product_that_solves_with_itself(limit):
    code = f"""
        import sys
        from scipy.sparse.linalg import LinearOperator

        sys.setrecursionlimit({limit})
        A = LinearOperator((3, 3), lambda x: pk.cg(A, x).x, dtype=float)
        try:
            pk.cg(A, np.ones(3))
        except RecursionError:
            print("refused")
    """
    assert script(code) == ["refused"]


@pytest.mark.unsanitized
def test_a_thread_with_a_small_stack(cpu_backend):
    code = f"""
        import threading

        A, b, x = easy_system(200)
        pk.set_threads(2)

        def solve():
            for M in (None, "ic", "amg", "cholesky", "auto"):
                found = pk.solve(A, np.c_[b, b], M=M, rtol=1e-12, backend={cpu_backend!r})
                print(np.allclose(found.T, x))

        threading.stack_size(128 << 10)
        threading.Thread(target=solve).start()
    """
    assert script(code) == ["True"] * 5


@pytest.mark.parametrize("shared", ["pk.Solver(A, 'amg').solve", "partial(pk.cg, A, M=pk.AMG(A))"])
def test_a_fork_while_another_thread_solves(shared):
    code = f"""
        import os, signal, threading, time
        from functools import partial

        A, b, _ = easy_system(150)
        solve, is_over = {shared}, threading.Event()

        def keep_solving():
            while not is_over.is_set():
                solve(b)

        threading.Thread(target=keep_solving).start()
        for _ in range(8):
            time.sleep(0.01)
            if not (child := os.fork()):
                signal.alarm(20)
                try:
                    os._exit(not solve(b).converged)
                except RuntimeError as error:
                    os._exit("forked" not in str(error))
            print(os.waitpid(child, 0)[1])
        is_over.set()
    """
    assert script(code) == ["0"] * 8


@pytest.mark.parametrize(
    "work", ["pk.Jacobi(T(6000), block_size=6000)", "pk.IC(star(12_000), fill=1)"]
)
def test_ctrl_c_in_a_set_up_of_few_long_rows(work):
    code = f"""
        from support.models import star
        from support.processes import interrupt

        print(interrupt(lambda: {work}, after=0.3))
    """
    assert len(script(code, timeout=20)) == 1
