"""What all the built-in preconditioners have in common."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from numpy.testing import assert_array_equal
from support.checks import assert_solved, error, failed_solve, residual, tight
from support.definite import BUILDERS, assert_hermitian_and_positive
from support.models import P, T, diagonal, random, typed
from support.pdes import floating, jumping, poisson, with_fixed

import pykernels as pk


@pytest.fixture(
    params=[
        pytest.param(name, marks=pytest.mark.cpu_only) if "ic" in name else name
        for name in BUILDERS
    ]
)
def build(request):
    return BUILDERS[request.param]


@pytest.mark.parametrize("sign", [1, -1])
def test_hermitian_with_the_sign_of_A(build, dtype, sign):
    A = typed(sign * jumping(15, 2, 4, 30), dtype)
    M = build(A)
    assert (M.shape, M.dtype) == (A.shape, dtype)
    assert_hermitian_and_positive(sign * (M @ np.eye(225, dtype=dtype)), tight(dtype))


def test_back_ends_agree(backend, build, dtype):
    A, X = typed(jumping(15, 2, 4, 30), dtype), random((225, 2), dtype)
    found = build(pk.Matrix(A, backend)) @ X
    assert_hermitian_and_positive(X.conj().T @ found, tight(dtype))
    assert error(found, build(pk.Matrix(A, "serial")) @ X) < 10 * tight(dtype)


@pytest.fixture(scope="module")
def large():
    """Three threads each get a part of its factor, and its cycle runs in float32."""
    return jumping(222, 2, 50, 30)


@pytest.mark.parametrize("name", ["jacobi", "blocks", "ic", "amg"])
def test_hermitian_and_positive_on_threads(large, name, dtype, threads):
    X = random((large.shape[0], 3), dtype)
    gram = X.conj().T.astype(complex) @ (BUILDERS[name](typed(large, dtype)) @ X)
    assert_hermitian_and_positive(gram, 1e-5 if name == "amg" else tight(dtype))


@pytest.mark.parametrize("M", ["ic", "amg"])
def test_scattered_numbering(cpu_backend, M):
    """The iteration renumbers such a matrix, and the preconditioner must follow."""
    order = np.random.default_rng(0).permutation(34**3)
    A, b = poisson(34, 3)[order][:, order], random(34**3)
    result = pk.cg(pk.Matrix(A, cpu_backend), b, rtol=1e-8, M=M)
    assert residual(A, result.x, b) <= 1e-8
    assert result.iterations <= {"ic": 100, "amg": 20}[M]  # Jacobi takes about 130


def test_built_for_one_type_and_used_in_another(build):
    A, x = P(18), random(324, complex)
    M = build(A.astype(np.float32))
    assert_solved(pk.cg(A, A @ x, rtol=1e-10, M=M), x, within=1e-7)


def test_survives_pickling(build):
    M, b = build(P(18)), random(324)
    assert_array_equal(pickle.loads(pickle.dumps(M)) @ b, M @ b)


@pytest.mark.parametrize("solver", [sla.cg, sla.minres, sla.gmres, sla.bicg, sla.bicgstab])
def test_scipy_takes_it(build, solver):
    A, x = jumping(15, 2, 4, 1e3), random(225)
    counts = []
    for M in (None, build(A)):
        steps = []
        legacy = {"callback_type": "pr_norm", "restart": 225} if solver is sla.gmres else {}
        found, info = solver(A, A @ x, rtol=1e-11, M=M, callback=steps.append, **legacy)
        counts.append(len(steps))
    assert info == 0
    assert residual(A, found, A @ x) < 1e-7
    assert counts[1] < counts[0]


@pytest.mark.parametrize("name", ["blocks", "ic", "amg"])
def test_python_threads_share_one(cpu_backend, name):
    A = pk.Matrix(P(60), cpu_backend)
    M = BUILDERS[name](A)

    def work(seed):
        b = random(3600, seed=seed)
        return np.r_[pk.cg(A, b, M=M).x, M @ b]

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(work, range(12))), [work(seed) for seed in range(12)])


def awkward_matrices():
    grid = P(24)
    return {
        "identity rows": with_fixed(1e4 * grid, np.arange(576) % 7 == 0),
        "penalty rows": grid + diagonal(1e12 * (np.arange(576) < 24)),
        "singular": floating(24),
        "islands": sp.block_diag([floating(15), P(18), *[floating(3)] * 30]),
        "empty rows": sp.block_diag([grid, sp.csr_array((6, 6))]),
        "diagonal": diagonal(np.logspace(-3, 3, 600)),
        "negative": -grid,
        "a full row": sp.bmat(
            [[grid, np.full((576, 3), 0.01)], [np.full((3, 576), 0.01), 9 * T(3)]]
        ),
        "dense": grid.toarray(),
    }


AWKWARD = awkward_matrices()


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_matrix(build, name):
    A = AWKWARD[name]
    b = A @ random(A.shape[0])
    assert residual(A, pk.solve(A, b, M=build(A)), b) <= 1e-8


def test_nullspace_with_many_rows(builtin_M):
    A, b = floating(40), 3 + random(1600)
    x = pk.solve(A, b, M=builtin_M, nullspace="constant")
    assert residual(A, x, b - b.mean()) <= 1e-8
    assert abs(x.mean()) < 1e-12


@pytest.mark.parametrize("m", [8, 40])
def test_inconsistent_is_diagnosed(builtin_M, m):
    failed_solve("inconsistent", floating(m), 1 + random(m * m), M=builtin_M, rtol=1e-8)


@pytest.mark.parametrize("shift", [0.5, 3.9])
def test_indefinite_is_solved_or_diagnosed(builtin_M, shift, recwarn):
    A, b = sp.csr_array(P(40) - shift * sp.identity(1600)), random(1600)
    result = pk.cg(A, b, M=builtin_M, rtol=1e-8)
    assert result.reason in ("converged", "indefinite"), result.message
    assert result.converged == (residual(A, result.x, b) <= 1e-8) == (not recwarn)


@pytest.mark.parametrize("m", [20, 40])  # multigrid inverts a smaller one exactly
def test_unsymmetric_is_diagnosed(builtin_M, m):
    wind = sp.diags([-0.9, 0.9], [-1, 1], shape=(m * m, m * m))
    A = sp.csr_array(P(m) + wind)
    result = failed_solve("not_symmetric", A, random(m * m), M=builtin_M, rtol=1e-8)
    assert result.iterations < 5 * m * m


def test_needs_a_sound_square_matrix(build):
    with pytest.raises(ValueError, match="square"):
        build(sp.csr_array(np.ones((3, 6))))
    with pytest.raises(ValueError, match="row 4"):
        build(diagonal([1, 1, 1, 1, np.nan, 1]))
    with pytest.raises(ValueError, match="matrix-free"):
        build(pk.operator(T(6).dot, 6, float))
    with pytest.raises(ValueError, match="shape"):
        pk.cg(T(9), np.ones(9), M=build(T(6)))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((kind, "block_size", v) for kind in (pk.Jacobi, pk.AMG) for v in (0, -1, 5, 2.0, "2")),
        (pk.AMG, "block_size", 18),
        *((pk.IC, "fill", value) for value in (-1, 0.5, None)),
        *((pk.AMG, "near_nullspace", np.ones(s)) for s in (35, (36, 0), (2, 36), (36, 17))),
        (pk.AMG, "near_nullspace", np.full(36, np.inf)),
        (pk.AMG, "near_nullspace", np.full(36, 1j)),
        (pk.AMG, "near_nullspace", "constant"),
    ],
)
def test_bad_argument_is_named(kind, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        kind(T(36), **{name: value})
