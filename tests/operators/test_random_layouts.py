"""The first iterates of CG on each layout, in every entry, against a textbook loop."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import graphs
from support.chance import TYPES, normal
from support.checks import is_mixed
from support.drawn import backends, dtypes, examples, generators, on_threads, teams
from support.textbook import assert_near, iterate, jacobi

import pykernels as pk
from pykernels import _core
from pykernels._runtime.backends import GPUS

STEPS = 3
preconditioners = st.sampled_from([None, "jacobi"])


cg_solver = partial(pk.Solver, method="cg")  # some of the matrices are a little unsymmetric


def is_reordered(solver):
    (system,) = solver._systems.values()
    return _core.is_reordered(solver._space.call(), system.plan)


def assert_iterates(solver, A, B, M, layout):
    result = solver.solve(B, rtol=0, maxiter=STEPS)
    assert result.layout == layout
    assert_near(result.x, iterate(A, B, STEPS, M), 300)
    return result


def assert_together(result):
    assert all(column._shared == STEPS for column in result.columns)


def columns_together(matrix):
    """An operator that prefers multivectors, so that they are used where they would not pay."""
    return pk.operator(matrix.dot, matrix.shape[0], float, matmat=matrix.dot)


@pytest.mark.parametrize("kind", graphs.each_kind())
@examples(3)
@given(st.data(), generators, teams, preconditioners, st.sampled_from(["threads", None]))
def test_tuned_layout(kind, data, rng, team, M, backend):
    build, layout, reordered = graphs.KINDS[kind]
    dtype = data.draw(dtypes if layout == "slices" else st.sampled_from(TYPES[:2]))
    A = build(rng, dtype)
    inverse, B = M and jacobi(A), normal(rng, (A.shape[0], 8), dtype)
    with on_threads(team):
        solver = cg_solver(A, M, backend)
        assert is_reordered(solver) == reordered
        assert_iterates(solver, A, B[:, 0], inverse, layout)
        if not assert_iterates(solver, A, B, inverse, layout).columns[0]._shared:
            solver = cg_solver(A, columns_together(jacobi(A)), backend)
            assert_together(assert_iterates(solver, A, B[:, :3], jacobi(A), layout))
        solver.update(-2 * A)
        assert is_reordered(solver) == reordered
        assert_iterates(
            solver, -2 * A, B[:, 1], jacobi(A) if solver._operators.M else inverse, layout
        )


@examples(25)
@given(generators, dtypes, st.integers(8, 200) | st.integers(5_000, 25_000), teams, preconditioners)
def test_the_callers_rows(rng, dtype, n, team, M):
    A, b = graphs.anywhere(rng, n, dtype), normal(rng, n, dtype)
    with on_threads(team):
        result = pk.cg(A, b, rtol=0, maxiter=STEPS, M=M)
    assert result.layout == "csr"
    assert_near(result.x, iterate(A, b, result.iterations, M and jacobi(A)), 300)


@examples(12)
@given(backends, generators, dtypes, st.integers(8, 70), st.integers(2, 11), st.booleans())
def test_small_systems_with_several_columns(backend, rng, dtype, n, count, is_dense):
    """A preconditioner that is a matrix stays in the caller's rows."""
    A, M = graphs.anywhere(rng, n, dtype), graphs.anywhere(rng, n, dtype)
    A, B = A.toarray() if is_dense else A, normal(rng, (n, count), dtype)
    layout = "dense" if is_dense else "warps" if backend in GPUS else "slices"
    assert_iterates(cg_solver(A, M, backend), A, B, M, layout)
    solver = cg_solver(A, columns_together(jacobi(M)), backend)
    assert_together(assert_iterates(solver, A, B[:, :8], jacobi(M), layout))
    solver = cg_solver(columns_together(jacobi(A)), M, backend)
    assert_near(solver.solve(B, rtol=0, maxiter=STEPS).x, iterate(jacobi(A), B, STEPS, M), 300)


@pytest.mark.unsanitized
@examples(1)
@given(generators, preconditioners)
def test_reordered_warps(gpu, rng, M):
    A = graphs.scattered(rng, np.dtype("complex64" if is_mixed(gpu) else complex))
    solver, B = cg_solver(A, M, gpu), normal(rng, A.shape[0], A.dtype)
    assert is_reordered(solver)
    assert_iterates(solver, A, B, M and jacobi(A), "warps")
    solver = cg_solver(A, columns_together(jacobi(A)), gpu)
    assert_together(assert_iterates(solver, A, np.c_[B, B[::-1]], jacobi(A), "warps"))
