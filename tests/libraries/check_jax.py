"""pykernels.jax against JAX's own checks and its dense solver."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse.linalg as spla
from jax.experimental.sparse import BCOO, BCSR
from jax.test_util import check_grads
from support import square
from support.checks import error
from support.models import P, random, typed

import pykernels as pk
from pykernels.jax import solve

jax.config.update("jax_enable_x64", True)


def assembled(layout, A, values):
    if layout == "bcsr":
        return BCSR((values, A.indices, A.indptr), shape=A.shape)
    places = np.r_[np.transpose(A.tocoo().coords), [A.shape]]  # and one entry of padding
    coo = BCOO((jnp.append(values, 0), places), shape=A.shape)
    return coo if layout == "bcoo" else coo.todense()


@pytest.mark.parametrize(
    ("layout", "scalar", "shape"),
    [
        ("bcoo", float, (9, 2)),
        ("bcoo", complex, (9,)),
        ("bcsr", float, (9,)),
        ("dense", complex, (9, 2)),
    ],
)
@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["jit", "eager"])
def test_first_and_second_derivatives(layout, scalar, shape, wrap):
    A = typed(P(3), scalar)
    x = wrap(lambda values, b: solve(assembled(layout, A, values), b, rtol=1e-13))
    check_grads(x, (jnp.array(A.data), jnp.array(random(shape, scalar))), order=2, eps=1e-5)


@pytest.mark.parametrize("kind", [lambda A: A, pk.Matrix])
def test_a_constant(kind):
    A = kind(P(3))
    check_grads(jax.jit(lambda b: solve(A, b, rtol=1e-13) ** 2), (random(9),), order=2)


def test_vmap_over_values_and_right_hand_sides():
    A, scales, bs = P(4), jnp.arange(1.0, 4), jnp.array(random((3, 16)))

    def loss(solver, layout, scale, b):
        return (solver(assembled(layout, A, scale * A.data), b) ** 2).sum()

    ours, theirs = (
        jax.jit(jax.vmap(jax.grad(lambda s, b, how=how: loss(*how, s, b), (0, 1))))(scales, bs)
        for how in ((solve, "bcoo"), (jnp.linalg.solve, "dense"))
    )
    assert max(map(error, map(np.asarray, ours), map(np.asarray, theirs))) < 1e-6


def test_single_precision():
    x = jax.jit(solve)(BCOO.from_scipy_sparse(P(5).astype("float32")), jnp.ones(25, "float32"))
    assert x.dtype == "float32"
    assert error(P(5) @ np.asarray(x), np.ones(25)) < 1e-5


def test_a_failure_raises_in_either_pass():
    def total(b):
        return solve(P(9), b, maxiter=2).sum()

    with pytest.raises(pk.ConvergenceError):
        total(random(81))
    with pytest.raises(Exception, match="iterations ran out"):
        jax.jit(jax.grad(total))(jnp.zeros(81)).block_until_ready()


def test_a_traced_nullspace_is_refused():
    with pytest.raises(TypeError, match="cannot be traced"):
        jax.jit(lambda v: solve(P(3), jnp.ones(9), nullspace=v))(jnp.ones(9))


@pytest.mark.parametrize(
    "A", [square.unsymmetric(3, complex), square.saddle(3), square.symmetric(3)]
)
def test_gradients_for_any_square_matrix(A):
    b, weights = random(A.shape[0], A.dtype), random(A.shape[0], A.dtype, seed=1)

    def gradients(solver):
        return jax.jit(jax.grad(lambda *x: (weights @ solver(*x)).real, (0, 1)))(A.data, b)

    expected = gradients(lambda values, b: jnp.linalg.solve(assembled("dense", A, values), b))
    found = gradients(lambda values, b: solve(assembled("bcoo", A, values), b))
    assert max(map(error, map(np.asarray, found), map(np.asarray, expected))) < 1e-6
    for given in (pk.Matrix(A), spla.aslinearoperator(A)):
        found = gradients(lambda _, b, given=given: solve(given, b))
        assert error(np.asarray(found[1]), np.asarray(expected[1])) < 1e-6


def test_an_unsymmetric_operator_with_no_adjoint_gives_no_gradient():
    A = pk.operator(square.unsymmetric(3).dot, 9, float)
    with pytest.raises(Exception, match="rmatvec"):
        jax.grad(lambda b: solve(A, b).sum())(random(9)).block_until_ready()
