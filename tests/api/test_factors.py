"""Cholesky, LDL, LU and factor, against NumPy and SciPy."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from numpy.linalg import LinAlgError
from numpy.testing import assert_array_equal
from support import square
from support.checks import error, tight
from support.models import LAYOUTS, N, P, T, diagonal, random

import pykernels as pk
from pykernels import _core

CASES = [
    (pk.Cholesky, square.definite),
    (pk.LDL, square.indefinite),
    (pk.LDL, square.saddle),
    (pk.LDL, square.symmetric),
    (pk.LU, square.unsymmetric),
    (pk.LU, square.scrambled),
]
each_case = pytest.mark.parametrize(("kind", "make"), CASES)
each_kind = pytest.mark.parametrize(("kind", "make"), [CASES[0], CASES[2], CASES[5]])
either_form = pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])


def inverse(A, trans="N"):
    X = np.linalg.inv(sp.csr_array(A).toarray().astype(complex))
    return {"N": X, "T": X.T, "H": X.conj().T}[trans]


def assert_inverts(F, A):
    b = random(A.shape[0], A.dtype)
    for trans in "NTH":
        assert error(F.solve(b, trans), inverse(A, trans) @ b) < tight(A.dtype)
    sign, logdet = np.linalg.slogdet(sp.csr_array(A).toarray())
    assert (F.shape, F.dtype, np.iscomplexobj(F.sign)) == (A.shape, A.dtype, A.dtype.kind == "c")
    assert (F.sign, F.logdet) == pytest.approx((sign, logdet), rel=10 * tight(A.dtype))


@each_case
@either_form
def test_solves_and_determinants(kind, make, form, dtype):
    for A in (make(5, dtype), -make(5, dtype)):
        F = kind(form(A))
        assert_inverts(F, A)
        assert A.shape[0] < F.nnz <= A.shape[0] * (A.shape[0] + 1)


@each_case
@pytest.mark.parametrize("of_A", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("columns", [(), (0,), (1,), (2,), (11,)])
def test_any_shape_and_type_of_b(kind, make, of_A, columns, dtype):
    A = make(4, of_A)
    F, b = kind(A), random((A.shape[0], *columns), dtype)
    for trans in "NTH":
        x = F.solve(b, trans=trans)
        assert (x.shape, x.dtype) == (b.shape, np.promote_types(of_A, dtype))
        assert not b.size or error(x, inverse(A, trans) @ b) < tight(of_A)


@each_kind
@pytest.mark.parametrize("layout", LAYOUTS)
def test_b_is_only_read(kind, make, layout):
    A = make(4)
    B = random((A.shape[0], 3), complex)
    given = LAYOUTS[layout](B)
    assert error(kind(A) @ given, inverse(A) @ B) < 1e-12
    assert_array_equal(given, B)


@each_kind
@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, sp.coo_array])
def test_a_sparse_b_gives_a_sparse_x(kind, make, form, dtype, monkeypatch):
    monkeypatch.setattr("pykernels._precond.right_sides.BLOCK", 1)
    A = make(4, dtype)
    F, B = kind(A), form(sp.random(A.shape[0], 19, 0.1, random_state=0) * (1 + 2j))
    for trans, X in (("N", F @ B), ("T", F.solve(B, "T")), ("H", F.solve(B, "H"))):
        assert type(X) is (sp.csc_matrix if form is sp.csc_matrix else sp.csc_array)
        assert error(X.toarray(), inverse(A, trans) @ B.toarray()) < tight(dtype)
    assert F.solve(form((A.shape[0], 0))).shape == (A.shape[0], 0)


@each_case
@pytest.mark.parametrize("scalar", [float, complex])
def test_as_a_linear_operator(kind, make, scalar):
    A = make(4, scalar)
    F, X, B = kind(A), inverse(A), random((A.shape[0], 3), complex)
    assert isinstance(F, spla.LinearOperator)
    views = [(F, X), (F.T, X.T), (F.H, X.conj().T), (F.T.H, X.conj()), (F.H.T, X.conj())]
    for view, expected in [*views, (F.T.T, X), (2 * F @ F.H, 2 * X @ X.conj().T)]:
        assert error(view @ B, expected @ B) < 1e-12
        assert error(view @ B[:, 0], expected @ B[:, 0]) < 1e-12
        assert error(view.rmatvec(B[:, 0]), expected.conj().T @ B[:, 0]) < 1e-12
        assert error(view.rmatmat(B), expected.conj().T @ B) < 1e-12
    assert error(B.T @ F, B.T @ X) < 1e-12


@each_case
def test_on_any_back_end(kind, make, backend):
    A = make(3, complex)
    F, b = kind(pk.Matrix(A, backend)), random(A.shape[0], complex)
    F.update(2 * A)
    assert F.backend == backend
    for trans in "NTH":
        x = F.solve(F.vector(b), trans)
        assert error(x.to_numpy(), inverse(2 * A, trans) @ b) < 1e-12


@each_case
@pytest.mark.parametrize("scalar", [float, complex])
def test_as_a_preconditioner(kind, make, scalar):
    A = make(6, scalar)
    F, b = kind(A), random(A.shape[0], scalar)
    result = pk.Solver(A, M=F).solve(b)
    assert (result.converged, result.preconditioner) == (True, kind.__name__.lower())
    assert result.iterations <= 2
    for x in (result.x, pk.gmres(A, b, M=F).x, spla.bicg(A, b, M=F)[0]):
        assert error(x, inverse(A) @ b) < 1e-10


@pytest.mark.parametrize("make", square.KINDS[:4])
def test_inertia(make, dtype):
    A = make(5, dtype)
    values = np.linalg.eigvalsh(A.toarray())
    assert pk.LDL(A).inertia == ((values > 0).sum(), (values < 0).sum(), 0)


def test_a_complex_symmetric_matrix_has_no_inertia():
    assert pk.LDL(square.symmetric(3)).inertia is None


@pytest.mark.parametrize("make", [square.saddle, square.symmetric])
def test_an_ldl_that_gave_way_to_an_lu_knows_its_symmetry(make):
    A = make(3, complex)
    F = pk.LDL(A)
    F._source.inertia = None  # as such a factor reports
    assert_inverts(F, A)
    if make is square.saddle:
        with pytest.raises(LinAlgError, match="inertia is not known"):
            print(F.inertia)


def assert_triangles(F, A):
    n, L, U = A.shape[0], F.L, F.U
    assert (type(L), type(U), L.dtype, U.dtype) == (sp.csc_array, sp.csc_array, A.dtype, A.dtype)
    assert (F.perm_r.dtype, F.perm_c.dtype) == (np.intc, np.intc)
    assert (sp.triu(L, 1).nnz, sp.tril(U, -1).nnz) == (0, 0)
    assert_array_equal(L.diagonal(), np.ones(n))
    product = (L @ U).toarray()[F.perm_r][:, F.perm_c]
    assert error(product, A.toarray()) < tight(A.dtype)


@pytest.mark.parametrize("make", square.KINDS)
@either_form
def test_the_triangles_of_an_lu(make, form, dtype):
    A, other = make(6, dtype), square.scrambled(6, dtype)
    F = pk.LU(form(A))
    assert_triangles(F, A)
    F.L.data[:] = 0
    assert_inverts(F, A)
    assert_triangles(pickle.loads(pickle.dumps(F)), A)
    if other.shape == A.shape:
        F.update(other)
        assert_triangles(F, other)


@each_case
def test_an_update_takes_any_values_pattern_type_and_form(kind, make):
    A = make(4)
    F, n = kind(A), A.shape[0]
    order = np.random.default_rng(1).permutation(n)
    moved = A[order][:, order]
    for new in (3 * A, moved, diagonal(np.arange(1, n + 1)), make(4, "complex64"), A.toarray(), A):
        assert F.update(new) is None
        assert_inverts(F, new)


@each_kind
def test_an_update_hands_on_the_analysis_and_the_pattern(kind, make, monkeypatch):
    A, calls, build = make(8), [], _core.preconditioner
    F = kind(A)
    nnz, fewer = F.nnz, sp.csr_array(A.multiply(abs(A) > 1.01))
    monkeypatch.setattr(_core, "preconditioner", lambda *a, **k: calls.append(k) or build(*a, **k))
    F.update(fewer)
    assert fewer.nnz < A.nnz
    assert ([call["earlier"] is not None for call in calls], F.nnz) == ([True], nnz)
    assert_inverts(F, fewer)


@each_kind
def test_a_failed_update_leaves_the_old_factor(kind, make):
    A = make(4)
    F = kind(A)
    for bad, raised, words in [
        (0 * A, LinAlgError, "row"),
        (np.nan * A, ValueError, "A_new.*NaN"),
        (np.nan * A.toarray(), ValueError, "A_new.*NaN"),
        (T(3), ValueError, "A_new must have shape"),
        (spla.aslinearoperator(A), (TypeError, ValueError), "entries|operator"),
    ]:
        with pytest.raises(raised, match=words):
            F.update(bad)
        assert_inverts(F, A)


@each_kind
def test_an_update_leaves_a_solver_and_a_copy_alone(kind, make):
    A = make(5)
    F, b = kind(A), random(A.shape[0], complex)
    solver, twin = pk.Solver(A, M=F), copy.copy(F)
    F.update(diagonal(np.geomspace(1, 1e9, len(b))))
    assert_inverts(twin, A)
    assert error(solver.solve(b).x, inverse(A) @ b) < 1e-10
    solver.update(2 * A)
    assert error(solver.solve(b).x, inverse(2 * A) @ b) < 1e-7


@each_kind
@either_form
@pytest.mark.parametrize("updated", [False, True])
def test_later_edits_change_nothing(kind, make, form, updated):
    A = form(make(4))
    F = kind(2 * A if updated else A)
    if updated:
        F.update(A)
    assert_array_equal(sp.csr_array(A).toarray(), make(4).toarray())
    for array in (A.data, A.indices) if sp.issparse(A) else (A,):
        array[...] = 0
    for same in (F, copy.copy(F), copy.deepcopy(F), pickle.loads(pickle.dumps(F))):
        assert type(same) is kind
        assert_inverts(same, make(4))


def with_fixed_rows(A):
    """As scikit-fem's `enforce` leaves it."""
    is_fixed = np.arange(A.shape[0]) < 3
    return sp.csr_array(diagonal(~is_fixed) @ A + diagonal(is_fixed))


