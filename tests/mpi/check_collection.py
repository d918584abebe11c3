"""Real matrices, spread over the ranks."""

import numpy as np
import pytest
from support.checks import failed_solve, residual
from support.collection import POSITIVE_DEFINITE
from support.models import random
from support.spread import WORLD

import pykernels as pk

pytestmark = pytest.mark.large


@pytest.mark.parametrize("name", POSITIVE_DEFINITE.split())
def test_positive_definite(collection, name):
    A = collection(name)
    b = A @ random(A.shape[0], A.dtype)
    x, info = pk.cg(A, b, rtol=1e-8, M="jacobi", comm=WORLD)
    assert info == 0
    assert residual(A, x, b) <= 1e-8


@pytest.mark.parametrize(
    ("name", "reasons"), [("zenios", "indefinite inconsistent"), ("orsirr_1", "not_symmetric")]
)
def test_hopeless(collection, name, reasons):
    A = collection(name)
    failed_solve(reasons, A, np.ones(A.shape[0]), comm=WORLD)
