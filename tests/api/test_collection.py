"""Real matrices from the SuiteSparse Matrix Collection."""

import numpy as np
import pytest
from support.checks import failed_solve, residual
from support.collection import POSITIVE_DEFINITE
from support.models import random

import pykernels as pk


@pytest.mark.parametrize("name", POSITIVE_DEFINITE.split())
def test_positive_definite(collection, cpu_backend, name):
    A = collection(name)
    b = A @ random(A.shape[0], A.dtype)
    x, info = pk.cg(A, b, rtol=1e-8, M="jacobi", backend=cpu_backend)
    assert info == 0
    assert residual(A, x, b) <= 1e-8


@pytest.mark.parametrize("M", ["ic", "amg", "auto"])
@pytest.mark.parametrize("name", POSITIVE_DEFINITE.split())
def test_positive_definite_with_stronger_preconditioners(collection, name, M):
    A = collection(name)
    b = A @ random(A.shape[0], A.dtype)
    assert residual(A, pk.solve(A, b, M=M), b) <= 1e-8


@pytest.mark.parametrize("M", [None, "jacobi", "ic"])
@pytest.mark.parametrize(
    ("name", "reasons"), [("zenios", "indefinite inconsistent"), ("orsirr_1", "not_symmetric")]
)
def test_hopeless_solve_ends_early(collection, cpu_backend, M, name, reasons):
    A = collection(name)
    n = A.shape[0]
    assert failed_solve(reasons, A, np.ones(n), M=M, backend=cpu_backend).iterations < 5 * n


def test_tolerance_beyond_a_direct_solve(collection, cpu_backend):
    A = collection("ex3")
    b = np.ones(A.shape[0])
    result = failed_solve("stagnated maxiter", A, b, rtol=1e-8, backend=cpu_backend)
    assert result.residual > 1e-8
    assert result.residual == pytest.approx(residual(A, result.x, b), rel=0.5)


def test_default_maxiter_is_ten_n(collection):
    # Sound, but too ill-conditioned to finish without a preconditioner.
    result = failed_solve("maxiter", collection("nos1"), random(237), rtol=1e-8)
    assert result.iterations == 2370
