"""Multigrid with nothing but the matrix, where the constants alone are not enough."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from support.checks import iterations
from support.hard import beam, effects, in_units, ratings, rescaled, stretched, tail, topology
from support.models import P, random
from support.pdes import elasticity, jumping

import pykernels as pk


def complexity(M):
    return float(re.search(r"complexity ([\d.]+)", str(M))[1])


@pytest.mark.parametrize("aspect", [1, 2.8, 5, 100, 10_000])
def test_stretched_elements(aspect):
    assert iterations(stretched(100, aspect)) <= 30


def test_flat_hexahedra_keep_the_constants():
    K = sp.diags([-1.0, 2, -1], [-1, 0, 1], (20, 20))
    M = sp.diags([1.0, 4, 1], [-1, 0, 1], (20, 20))
    terms = (1e6 * K, M, M), (M, K, M), (M, M, K)
    assert iterations(sum(sp.kron(a, sp.kron(b, c)) for a, b, c in terms).tocsr()) <= 35


def test_positive_couplings():
    assert iterations(effects(10_000)) <= 40


@pytest.mark.parametrize("A", [jumping(20, 3, 4, 10), P(90), stretched(60, 2)], ids=range(3))
@pytest.mark.parametrize("change", ["units", "signs", "both", "half"])
def test_other_units_and_signs(A, change):
    n = A.shape[0]
    signs, halves = np.sign(random(n, seed=1)), np.where(np.arange(n) < n // 2, 1e3, 1)
    changed = rescaled(A) if change in ("units", "both") else A
    changed = in_units(changed, {"units": np.ones(n), "half": halves}.get(change, signs))
    assert iterations(changed) <= 2 * iterations(A)


def test_a_solid_in_other_units():
    A = elasticity(10)
    assert iterations(rescaled(A)) <= 2 * iterations(A)


def test_a_beam_adapts_to_its_rotations_unless_it_is_told_not_to():
    A = beam(5)
    assert iterations(A) <= min(50, 0.6 * iterations(A, pk.AMG(A, block_size=3)))


def test_an_update_keeps_the_adapted_modes():
    A = beam(4)
    solver, b = pk.Solver(A, "amg"), random(A.shape[0])
    before = solver.solve(b).iterations
    solver.update(2 * A)
    assert solver.solve(b).iterations <= before + 2


def test_stiff_parts_in_a_void():
    assert iterations(topology(60)) <= 100


@pytest.mark.parametrize("graph", [tail, ratings])
def test_hubs_do_not_fill_in(graph):
    M = pk.AMG(A := graph(20_000))
    assert complexity(M) < 3
    assert iterations(A, M) <= 30


@pytest.mark.parametrize("A", [rescaled(P(20)), beam(2)], ids=["units", "rotations"])
def test_on_every_back_end(backend, A):
    found = pk.cg(A, np.ones(A.shape[0]), rtol=1e-6, M="amg", backend=backend)
    expected = pk.cg(A, np.ones(A.shape[0]), rtol=1e-6, M="amg", backend="serial")
    corrections = 2 if found.mixed_precision else 1
    assert found.converged
    assert found.iterations <= corrections * (1.2 * expected.iterations + 1)


def test_an_unsymmetric_matrix_is_found_before_any_set_up():
    A = sp.csr_array(P(100) - 0.5 * sp.eye_array(10_000, k=7) + 0.5 * sp.eye_array(10_000))
    with pytest.warns(pk.ConvergenceWarning):
        result = pk.cg(A, random(10_000), M="auto")
    assert (result.reason, result.preconditioner) == ("not_symmetric", "jacobi")
