"""FiPy and pymatsolver, with our direct solvers in the place of SciPy's."""

import fipy
import numpy as np
import pymatsolver
import pytest
from fipy.solvers.scipy import linearLUSolver
from support import square
from support.checks import error
from support.models import random

import pykernels as pk

pytestmark = pytest.mark.filterwarnings("ignore:Unused keyword argument")


def advected():
    mesh = fipy.Grid2D(nx=20, ny=20)
    u = fipy.CellVariable(mesh)
    u.constrain(1, mesh.facesLeft)
    equation = fipy.TransientTerm() + fipy.ConvectionTerm((2, 1)) == fipy.DiffusionTerm()
    for _ in range(3):
        equation.solve(u, dt=1, solver=linearLUSolver.LinearLUSolver())
    return u.value


def test_fipy(monkeypatch):
    expected = advected()
    monkeypatch.setattr(linearLUSolver, "splu", pk.splu)
    assert error(advected(), expected) < 1e-12


@pytest.mark.parametrize("make", square.KINDS)
@pytest.mark.parametrize("function", [pk.spsolve, pk.splu, pk.factor])
def test_pymatsolver(make, function):
    A = make(5, complex)
    B = random((A.shape[0], 2), complex)
    inverse = pymatsolver.wrap_direct(function, factorize=function is not pk.spsolve)(A)
    assert error(inverse @ B, np.linalg.solve(A.toarray(), B)) < 1e-12
    assert error(inverse.T @ B[:, 0], np.linalg.solve(A.toarray().T, B[:, 0])) < 1e-12
