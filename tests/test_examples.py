"""The scripts under examples/ run and give right answers."""

import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.io
from models import T, easy_system
from support import TESTS, error, python

import pykernels as pk

EXAMPLES = TESTS.parent / "examples"


@pytest.fixture(scope="module")
def conjugate_gradient():
    return runpy.run_path(str(EXAMPLES / "own_loop.py"))["conjugate_gradient"]


def test_solve_a_model_problem():
    assert "converged" in python(EXAMPLES / "solve.py").stdout.lower()


def test_solve_a_file(tmp_path):
    scipy.io.mmwrite(tmp_path / "A.mtx", T(137))
    report = python(EXAMPLES / "solve.py", tmp_path / "A.mtx").stdout
    assert "converged" in report.lower()
    assert "137" in report


def test_own_loop_as_a_script():
    assert python(EXAMPLES / "own_loop.py").stdout.strip()


def test_own_loop_on_arrays(conjugate_gradient):
    A, b, x = easy_system(5)
    assert error(conjugate_gradient(A, b), x) < 1e-4


def test_own_loop_on_vectors_in_a_thread_pool(conjugate_gradient, backend):
    A, b, x = easy_system(5)
    A = pk.Matrix(A, backend=backend)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda k: conjugate_gradient(A, A.vector(k * b)), range(1, 5)))
    for k, vector in enumerate(found, 1):
        assert error(vector.to_numpy(), k * x) < 1e-4
