"""Forks, Python threads and Ctrl-C, each in its own process so that a hang is a failure."""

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
