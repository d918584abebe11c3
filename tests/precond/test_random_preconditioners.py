"""Each preconditioner on random matrices, against dense linear algebra."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import spsolve
from support import graphs
from support.chance import normal
from support.definite import BUILDERS
from support.drawn import backends, dtypes, examples, generators, on_threads, storages, teams
from support.galerkin import assert_galerkin
from support.textbook import assert_near, factor_on, iterate, pattern_of_levels

import pykernels as pk

factors = st.sampled_from([1, -1, 2.0**-40, -(2.0**40)])
forms = st.sampled_from([sp.csr_array, sp.coo_array, sp.csc_matrix, sp.csr_array.toarray])


@examples(50)
@given(
    backends, generators, dtypes, st.integers(1, 30), st.integers(1, 9), factors, forms, storages
)
def test_jacobi_inverts_the_blocks(backend, rng, dtype, nodes, size, factor, form, storage):
    A, X = graphs.anywhere(rng, nodes * size, dtype) * factor, normal(rng, (nodes * size, 2), dtype)
    blocks = A.toarray() * np.kron(np.eye(nodes), np.ones((size, size)))
    found = pk.spmv(pk.Jacobi(form(A), block_size=size), storage(X), backend=backend)
    assert_near(found, np.linalg.solve(blocks, X), 20)


@examples(5)
@given(generators, dtypes, st.integers(9_000, 20_000), st.integers(1, 4), teams)
def test_jacobi_on_threads(rng, dtype, nodes, size, team):
    A, x = graphs.anywhere(rng, nodes * size, dtype), normal(rng, nodes * size, dtype)
    blocks = A * sp.kron(sp.eye_array(nodes), np.ones((size, size)), format="csr")
    with on_threads(team):
        found = pk.Jacobi(A, block_size=size) @ x
    assert_near((blocks @ found).astype(dtype), x, 20)


@examples(50)
@given(generators, dtypes, st.integers(1, 50), st.integers(0, 3), factors, forms, storages)
def test_ic_is_elimination_on_a_pattern(rng, dtype, n, fill, factor, form, storage):
    A, X = graphs.anywhere(rng, n, dtype), normal(rng, (n, 2), dtype)
    dense = A.toarray().astype(complex)
    L = factor_on(dense, pattern_of_levels(dense, fill))
    found = pk.IC(form(A * factor), fill=fill) @ storage(X)
    assert_near(found, np.linalg.solve(L @ L.conj().T, X) / factor, 50)


@examples(20)
@given(generators, dtypes, st.integers(1, 70), factors, forms)
def test_amg_of_one_level_is_the_inverse(rng, dtype, n, factor, form):
    A, x = graphs.anywhere(rng, n, dtype) * factor, normal(rng, n, dtype)
    assert_near(pk.AMG(form(A)) @ x, spsolve(A.astype(complex), x), 50)


@examples(15)
@given(generators, dtypes, st.integers(70, 160), st.integers(1, 3), st.integers(0, 3), teams)
def test_amg_contracts_the_error(rng, dtype, nodes, size, modes, team):
    """A symmetric V-cycle leaves every eigenvalue of M A in (0, 1], whatever its modes."""
    A = graphs.diffusion(rng, nodes * 3 // size * size, dtype)
    vectors = 1 + normal(rng, (A.shape[0], modes), dtype) / 9 if modes else None
    with on_threads(team):
        M = pk.AMG(A, near_nullspace=vectors, block_size=size)
    Q = np.linalg.qr(np.c_[np.ones(A.shape[0]), normal(rng, (A.shape[0], 5), dtype)])[0]
    for _ in range(3):  # towards the extreme eigenvectors
        Q = np.linalg.qr(Q - M @ (A @ Q))[0]
    AQ = A @ Q
    gram, energy = AQ.conj().T @ (M @ AQ), Q.conj().T @ AQ
    assert_near(gram, gram.conj().T, 1e5)
    eigenvalues = np.linalg.eigvals(np.linalg.solve(energy, gram)).real
    assert 1e-4 < eigenvalues.min() <= eigenvalues.max() < 1 + 1e-4


@pytest.mark.unsanitized
@examples(6)
@given(generators, dtypes, st.integers(300, 1000) | st.integers(20_000, 30_000), teams)
def test_amg_levels_are_galerkin(rng, dtype, n, team):
    with on_threads(team):
        assert_galerkin(graphs.diffusion(rng, n, dtype))


@pytest.mark.unsanitized
@examples(9)
@given(generators, dtypes, st.sampled_from(["amg", "ic", "blocks"]), st.booleans(), teams)
def test_a_solve_applies_what_the_object_does(rng, dtype, name, is_scattered, team):
    """In the iteration's own order, and on multivectors."""
    A = graphs.scattered(rng, dtype) if is_scattered else graphs.diffusion(rng, 4000, dtype)
    n = A.shape[0] // 3 * 3
    A, B = A[:n, :n], normal(rng, (n, 8), dtype)
    with on_threads(team):
        M = BUILDERS[name](A)
        found = pk.Solver(A, M).solve(B, rtol=0, maxiter=2).x
        single = pk.cg(A, B[:, 0], rtol=0, maxiter=2, M=M).x
        expected = iterate(A, B[:, [0, 7]], 2, M)
    assert_near(np.c_[single, found[:, [0, 7]]].astype("F"), expected[:, [0, 0, 1]], 1000)