@either_form
@pytest.mark.parametrize(
    ("A", "kind"),
    [
        (square.definite(5), pk.Cholesky),
        (-square.definite(5, complex), pk.Cholesky),
        (square.indefinite(5, complex), pk.LDL),
        (square.shifted(5), pk.LDL),
        (square.saddle(5), pk.LDL),
        (square.symmetric(5), pk.LDL),
        (sp.block_diag([P(4), [[-1]]], "csr"), pk.LDL),
        (square.scrambled(5), pk.LU),
        (with_fixed_rows(P(5)), pk.LU),
    ],
)
def test_factor_chooses(form, A, kind):
    A = sp.csr_array(A)
    F = pk.factor(form(A))
    assert type(F) is kind
    assert_inverts(F, A)


@either_form
@pytest.mark.parametrize("gap", [1e-16, 1e-14, 1e-12, 1e-9, 1e-7, 1e-9j])
@pytest.mark.parametrize("make", [square.definite, square.saddle])
def test_a_slight_asymmetry_costs_no_digits(form, gap, make):
    A = make(8) * (1 + 0 * gap)
    A.data *= 1 + gap * random(A.nnz)
    F, x = pk.factor(form(A)), random(A.shape[0])
    assert error(F @ (A @ x), x) < 5e-15
    assert type(F) is not pk.LU or gap != 1e-16


