"""A driver that runs out of memory or fails, and a process that forks."""

import gc
from itertools import count

import numpy as np
import pytest
from support import standin
from support.checks import error
from support.models import easy_system
from support.processes import script

import pykernels as pk

DRIVER = standin.require()
GPU = pk.Vector([1.0], "cuda")._space.backend
A, B, X = easy_system(2)
FORMS = {"sparse": A, "dense": A.toarray(), "operator": pk.operator(A.dot, 4, float)}


@pytest.fixture(autouse=True)
def restore_the_limit():
    limit = DRIVER.memory_limit
    yield
    DRIVER.memory_limit = limit


def solve(form):
    return pk.solve(FORMS[form], B, np.ones(4), backend="cuda")


def held():
    GPU.trim()
    return DRIVER.live_bytes, DRIVER.pinned_blocks


@pytest.mark.parametrize("form", FORMS)
def test_running_out_at_each_allocation_leaks_nothing(form):
    solve(form)
    gc.collect()
    before = held()
    for room in count(0, 16):
        DRIVER.memory_limit = before[0] + room
        try:
            x = solve(form)
            break
        except MemoryError as raised:
            assert "on the GPU" in str(raised)
        assert held() == before
    assert room >= 4 * B.nbytes
    assert error(x, X) < 1e-7
    assert held() == before


def test_freed_memory_is_reused_and_given_up_when_short():
    gc.collect()
    DRIVER.memory_limit = held()[0] + 10_000
    GPU.empty(1000, B.dtype)
    allocations = DRIVER.allocations
    GPU.empty(1000, B.dtype)
    assert DRIVER.allocations == allocations
    GPU.empty(1001, B.dtype)
    assert DRIVER.allocations == allocations + 1


@pytest.mark.unsanitized
def test_each_call_of_a_solve_failing():
    """In a process of its own: a block that fails to be freed is lost, and slows the stand-in."""
    outcomes = script("""
        import itertools
        from support import standin
        driver, A = standin.state(), T(2)
        pk.norm([1.0], backend="cuda")
        for given in (A, A.toarray(), pk.operator(A.dot, 2, float)):
            for calls in itertools.count():
                driver.calls_to_failure = calls
                try:
                    x = pk.solve(given, np.array([0.0, 3.0]), backend="cuda")
                    print("right" if np.allclose(x, [1, 2]) else "wrong")
                except pk.BackendError as error:
                    print("error" if "error 999" in str(error) else "unexplained")
                if driver.calls_to_failure >= 0:
                    break
    """)
    assert set(outcomes) == {"error", "right"}  # a failure to free has nobody to tell
    assert outcomes.count("error") > max(100, outcomes.count("right"))


@pytest.mark.unsanitized
def test_each_call_of_the_start_failing():
    outcomes = script("""
        import itertools, os
        from support import standin
        from pykernels._runtime.cuda import backend, nvrtc

        state = standin.state()
        nvrtc.find_compiler(13000, 80).cubin(1, 80)

        def child(calls):
            state.calls_to_failure = calls
            try:
                right = pk.norm([3.0, 4.0], backend="cuda") == 5
                outcome = "wrong" if not right else "end" if state.calls_to_failure >= 0 else "ok"
            except pk.BackendError:
                outcome = "error" if pk.norm([3.0, 4.0], backend="cuda") == 5 else "wrong"
            print(outcome, flush=True)
            os._exit(outcome == "end")

        for calls in itertools.count():
            if os.waitpid(os.fork() or child(calls), 0)[1]:
                break
    """)
    assert outcomes[:30] == ["error"] * 30
    assert outcomes[-1] == "end"
    assert "wrong" not in outcomes


@pytest.mark.unsanitized
def test_use_after_fork_is_an_error_and_spares_the_parent():
    words = script("""
        import os
        v = pk.Vector([3.0, 4.0], "cuda")
        if os.fork() == 0:
            for use in (v.to_numpy, v.sum, lambda: pk.solve(T(3), np.ones(3), backend="cuda")):
                try:
                    use()
                except pk.BackendError as error:
                    print("spawn" in str(error), flush=True)
            del v, use
            os._exit(0)
        print(os.wait()[1], pk.norm(v))
    """)
    assert words == ["True", "True", "True", "0", "5.0"]
