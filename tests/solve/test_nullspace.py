"""Singular systems solved with nullspace=, against the pseudo-inverse."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from support.checks import assert_solved, error, failed_solve, tight
from support.models import N, T, balanced, diagonal, insulated, islands, random, typed

import pykernels as pk


def least_norm(A, b):
    return np.linalg.pinv(A.toarray().astype(complex), 1e-10) @ b


@pytest.mark.parametrize("nullspace", ["constant", np.full((50, 1), 3.0)], ids=["name", "array"])
def test_constant(backend, builtin_M, nullspace):
    A, b = N(50), np.arange(50.0)
    result = pk.cg(A, b, rtol=1e-10, M=builtin_M, nullspace=nullspace, backend=backend)
    assert_solved(result, least_norm(A, b), within=1e-7)
    assert result.discarded == pytest.approx(b.mean() * np.sqrt(50) / np.linalg.norm(b))


def test_basis_need_not_be_orthonormal(backend, dtype, builtin_M):
    A = typed(sp.block_diag([N(4), N(5)]), dtype)
    basis = (scipy.linalg.null_space(A.toarray()) @ [[1, 2], [0, 3]]).astype(dtype)
    b, x0 = random((2, 9), dtype)
    result = pk.cg(A, b, x0, rtol=tight(dtype), M=builtin_M, nullspace=basis, backend=backend)
    assert_solved(result, least_norm(A, b))


def test_residual_is_that_of_the_projected_b():
    A, b = N(50), np.arange(50.0)
    result = pk.cg(A, b, maxiter=5, nullspace="constant")
    assert result.residual == pytest.approx(error(A @ result.x, b - b.mean()))


def test_report_shows_a_large_discarded_share():
    b = np.arange(50.0)
    assert "discard" in str(pk.cg(N(50), b, nullspace="constant")).lower()
    assert "discard" not in str(pk.cg(N(50), b - b.mean(), nullspace="constant")).lower()


def test_b_wholly_in_the_null_space():
    result = pk.cg(N(10), np.ones(10), nullspace="constant")
    assert result.converged
    assert abs(result.x).max() < 1e-12
    assert result.discarded == pytest.approx(1)


def test_complex_basis_promotes():
    b = np.arange(10.0)
    x = pk.solve(N(10), b, nullspace=np.full((10, 1), 1j))
    assert x.dtype == np.complex128
    assert error(x, least_norm(N(10), b)) < 1e-6


@pytest.mark.parametrize("nullspace", ["constant", np.ones((50, 1))], ids=["name", "array"])
def test_vectors_outside_the_null_space_are_refused(nullspace):
    with pytest.raises(ValueError, match="near_nullspace"):
        pk.cg(T(50), np.ones(50), nullspace=nullspace)


def rounded(A, digits):
    A = A.copy()
    A.data = np.array([float(f"{value:.{digits - 1}e}") for value in A.data])
    return A


def weighted(m):
    edges = sp.triu(insulated(m), 1, "csr")
    edges.data = np.random.default_rng(0).uniform(0.1, 2, edges.nnz)
    return sp.csr_array(diagonal((edges + edges.T).sum(axis=1)) - edges - edges.T)


@pytest.mark.parametrize("nullspace", ["constant", "components"])
def test_a_matrix_from_a_file_is_as_singular_as_the_tolerance_needs(builtin_M, nullspace):
    A, b = weighted(30), random(900) + np.linspace(0, 9, 900)
    x = pk.solve(rounded(A, 9), b, M=builtin_M, nullspace=nullspace)
    assert error(x, least_norm(A, b).real) < 1e-5


def test_the_tolerance_decides_how_exact_a_null_vector_must_be():
    solver = pk.Solver(rounded(weighted(20), 7), nullspace="constant")
    assert solver.solve(random(400), rtol=1e-5).converged
    with pytest.raises(ValueError, match="near_nullspace"):
        solver.solve(random(400))


def test_components(backend, dtype, builtin_M):
    """One of them is held in place, one is a lone node, and a stored zero joins nothing."""
    A = sp.block_diag([N(5), T(4), [[0]], 3 * insulated(3)], "lil")
    A[0, 18] = A[18, 0] = 7
    A = sp.csr_array(A)
    A.data[A.data == 7] = 0
    b, x0 = random((2, 19), dtype)
    result = pk.cg(
        A.astype(dtype),
        b,
        x0,
        rtol=tight(dtype),
        M=builtin_M,
        nullspace="components",
        backend=backend,
    )
    assert_solved(result, least_norm(A, b))
    assert result.discarded == pytest.approx(error(A @ least_norm(A, b), b), rel=1e-4)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_thousands_of_components(is_sparse):
    A, labels = islands(30_000, 3000)
    x = balanced(random(30_000), labels)
    Z = sp.coo_array((np.ones(30_000), (np.arange(30_000), labels)))
    found = pk.solve(A, A @ x + labels, nullspace=Z if is_sparse else "components", rtol=1e-10)
    assert error(found, x) < 1e-6


def test_an_update_finds_the_components_again():
    A, b = N(20), random(20)
    solver, cut = pk.Solver(A, nullspace="components"), sp.block_diag([N(8), N(12)], "csr")
    solver.update(cut)
    assert_solved(solver.solve(b), least_norm(cut, b), within=1e-6)


def assert_in_doubt(A, row=r"\d+"):
    with pytest.raises(ValueError, match=f"part of A with row {row} floats.*diagonal afresh"):
        pk.solve(A, random(A.shape[0], A.dtype), nullspace="components")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("digits", [4, 6, 9, 12])
def test_a_rounded_triangle_is_in_doubt(digits, sign):
    """It is also an exact Laplacian plus a small multiple of I."""
    A = rounded(sp.csr_array(sign * (np.eye(3) - 1 / 3)), digits)
    assert_in_doubt(sp.block_diag([N(4), T(2), A], "csr"), row=6)
    A.setdiag(A.diagonal() - A.sum(axis=1))
    x = pk.solve(A, [1, 0, 0], nullspace="components")
    assert error(x, sign * np.array([2, -1, -1]) / 3) < 1e-3


def test_a_mesh_rounded_to_few_digits_is_in_doubt():
    assert_in_doubt(rounded(weighted(10), 6))


@pytest.mark.parametrize(
    ("kind", "edge"), [("float64", 1e5), ("float64", 1e8), ("float64", 1e12), ("float32", 1e6)]
)
@pytest.mark.parametrize("A", [N(3), weighted(10)], ids=["path", "mesh"])
def test_a_weak_tie_is_not_taken_for_rounding(A, kind, edge):
    tie = (1 if A.shape[0] == 3 else 4) * (np.arange(A.shape[0]) == 0)
    assert_in_doubt((edge * A + diagonal(tie)).astype(kind), row=0)


def test_a_weak_tie_stands_out_from_smaller_noise():
    assert_in_doubt(rounded(weighted(10) + diagonal(1e-8 * (np.arange(100) == 7)), 12), row=7)


def test_one_firm_tie_settles_a_part():
    A = rounded(weighted(10) + diagonal(np.arange(100) == 7), 6)
    b = random(100)
    assert error(pk.solve(A, b, nullspace="components"), np.linalg.solve(A.toarray(), b)) < 1e-5


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("made", ["stored", "summed", "read"])
def test_rounding_leaves_small_parts_in_no_doubt(dtype, made, sign):
    exact, labels = islands(600, 150)
    A = (rounded(exact, 10) if made == "read" else exact).astype(dtype)
    if made == "summed":
        A = A - sp.diags_array(A.diagonal())
        A = A - sp.diags_array(A.sum(axis=1))
    x = balanced(random(600), labels)
    found = pk.solve(sign * A, (exact @ x + 1).astype(dtype), nullspace="components")
    assert error(found, sign * x) < 1e-3


def test_components_need_the_entries():
    with pytest.raises(ValueError, match="matrix-free"):
        pk.cg(pk.operator(N(5).dot, 5, float), np.ones(5), nullspace="components")


def test_the_message_counts_the_components(builtin_M):
    A = sp.block_diag([insulated(60)] * 2, "csr")
    result = failed_solve("inconsistent", A, random(7200), M=builtin_M, nullspace="constant")
    assert "2 components" in result.message
    assert 'nullspace="components"' in result.message


def test_sparse_vectors_that_overlap_and_depend_on_each_other(backend, dtype):
    """The gradients, which a discrete curl annihilates."""
    step, one = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(5, 6)), sp.eye_array
    gradient = sp.vstack([sp.kron(step, one(6)), sp.kron(one(6), step)])
    curl = sp.hstack([sp.kron(one(5), step), -sp.kron(step, one(5))])
    A, b = sp.csr_array(curl.T @ curl), random(60, dtype)
    result = pk.cg(A.astype(dtype), b, rtol=tight(dtype), nullspace=gradient, backend=backend)
    assert_solved(result, least_norm(A, b))


def test_complex_sparse_vectors():
    A = typed(sp.block_diag([N(4), N(5)]), complex)
    Z, b = sp.csr_array(scipy.linalg.null_space(A.toarray())), np.arange(9.0)
    assert error(pk.solve(A, b, nullspace=Z), least_norm(A, b)) < 1e-6


def test_bad_sparse_vectors_are_refused():
    for Z, cause in [(sp.eye_array(9, 2), "not zero"), (sp.eye_array(8), "shape")]:
        with pytest.raises(ValueError, match=cause):
            pk.solve(N(9), np.ones(9), nullspace=Z)


@pytest.mark.filterwarnings("ignore::pykernels.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_rounding_in_a_balanced_b_is_no_inconsistency(builtin_M, seed):
    A, labels = islands(40_000, 4000, seed)
    A, b = A.astype(np.float32), balanced(random(40_000), labels).astype(np.float32)
    assert pk.cg(A, b, rtol=1e-8, M=builtin_M).reason == "stagnated"
    assert pk.Solver(A, builtin_M).solve(b, rtol=1e-8).reason == "stagnated"
    assert pk.cg(A, b + np.float32(0.1), M=builtin_M).reason == "inconsistent"
