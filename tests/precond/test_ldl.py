"""The LDL factor of real symmetric, Hermitian and complex symmetric matrices, against NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from support.drawn import on_threads
from support.pivoted import (
    Factor,
    assert_factors,
    assert_solver_solves,
    assert_stable,
    dense,
    laplacian,
    mixed_flow,
    noise,
    scattered,
    with_noise,
)
from support.refusals import walk

import pykernels as pk

KINDS = [(np.float32, True), (float, True), (np.complex64, True), (complex, True)]
KINDS += [(np.complex64, False), (complex, False)]
each_kind = pytest.mark.parametrize(("dtype", "is_hermitian"), KINDS)


def mirrored(A, is_hermitian=True):
    return A + (A.conj().T if is_hermitian else A.T)


def badly_scaled(rng, dtype):
    A = with_noise(rng, mixed_flow(10), dtype)
    S = sp.diags_array(10 ** rng.uniform(-8, 8, A.shape[0]))
    return (S @ A @ S).astype(dtype)


def triangles(rng, dtype):
    """Zero diagonals, and cycles of three."""
    return with_noise(rng, sp.kron(sp.eye_array(50), 1 - np.eye(3), format="csr"), dtype)


def hollow(rng, dtype):
    A = noise(rng, (261, 261), dtype)
    np.fill_diagonal(A, 0)
    return A


HALVES = {
    "shifted": lambda _, dtype: (laplacian(18) - 1.37 * sp.eye_array(324)).astype(dtype),
    "saddle point": lambda rng, dtype: with_noise(rng, mixed_flow(12), dtype),
    "badly scaled": badly_scaled,
    "scattered": lambda rng, dtype: scattered(rng, 500, dtype),
    "triangles": triangles,
    "dense": lambda rng, dtype: noise(rng, (270, 270), dtype),
    "hollow": hollow,
    "one": lambda rng, dtype: noise(rng, (1, 1), dtype),
}


@each_kind
@pytest.mark.parametrize("kind", HALVES)
def test_solves_determinant_and_inertia(kind, dtype, is_hermitian):
    A = mirrored(HALVES[kind](np.random.default_rng(0), dtype), is_hermitian)
    F = assert_factors("ldl", A)
    assert "LDL" in F.built.summary
    assert F.built.transposed is None
    if not np.array_equal(dense(A), dense(A).conj().T):
        assert F.built.inertia is None
    elif kind != "badly scaled":
        values = np.linalg.eigvalsh(dense(A))
        assert F.built.inertia == (sum(values > 0), sum(values < 0), 0)


@pytest.mark.parametrize("name", ["ldl", "lu"])
def test_multipliers_wait_for_good_pivots(name):
    """With pairs chosen before the order, some sets of pressures would have a free level."""
    A = mixed_flow(40)
    F = Factor(name, A, exact=False)
    assert "static" in F.built.summary
    assert "refined" not in F.built.summary
    assert F.built.entries < 12 * A.nnz


def test_no_rows():
    F = Factor("ldl", sp.csr_array((0, 0)))
    assert (F.built.logdet, F.built.sign, F.built.inertia) == (0, 1, (0, 0, 0))


@pytest.mark.parametrize("n", [4, 5])
def test_the_sign_of_a_negative_definite_matrix(n):
    A = -laplacian(n, 1)
    assert Factor("ldl", A).built.sign == Factor("cholesky", A).built.sign == (-1) ** n


@pytest.mark.parametrize("dtype", [float, complex])
def test_an_unsymmetric_matrix(dtype):
    A = mixed_flow(5).astype(dtype).tolil()
    A[3, 9] = 0.5
    A, b = A.tocsr(), np.ones(A.shape[0], dtype)
    with pytest.raises(
        np.linalg.LinAlgError, match=r"symmetric: see row (3, column 9|9, column 3)"
    ):
        Factor("ldl", A)
    assert np.allclose(A @ (Factor("ldl", A, exact=False).inverse @ b), b)


def test_gaps_of_rounding_are_refined_away():
    rng = np.random.default_rng(0)
    A = mixed_flow(10)
    A.data *= 1 + 1e-8 * rng.standard_normal(A.nnz)
    assert "LDL" in assert_factors("ldl", A).built.summary


@pytest.mark.parametrize("m", [2, 7, 40])
def test_a_free_pressure_is_singular(m, dtype):
    A = mixed_flow(m, is_closed=True).astype(dtype)
    with pytest.raises(np.linalg.LinAlgError, match=r"singular .*row \d+"):
        Factor("ldl", A)
    F = Factor("ldl", A, exact=False)
    assert "singular" in F.built.summary
    assert "static" in F.built.summary
    assert np.isfinite(F.inverse @ np.ones(A.shape[0], dtype)).all()


def test_too_many_constraints_are_singular():
    C = sp.csr_array(([1.0, 2.0], ([0, 1], [3, 3])), shape=(2, 25))
    A = sp.csr_array(sp.block_array([[laplacian(5), C.T], [C, None]]))
    with pytest.raises(np.linalg.LinAlgError, match=r"singular .*row 2[56]"):
        Factor("ldl", A)
    assert np.isfinite(Factor("ldl", A, exact=False).inverse @ np.ones(27)).all()


def test_a_refresh_is_a_factor_of_the_new_matrix():
    rng, F = np.random.default_rng(0), None
    for size in [1, 1, 1e-40, 1e40]:
        A = size * mirrored(with_noise(rng, mixed_flow(10), float))
        F, b = Factor("ldl", A, earlier=F), noise(rng, A.shape[0], float)
        assert_stable(A, F.inverse @ b, b)


@each_kind
def test_as_a_preconditioner(dtype, is_hermitian):
    A = mixed_flow(8) + 0.01 * with_noise(np.random.default_rng(0), mixed_flow(8), dtype)
    assert_solver_solves("ldl", mirrored(A, is_hermitian).astype(dtype))


def test_on_each_back_end(backend):
    A = mixed_flow(8)
    assert np.allclose(pk.solve(A, A @ np.ones(A.shape[0]), M="ldl", backend=backend), 1)


@pytest.mark.parametrize(("dtype", "is_hermitian"), [KINDS[1], KINDS[3], KINDS[5]])
def test_on_threads(dtype, is_hermitian):
    rng = np.random.default_rng(0)
    A = mirrored(with_noise(rng, laplacian(15, 3), dtype), is_hermitian)
    b = noise(rng, A.shape[0], dtype)
    with on_threads(3):
        assert np.array_equal(assert_factors("ldl", A).inverse @ b, Factor("ldl", A).inverse @ b)


@pytest.mark.parametrize("is_closed", [False, True])
def test_each_allocation_may_fail(is_closed):
    A = mixed_flow(6, is_closed).astype(complex)
    b = A @ np.ones((A.shape[0], 8))
    walk(lambda: pk.Solver(A, "ldl").solve(b, rtol=0, maxiter=2).x)
