"""M="auto" predicts the cheapest preconditioner, and moves to a stronger one if that is slow."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import laplacian
from support.checks import failed_solve, residual
from support.models import P, T, diagonal, easy_system, random
from support.pdes import floating, jumping

import pykernels as pk

STRONG = "amg", "cholesky"
SIGNS = diagonal((-1.0) ** np.arange(4000))  # so that no row sum shows how slow Jacobi is
SLOW, B = sp.csr_array(SIGNS @ T(4000) @ SIGNS), SIGNS @ np.ones(4000)


def run(M, **options):
    seen = []
    result = pk.cg(SLOW, B, rtol=1e-7, M=M, callback=lambda x: seen.append(x.copy()), **options)
    return result, np.array(seen)


@pytest.fixture(scope="module")
def switch():
    """How many iterates are Jacobi's."""
    _, ours = run("auto")
    _, jacobis = run("jacobi", maxiter=len(ours))
    return int(np.argmax(np.abs(ours - jacobis).max(axis=1) > 1e-6 * ours.max(axis=1)))


def test_easy_system_stays_with_jacobi(backend):
    A, b, _ = easy_system(5)
    result = pk.cg(A, b, M="auto", backend=backend)
    assert result.preconditioner == "jacobi"
    assert_array_equal(result.x, pk.cg(A, b, M="jacobi", backend=backend).x)


def test_slow_system_moves_on(cpu_backend):
    result, seen = run("auto", backend=cpu_backend)
    assert result.preconditioner in STRONG
    assert len(seen) == result.iterations == len(result.history) - 1 < 300
    assert residual(SLOW, result.x, B) <= 1e-7
    true = [residual(SLOW, x, B) for x in seen]
    assert result.history == pytest.approx([1, *true], rel=1e-3, abs=1e-7)
    assert result.condition < 10  # of the last preconditioner alone


def test_slow_system_moves_on_on_every_back_end(backend):
    result = pk.cg(T(1500), np.ones(1500), M="auto", backend=backend)
    assert result.converged
    assert result.preconditioner in STRONG


def test_x_is_kept(switch):
    result, seen = run("auto")
    assert switch > 0
    _, expected = run(result.preconditioner, x0=seen[switch - 1], maxiter=1)
    assert seen[switch] == pytest.approx(expected[0], rel=1e-9)


@pytest.mark.parametrize("beyond", [-1, 0])
def test_maxiter_counts_both_stages(switch, beyond):
    result, seen = run("auto", maxiter=switch + beyond)
    assert (result.reason, result.info, len(seen)) == ("maxiter", *[switch + beyond] * 2)
    assert result.preconditioner == "jacobi"
    assert_array_equal(result.x, seen[-1])


def test_callback_stops_at_the_switch(switch):
    left = iter(range(switch - 1))
    result = pk.cg(SLOW, B, rtol=1e-7, M="auto", callback=lambda _: next(left))
    assert (result.reason, result.iterations) == ("stopped", switch)


def test_maxiter_and_the_callback_count_a_second_stage():
    A, b, left = jumping(30, 3, 5, 1e4), random(27_000), iter(range(10**6))
    total = pk.cg(A, b, M="auto").iterations
    result = pk.cg(A, b, M="auto", maxiter=total - 2, callback=lambda _: next(left))
    assert (result.reason, result.info, next(left)) == ("maxiter", total - 2, total - 2)
    assert result.preconditioner == "amg"


def test_choice_repeats_to_the_bit():
    assert_array_equal(pk.solve(SLOW, B, rtol=1e-7), pk.solve(SLOW, B, rtol=1e-7))


def test_operator_cannot_move_on():
    A = pk.operator(T(1500).dot, 1500, float, diagonal=np.full(1500, 2.0))
    result = pk.cg(A, np.ones(1500), M="auto")
    assert (result.converged, result.preconditioner) == (True, "jacobi")


def test_failure_without_a_preconditioner_suggests_it(collection):
    assert 'M="auto"' in failed_solve("maxiter", collection("nos1"), random(237), rtol=1e-8).message


@pytest.mark.parametrize("M", ["amg", "auto"])
def test_singular_in_single_precision(M):
    A, b = (0.1 * floating(300)).astype("float32"), random(90_000, "float32")
    assert pk.cg(A, b - b.mean(), rtol=1e-4, M=M).converged


def test_a_failure_after_the_switch_is_no_worse_than_zero():
    A, b = floating(300), 1 + random(90_000)
    assert residual(A, failed_solve("inconsistent", A, b, M="auto").x, b) <= 1


def test_multigrid_does_not_fill_in_on_a_random_graph():
    ends = np.random.default_rng(0).integers(20_000, size=(2, 80_000))
    edges = sp.csr_array((np.ones(80_000), tuple(ends)), shape=(20_000, 20_000))
    A = sp.csr_array(laplacian(edges + edges.T) + 1e-3 * sp.eye_array(20_000))
    M, b = pk.AMG(A), random(20_000)
    assert float(repr(M).split("complexity ")[1].split(",")[0]) < 2.5
    assert residual(A, pk.solve(A, b, M=M, maxiter=60), b) <= 1e-8


def test_another_type_starts_at_the_stage_that_the_solver_has_reached():
    A, b = T(3000), random(3000)
    solver = pk.Solver(A)
    stage = solver.solve(b).preconditioner
    solver.update(2 * A)
    result = solver.solve(1j * b, maxiter=20)
    assert result.converged
    assert result.preconditioner == stage != "jacobi"


def stages(result):
    return re.findall(r"(\w+) \(\d+ iterations?\)", repr(result)) or [result.preconditioner]