@pytest.mark.parametrize("penalty", [1e8, 1e30, 1e200])
def test_a_heavy_row_hides_no_asymmetry(penalty):
    A = sp.csr_array([[2, -1, 0], [-1, 2, -1], [0, -1 + 1e-7, penalty]])
    for B in (A, A.T):
        assert error(pk.factor(B) @ (B @ [1, 2, 3]), np.array([1, 2, 3])) < 1e-15


@pytest.mark.parametrize("kind", [pk.LDL, pk.LU, pk.factor])
def test_no_rows_and_one(kind):
    F = kind(sp.csr_array((0, 0)))
    assert (F.nnz, F.logdet, F.sign, F.solve(np.empty(0), "T").shape) == (0, 0, 1, (0,))
    assert kind([[-2]]).solve([4]) == pytest.approx([-2])


@pytest.mark.parametrize("kind", [pk.LDL, pk.LU, pk.factor])
def test_bad_input(kind):
    for A, raised, words in [
        (diagonal([1, 2, 0, 4]), LinAlgError, "singular.*row 2"),
        (sp.block_diag([T(20), 0.1 * N(7)]), LinAlgError, "singular.*row 2[0-6]"),
        (np.ones((2, 3)), ValueError, "square"),
        (np.ones(3), ValueError, "two dimensions"),
        (diagonal([1, np.inf]), ValueError, "finite"),
        ("A", TypeError, "numbers"),
        (spla.aslinearoperator(T(3)), (TypeError, ValueError), "entries|operator"),
    ]:
        with pytest.raises(raised, match=words):
            kind(A)
    F = kind(T(3))
    for b in (1.0, np.ones(4), np.ones((1, 3)), np.ones((3, 1, 1)), sp.eye_array(2)):
        with pytest.raises(ValueError, match=r"b must have shape \(3,\) or \(3, k\)"):
            F.solve(b)
    with pytest.raises(ValueError, match="trans must be"):
        F.solve(np.ones(3), "C")
    assert np.isnan(F.solve([1, np.nan, 1])).all()


def test_ldl_refuses_an_unsymmetric_matrix():
    with pytest.raises(LinAlgError, match="symmetric"):
        pk.LDL(square.unsymmetric(4))
