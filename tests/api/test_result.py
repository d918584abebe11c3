"""The fields of Result, and how a failure is reported."""

import enum
import pickle
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.checks import residual
from support.models import T, diagonal, easy_system, random, typed

import pykernels as pk


def test_is_a_pair():
    result = pk.cg(T(5), np.ones(5))
    x, info = result
    assert isinstance(result, pk.Result)
    assert isinstance(result, tuple)
    assert x is result.x
    assert info == result.info == 0
    assert isinstance(result.reason, str)
    assert isinstance(result.reason, enum.Enum)


@pytest.mark.parametrize("start", [0, 3])
def test_history_and_residual(backend, builtin_M, start):
    A, b, _ = easy_system(5, complex)
    x0 = np.full(25, start)
    seen = [residual(A, x0, b)]
    options = {"M": builtin_M, "backend": backend}
    pk.cg(A, b, x0, callback=lambda x: seen.append(residual(A, x, b)), **options)
    result = pk.cg(A, b, x0, **options)
    assert len(result.history) == result.iterations + 1
    assert_allclose(result.history, seen, rtol=1e-6, atol=1e-6 if result.mixed_precision else 1e-14)
    assert result.residual == pytest.approx(residual(A, result.x, b), rel=1e-6)


def test_long_history_is_whole():
    result = pk.cg(T(5000), np.ones(5000), maxiter=2200)
    assert len(result.history) == 2201
    assert result.history[-1] == pytest.approx(result.residual, rel=1e-4)


@pytest.mark.parametrize("M", [None, "jacobi"])
def test_condition(backend, dtype, M):
    A = typed(T(12) + diagonal(np.linspace(0, 3, 12)), dtype)
    scale = A.diagonal() ** -0.5 if M else np.ones(12)
    expected = np.linalg.cond(scale[:, None] * A.toarray() * scale)
    result = pk.cg(A, random(12, dtype), M=M, backend=backend)
    assert result.condition == pytest.approx(expected, rel=0.02)


def test_says_what_ran(backend):
    A, b, _ = easy_system(4)
    start = time.perf_counter()
    result = pk.cg(A, b, M="jacobi", backend=backend)
    elapsed = time.perf_counter() - start
    assert (result.backend, result.threads, result.ranks) == (backend, 1, 1)
    assert "jacobi" in result.preconditioner.lower()
    assert "jacobi" not in str(pk.cg(A, b, backend=backend).preconditioner).lower()
    assert 0 <= result.setup_seconds < result.setup_seconds + result.solve_seconds <= elapsed
    assert result.discarded == 0


def test_pickles():
    result = pk.cg(T(20), random(20), maxiter=7)
    copy = pickle.loads(pickle.dumps(result))
    assert type(copy) is type(result)
    fields = """x info converged iterations reason message residual discarded history condition
        backend threads ranks preconditioner setup_seconds solve_seconds"""
    for field in fields.split():
        assert_array_equal(getattr(copy, field), getattr(result, field), field)


@pytest.mark.parametrize("show", [str, repr])
def test_prints_a_short_report(show):
    report = show(pk.cg(T(246), np.ones(246)))
    assert "converged" in report.lower()
    assert "123" in report  # b excites half of the eigenvectors
    assert len(report.splitlines()) < 12


def test_plot():
    ax = pytest.importorskip("matplotlib.figure").Figure().add_subplot()
    result = pk.cg(*easy_system(5)[:2])
    result.plot(ax)
    assert_allclose(ax.lines[0].get_ydata(), result.history)
    assert ax.get_yscale() == "log"


def test_callers_maxiter_is_silent(backend, recwarn):
    A, b, _ = easy_system(5)
    result = pk.cg(A, b, maxiter=3, backend=backend)
    assert (result.reason, result.converged) == ("maxiter", False)
    assert result.info == result.iterations == 3
    assert result.residual == pytest.approx(residual(A, result.x, b))
    assert not recwarn


def test_warning_gives_the_message_at_the_callers_line():
    with pytest.warns(pk.ConvergenceWarning) as caught:
        result = pk.cg(diagonal([1, -1]), np.ones(2))
    (warning,) = caught
    assert result.message in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.parametrize(
    ("A", "maxiter", "reason"), [(diagonal([1, -1] * 5), None, "indefinite"), (T(10), 2, "maxiter")]
)
def test_solve_raises_with_the_result(A, maxiter, reason):
    with pytest.raises(pk.ConvergenceError) as caught:
        pk.solve(A, np.ones(10), method="cg", M=None, maxiter=maxiter)
    assert caught.value.result.reason == reason
    assert caught.value.result.message in str(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).result.reason == reason
