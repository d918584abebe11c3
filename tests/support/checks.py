"""Checks of a solve's answer."""

import numpy as np
import pytest

import pykernels as pk
from pykernels._runtime.backends import get_backend
from support.models import random


def tight(dtype):
    """A tolerance that the type reaches on a well-conditioned system."""
    return 1e-5 if np.finfo(dtype).bits == 32 else 1e-10


def is_mixed(backend, dtype=float):
    """Whether the back end lacks this type, and so takes a solve's steps in single precision."""
    return get_backend(backend).keeps_on_host(np.dtype(dtype)) and not get_backend(backend).on_host


def steps_type(result):
    """The real type to whose rounding the iterates follow a textbook's."""
    return np.float32 if result.mixed_precision else result.x.real.dtype


def error(x, expected):
    """The relative distance of x from the expected array, in double precision."""
    assert np.shape(x) == np.shape(expected)
    expected = np.asarray(expected, complex)
    return np.linalg.norm(x - expected) / np.linalg.norm(expected)


def residual(A, x, b):
    return error(A @ np.asarray(x, complex), b)


def assert_solved(result, expected, within=None):
    assert (result.converged, result.info, result.reason) == (True, 0, "converged"), result.message
    assert error(result.x, expected) <= (within or 20 * tight(result.x.dtype))


def failed_solve(reasons, A, b, **options):
    """Solve, expecting a warning, a finite x and one of the space-separated reasons."""
    with pytest.warns(pk.ConvergenceWarning):
        result = pk.cg(A, b, **options)
    assert result.reason in reasons.split(), result.message
    assert not result.converged
    assert np.isfinite(result.x).all()
    if result.reason in ("maxiter", "stagnated"):
        assert result.info == max(result.iterations, 1)
    else:
        assert result.info < 0
    return result


def iterations(A, M="amg"):
    b = A @ random(A.shape[0], A.dtype)
    result = pk.cg(A, b, rtol=1e-8, M=M)
    assert residual(A, result.x, b) <= 1e-8
    return result.iterations