def test_a_shell_gets_a_factor_and_no_multigrid(collection):
    A = collection("bcsstk14")
    assert stages(pk.cg(A, random(A.shape[0]), rtol=1e-8, M="auto")) == ["jacobi", "cholesky"]


@pytest.mark.parametrize("name", ["ex3", "bcsstk13"])
def test_a_rate_that_keeps_slowing_is_not_believed(collection, name):
    """With b = A x, the end seems near at every checkpoint of a thousand iterations."""
    A = collection(name)
    b = A @ random(A.shape[0])
    assert pk.cg(A, b, rtol=1e-8, M="jacobi").iterations > 500
    result = pk.cg(A, b, rtol=1e-8, M="auto")
    assert residual(A, result.x, b) <= 1e-8
    assert result.iterations < 140


def test_a_plate_gets_a_factor_at_once():
    assert stages(pk.cg(P(100) @ P(100), random(10_000), M="auto")) == ["cholesky"]


def test_a_large_diffusion_gets_multigrid_at_once():
    assert stages(pk.Solver(P(400)).solve(random(160_000))) == ["amg"]


@pytest.mark.parametrize("skew", [1, 3])
def test_an_expander_or_a_social_network_stays_with_jacobi(skew):
    """The one node that is tied down leaves an eigenvalue near zero, and so a plateau."""
    n, i = 30_000, np.arange(1, 30_000).repeat(4)
    j = (i * np.random.default_rng(0).random(i.size) ** skew).astype(int)
    edges = sp.csr_array((np.ones(i.size), (i, j)), shape=(n, n))
    A = sp.csr_array(laplacian(edges + edges.T) + diagonal(np.arange(n) == 0))
    assert stages(pk.Solver(A).solve(random(n))) == ["jacobi"]


@pytest.mark.parametrize("options", [{"b": np.zeros(10_000)}, {"b": np.ones(10_000), "atol": 1e3}])
def test_nothing_is_set_up_for_a_solve_with_nothing_to_do(options):
    assert pk.Solver(P(100)).solve(**options).preconditioner == "jacobi"


def test_many_columns_go_straight_to_a_factor():
    points = np.linspace(0, 1, 600)
    A, columns = np.exp(-abs(points[:, None] - points)) + np.eye(600), random((600, 100))
    result = pk.Solver(A).solve(columns)
    assert stages(result.columns[0]) == ["cholesky"]
    assert result.x == pytest.approx(np.linalg.solve(A, columns))


def test_a_diffusion_in_space_gets_multigrid_and_no_factor():
    assert stages(pk.cg(jumping(36, 3, 5, 1e4), random(36**3), M="auto")) == ["jacobi", "amg"]


def test_a_multigrid_that_does_not_pay_is_left():
    """A diffusion by its entries, but with jumps that a cycle in single precision cannot see."""
    result = pk.Solver(jumping(150, 2, 2, 1e11)).solve(random(150**2))
    assert result.converged
    assert stages(result)[:2] == ["amg", "cholesky"]
    assert result.preconditioner == "cholesky"


@pytest.mark.parametrize(("noise", "last"), [(100, "jacobi"), (1e-6, "cholesky")])
def test_dense(noise, last):
    points = np.linspace(0, 1, 900)
    A = np.exp(-abs(points[:, None] - points)) + noise * np.eye(900)
    assert pk.cg(A, random(900), M="auto").preconditioner == last


def test_an_indefinite_matrix_is_not_factored_twice():
    """A factor that fails leaves one more stage of Jacobi."""
    A, b = sp.csr_array(P(40) - 0.05 * sp.eye_array(1600)), random(1600)
    result = pk.cg(A, b, M="auto")
    assert residual(A, result.x, b) <= 1e-5
    assert stages(result) == ["jacobi", "jacobi", "amg"]


def test_many_solves_pay_for_a_factor():
    A, b = P(60) + 0.3 * sp.eye_array(3600), random(3600)
    solver = pk.Solver(A)
    used = [solver.solve(b).preconditioner for _ in range(40)]
    assert (used[0], used[-1]) == ("jacobi", "cholesky")


def test_a_gpu_stays_with_jacobi_for_longer():
    if pk.backends()["cuda"]:
        pytest.skip("needs the CUDA back end")
    A, b = jumping(24, 3, 5, 1e4), random(24**3)
    options = {"rtol": 1e-8, "M": "auto", "maxiter": 34}
    assert pk.cg(A, b, backend="serial", **options).preconditioner != "jacobi"
    assert pk.cg(A, b, backend="cuda", **options).preconditioner == "jacobi"


def point_source(m):
    return sp.csr_array(P(m) + 2 * sp.eye_array(m * m)), np.eye(1, m * m)[0]


def test_a_factor_that_fails_costs_no_converged_x():
    A, b = point_source(40)
    A, b = sp.block_diag([A, -A], "csr"), np.append(b, 0 * b)
    result = pk.Solver(A).solve(b, maxiter=25)
    assert result.converged
    assert residual(A, result.x, b) <= 1e-8


def test_no_factor_follows_a_callback_that_stops():
    A, b = point_source(40)
    whole = pk.Solver(A).solve(b)
    assert stages(whole) == ["jacobi", "cholesky"]
    left = iter(range(whole._stages[0][1] - 1))
    result = pk.Solver(A).solve(b, callback=lambda _: next(left))
    assert (result.converged, result.preconditioner) == (True, "jacobi")


def test_time_steps_keep_jacobi_though_their_far_field_is_noise():
    A, u = sp.eye_array(20**3) + 0.1 * pk.gallery.poisson((20, 20, 20)), np.eye(1, 20**3)[0]
    solver = pk.Solver(A)
    for _ in range(30):
        u = (result := solver.solve(u, x0=u)).x
    assert result.preconditioner == "jacobi"
