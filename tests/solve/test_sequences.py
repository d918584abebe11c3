"""Sequences of solves on one Solver."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from scipy.sparse.linalg import spsolve
from support.checks import error, residual
from support.models import P, T, diagonal, moving_loads, random

import pykernels as pk
from pykernels import _core


@pytest.mark.parametrize("M", ["jacobi", "amg"])
def test_a_smooth_sequence_takes_half_the_iterations(M):
    A = P(48)
    solver, cold = pk.Solver(A, M), pk.Solver(A, M)
    made = from_zero = 0
    for b in moving_loads(48, 40):
        result = solver.solve(b)
        assert error(result.x, spsolve(A, b)) < 1e-6
        made += result.iterations
        from_zero += cold.solve(b, np.zeros_like(b)).iterations
    assert made <= 0.5 * from_zero


@pytest.mark.parametrize("scale", [1, -1e-10])
def test_loads_from_a_small_space(backend, dtype, scale):
    A, shapes = (scale * T(80)).astype(dtype), random((80, 2), dtype)
    solver = pk.Solver(A, "jacobi", backend)
    results = [solver.solve(shapes @ weights, rtol=1e-3) for weights in random((6, 2), dtype)]
    assert all(result.converged for result in results)
    assert results[-1].iterations < results[0].iterations / 2


def test_unrelated_loads_start_from_zero_and_free_the_memory():
    solver, cold, live = pk.Solver(P(40), "jacobi"), pk.Solver(P(40), "jacobi"), []
    for b in random((16, 1600)):
        assert_array_equal(solver.solve(b).x, cold.solve(b, 0 * b).x)
        live.append(_core.live_allocations())
    assert live[-1] == live[1] == max(live) - 11


def test_a_guess_is_respected_and_an_update_forgets():
    solver, loads = pk.Solver(P(40), "jacobi"), moving_loads(40, 8)
    first, *_ = map(solver.solve, loads)
    assert_array_equal(solver.solve(loads[0], np.zeros(1600)).x, first.x)
    solver.update(P(40))
    assert solver.solve(loads[0]).iterations == first.iterations


def test_a_smooth_change_that_hides_below_the_tolerance_is_found():
    A, rough = P(100), random((10000, 2))
    wave = np.sin(np.pi * np.arange(1, 101) / 101)
    solver = pk.Solver(A, "jacobi")
    for weights in random((6, 2)):
        solver.solve(A @ (rough @ weights))
    x = rough[:, 0] + 3e-5 * np.outer(wave, wave).ravel()
    assert error(solver.solve(A @ x).x, x) < 1e-5


@pytest.mark.parametrize("countdown", [0, 4, 9])
def test_a_refused_allocation_leaves_it_usable(countdown):
    solver, loads = pk.Solver(P(40), "jacobi"), moving_loads(40, 5)
    for b in loads[:2]:
        solver.solve(b)
    _core.refuse_allocation(countdown)
    try:
        with pytest.raises(MemoryError):
            solver.solve(loads[2])
    finally:
        _core.refuse_allocation(-1)
    for b in loads[2:]:
        assert residual(P(40), solver.solve(b).x, b) <= 1e-8


def test_the_far_field_is_resolved_after_a_projected_start():
    A = P(60) + diagonal(np.full(3600, 0.3))
    source, solver = np.eye(1, 3600)[0], pk.Solver(A)
    for b in [*moving_loads(60, 5), source, 2 * source]:
        x = solver.solve(b).x
    np.testing.assert_allclose(x, pk.solve(A, 2 * source), rtol=1e-3)


def interior_point_steps(side, steps):
    """The normal equations of a least-cost flow, by a primal-dual path-following method."""
    step = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(side - 1, side))
    eye, rng = sp.eye_array(side), np.random.default_rng(0)
    edges = sp.vstack([sp.kron(eye, step), sp.kron(step, eye)])
    G = sp.csr_array(sp.vstack([edges, -edges]).T)[1:]
    cost, demand = rng.uniform(1, 2, G.shape[1]), G @ rng.random(G.shape[1])
    flow, slack = np.ones_like(cost), cost.copy()
    for _ in range(steps):
        weights, centring = flow / slack, 0.1 * (flow @ slack) / flow.size / slack - flow
        A, b = sp.csr_array((G * weights) @ G.T), demand - G @ (flow + centring)
        yield A, b
        dy = spsolve(A, b)
        d_slack = -G.T @ dy
        d_flow = centring - weights * d_slack
        flow = flow + d_flow / max(1, (-d_flow / flow).max() / 0.99)
        slack = slack + d_slack / max(1, (-d_slack / slack).max() / 0.99)


def test_an_interior_point_method_ends_as_a_fresh_solver_does():
    systems = list(interior_point_steps(50, 30))
    solver = pk.Solver(systems[0][0])
    for A, b in systems:
        solver.update(A)
        result = solver.solve(b)
        assert result.converged
        assert result.preconditioner == "cholesky"
        assert result.iterations <= 25  # a stale factor's, before it is renewed
    assert error(result.x, pk.solve(A, b)) < 1e-5


def test_finite_differences_stay_accurate():
    A = pk.gallery.poisson((45, 45))
    solver, b = pk.Solver(A, "jacobi"), np.random.default_rng(0).standard_normal(45**2)
    for step in 1e-6 * np.eye(6, 45**2, 1000):
        difference = solver.solve(b + step).x - solver.solve(b - step).x
        expected = np.linalg.solve(A.toarray(), 2 * step)
        assert np.linalg.norm(difference - expected) <= 1e-4 * np.linalg.norm(expected)


def test_an_old_factor_is_seldom_tried_where_it_keeps_failing():
    rng, b = np.random.default_rng(0), random(1600)
    solver, tries = pk.Solver(P(40), "cholesky"), 0
    for _ in range(20):
        A = sp.csr_array(P(40) + diagonal(10 ** rng.uniform(-4, 4, 1600)))
        solver.update(A)
        result = solver.solve(b)
        assert residual(A, result.x, b) <= 1e-8
        tries += result.iterations > 1
    assert 1 <= tries <= 3
