"""Our methods in the place of SciPy's: the same iteration counts, and SciPy's own tests."""

import copy
import importlib
import inspect
import itertools
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import scipy.sparse.linalg as sla
from numpy.testing import assert_allclose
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


@pytest.fixture(params=["cg", "minres", "bicgstab", "gmres"])
def method(request, theirs, monkeypatch):
    """Ours, which also takes the place of SciPy's in their tests' comparisons."""
    monkeypatch.setattr(theirs, request.param, getattr(pk, request.param))
    return getattr(pk, request.param)


@pytest.mark.filterwarnings("ignore::pykernels.ConvergenceWarning")
@pytest.mark.parametrize("name", ["maxiter", "convergence", "precond_dummy", "x0_equals_Mb"])
def test_their_cases(theirs, method, name):
    cases = [copy.copy(c) for c in theirs.cases if c.solver is getattr(sla, method.__name__)]
    assert cases
    for case in cases:
        case.solver = method
        with suppress(pytest.skip.Exception):  # of this case alone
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
def test_their_solver_checks(theirs, method, call, monkeypatch):
    name, *arguments = call
    monkeypatch.setattr(theirs, "minres", sla.minres)  # ours has atol, so none is skipped
    run(getattr(theirs, f"test_{name}"), method, *arguments)


@pytest.mark.parametrize("name", ["poisson1d", "poisson2d"])
def test_their_exact_preconditioner(theirs, method, monkeypatch, name):
    (case,) = (case for case in theirs.IterativeParams().cases if case.name == name)
    monkeypatch.setattr(theirs, "_SOLVERS", [method])
    vars(case).update(solver=method, casename=name, convergence=True, skip=[])  # for SciPy 1.18
    run(theirs.test_precond_inverse, case)


@pytest.mark.filterwarnings("ignore::pykernels.ConvergenceWarning", "ignore::DeprecationWarning")
def test_their_gmres_checks(theirs, monkeypatch):
    monkeypatch.setattr(theirs, "gmres", pk.gmres)
    checks = inspect.getmembers(theirs.TestGMRES(), lambda f: inspect.ismethod(f))
    assert len(checks) > 5
    for name, check in checks:
        with monkeypatch.context() as patch:
            if name == "test_defective_precond_breakdown":  # it asks that 1 - 1 round to exactly 0
                patch.setattr(theirs, "assert_allclose", partial(assert_allclose, atol=1e-15))
            run(check)


@pytest.mark.usefixtures("theirs")
def test_their_minres_checks(monkeypatch):
    module = importlib.import_module("scipy.sparse.linalg._isolve.tests.test_minres")
    monkeypatch.setattr(module, "minres", pk.minres)
    checks = [check for name, check in vars(module).items() if name.startswith("test_")]
    assert len(checks) > 5
    for check in checks:  # since SciPy 1.18 some are parametrised
        marks = [mark for mark in getattr(check, "pytestmark", []) if mark.name == "parametrize"]
        for values in itertools.product(*(mark.args[1] for mark in marks)):
            run(partial(check, **{m.args[0]: v for m, v in zip(marks, values, strict=True)}))
