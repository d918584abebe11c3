"""cg in the place of SciPy's: the same iteration counts, and SciPy's own tests."""

import copy
import importlib
import inspect

import numpy as np
import pytest
import scipy.sparse.linalg as sla
from support.checks import assert_solved
from support.models import P, T, random, typed

import pykernels as pk


def assert_same_count(A, backend):
    b, steps = random(A.shape[0], A.dtype), []
    x, _ = sla.cg(A, b, rtol=1e-8, callback=lambda _: steps.append(None))
    result = pk.cg(A, b, rtol=1e-8, backend=backend)
    assert_solved(result, x, within=1e-5)
    assert result.iterations == pytest.approx(len(steps), rel=0.02)


@pytest.mark.parametrize(
    "A", [T(100), P(30), typed(P(30), complex), P(120)], ids=lambda A: f"{A.shape[0]}-{A.dtype}"
)
def test_iterations_on_models(cpu_backend, A):
    assert_same_count(A, cpu_backend)


@pytest.mark.parametrize("name", ["gr_30_30", "nos4", "fv3", "bodyy4"])
def test_iterations_on_real_matrices(collection, cpu_backend, name):
    assert_same_count(collection(name), cpu_backend)


def test_pyamg_preconditioner():
    pyamg = pytest.importorskip("pyamg")
    A, x = P(30), random(900)
    M = pyamg.ruge_stuben_solver(A).aspreconditioner()
    result = pk.cg(A, A @ x, rtol=1e-10, M=M)
    assert_solved(result, x, within=1e-7)
    assert result.iterations < 15


@pytest.fixture(scope="module")
def theirs():
    try:
        return importlib.import_module("scipy.sparse.linalg._isolve.tests.test_iterative")
    except ModuleNotFoundError:
        pytest.skip("this SciPy was installed without its tests")


def run(test, *arguments):
    """Since SciPy 1.18 a test also takes an array library and the shapes of a batch."""
    wanted = inspect.signature(test).parameters
    one_system = {"xp": np, "batch_A": (), "batch_b": ()}
    test(*arguments, **{name: one_system[name] for name in one_system if name in wanted})


@pytest.mark.parametrize("name", ["maxiter", "convergence", "precond_dummy", "x0_equals_Mb"])
def test_their_cases(theirs, name):
    cases = [copy.copy(case) for case in theirs.cases if case.solver is sla.cg]
    assert cases
    for case in cases:
        case.solver = pk.cg
        run(getattr(theirs, f"test_{name}"), case)


@pytest.mark.parametrize(
    "call",
    [
        ("atol",),
        ("zero_rhs",),
        ("x0_working",),
        ("x0_solves_problem_exactly",),
        ("positional_error",),
        *[("invalid_atol", atol) for atol in ("legacy", None, -1)],
    ],
    ids=lambda call: "-".join(map(str, call)),
)
def test_their_solver_checks(theirs, call):
    name, *arguments = call
    run(getattr(theirs, f"test_{name}"), pk.cg, *arguments)


@pytest.mark.parametrize("name", ["poisson1d", "poisson2d"])
def test_their_exact_preconditioner(theirs, monkeypatch, name):
    (case,) = (case for case in theirs.IterativeParams().cases if case.name == name)
    monkeypatch.setattr(theirs, "_SOLVERS", [pk.cg])
    vars(case).update(solver=pk.cg, casename=name, convergence=True)  # as SciPy 1.18 reads them
    run(theirs.test_precond_inverse, case)
