"""pykernels.torch against PyTorch's own checks and its dense solver."""

import numpy as np
import pytest
import scipy.sparse.linalg as spla
import torch
from support import square
from support.models import N, P, random, typed
from torch.autograd import gradcheck, gradgradcheck

import pykernels as pk
from pykernels._api import recent
from pykernels.torch import solve

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")


def leaf(array):
    return torch.tensor(array, requires_grad=True)


def assembled(layout, A, values):
    if layout == "entries":
        return values, A.tocoo().coords
    if layout == "csr":
        return torch.sparse_csr_tensor(A.indptr, A.indices, values, A.shape)
    coo = torch.sparse_coo_tensor(np.array(A.tocoo().coords), values, A.shape)
    return (
        coo
        if layout == "coo"
        else torch.zeros_like(coo.detach().to_dense()).index_put(tuple(coo._indices()), values)
    )


@pytest.mark.parametrize("layout", ["entries", "csr", "coo", "dense"])
@pytest.mark.parametrize(("scalar", "shape"), [(float, (4,)), (float, (4, 2)), (complex, (4,))])
def test_first_and_second_derivatives(layout, scalar, shape):
    A = typed(P(2), scalar)
    if (layout, scalar) == ("csr", complex):
        A = P(2)  # PyTorch cannot differentiate the making of a complex CSR tensor
    inputs = leaf(A.data), leaf(random(shape, scalar))

    def x(values, b):
        return solve(assembled(layout, A, values), b, rtol=1e-13)

    assert gradcheck(x, inputs, nondet_tol=1e-10)
    assert gradgradcheck(x, inputs, nondet_tol=1e-10)


@pytest.mark.parametrize("convert", ["to_sparse_csr", "to_sparse_coo"])
def test_the_gradient_of_a_sparse_leaf_is_sparse(convert):
    dense, b = leaf(P(6).toarray()), torch.tensor(random(36, complex))
    A = getattr(dense.detach(), convert)().requires_grad_()
    solve(A, b, rtol=1e-12).abs().sum().backward()
    torch.linalg.solve(dense + 0j, b).abs().sum().backward()
    assert A.grad.layout == A.layout
    assert torch.allclose(A.grad.to_dense(), dense.grad * (dense != 0))


@pytest.mark.parametrize("kind", [lambda A: A, lambda A: A.toarray(), pk.Matrix])
def test_a_constant(kind):
    A = kind(P(3))
    assert gradgradcheck(lambda b: solve(A, b, rtol=1e-13) ** 2, leaf(random(9)), nondet_tol=1e-10)


def test_a_constant_may_change_before_the_backward_pass():
    A, b = P(3), leaf(random(9))
    expected, x = np.linalg.solve(A.toarray(), np.ones(9)), solve(A, b)
    A.data *= 2
    (x.sum() + 0 * solve(A, b).sum()).backward()
    assert np.allclose(b.grad, expected)


def test_a_singular_matrix():
    assert gradcheck(lambda b: solve(N(5), b, rtol=1e-13, nullspace="constant"), leaf(random(5)))


def test_an_absolute_tolerance_does_not_swallow_a_small_gradient():
    b = leaf(random(9))
    (1e-20 * solve(P(3), b, rtol=0, atol=1e-10).sum()).backward()
    assert np.allclose(1e20 * b.grad, np.linalg.solve(P(3).toarray(), np.ones(9)))


def test_a_failure_raises_in_either_pass():
    with pytest.raises(pk.ConvergenceError):
        solve(P(9), leaf(random(81)), maxiter=2)
    x = solve(P(9), leaf(np.zeros(81)), maxiter=2)
    with pytest.raises(pk.ConvergenceError):
        x.sum().backward()


def test_a_training_loop_sets_up_once_and_keeps_few(monkeypatch):
    made, A = [], P(7)
    monkeypatch.setattr(recent, "Solver", lambda *a, **k: made.append(1) or pk.Solver(*a, **k))
    for scale in (1, 2, 3):
        x = solve(assembled("csr", A, leaf(scale * A.data)), torch.ones(49, dtype=float))
        x.sum().backward()
        assert np.allclose(scale * A @ x.detach().numpy(), 1)
    assert len(made) == 1
    for m in range(2, 12):
        solve(P(m), torch.ones(m * m))
    assert len(recent._kept) == recent.MOST_KEPT


@pytest.mark.parametrize("sparse", ["entries", "dense"])
def test_a_hessian_is_the_dense_solvers(sparse):
    A, b = P(2), torch.tensor(random(4))
    ours, theirs = (
        torch.autograd.functional.hessian(
            lambda values, f=f, layout=layout: (f(assembled(layout, A, values), b) ** 2).sum(),
            torch.tensor(A.data),
        )
        for f, layout in ((solve, sparse), (torch.linalg.solve, "dense"))
    )
    assert torch.allclose(ours, theirs)


def test_a_second_derivative_that_pytorch_would_drop_gives_a_warning():
    values = leaf(P(2).data)
    x = solve(assembled("coo", P(2), values), torch.ones(4))
    with pytest.warns(UserWarning, match="drop second derivatives"):
        torch.autograd.grad(x.sum(), values, create_graph=True)


def test_the_gradient_through_a_constant_that_is_not_quite_symmetric():
    A, b = P(4).tolil(), leaf(random(16))
    A[0, 1] += 1e-4
    solve(A.tocsr(), b, rtol=1e-12).sum().backward()
    np.testing.assert_allclose(b.grad, np.linalg.solve(A.toarray().T, np.ones(16)), rtol=1e-9)


def test_places_that_change_before_the_backward_pass():
    A = P(4).tocoo()
    rows, columns = map(torch.tensor, A.coords)
    x = solve((leaf(A.data), (rows, columns)), torch.ones(16))
    rows[0] = 1
    with pytest.raises(RuntimeError, match="inplace"):
        x.sum().backward()
    with pytest.raises(TypeError, match="must be integers"):
        solve((leaf(A.data), (rows.double(), columns)), torch.ones(16))


NOT_DEFINITE = [
    square.unsymmetric(3),
    square.unsymmetric(3, complex),
    square.saddle(3),
    square.symmetric(3),
]


@pytest.mark.parametrize("A", NOT_DEFINITE)
@pytest.mark.parametrize("layout", ["entries", "coo", "dense"])
def test_gradients_for_any_square_matrix(A, layout):
    found, weights = [], torch.tensor(random((A.shape[0], 2), A.dtype, seed=1))
    for solver, form in ((solve, layout), (torch.linalg.solve, "dense")):
        values, b = leaf(A.data), leaf(random(weights.shape, A.dtype))
        x = solver(assembled(form, A, values), b)
        found.append((x, *torch.autograd.grad((weights * x).sum().real, (values, b))))
    for ours, theirs in zip(*found, strict=True):
        assert torch.allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("A", NOT_DEFINITE)
@pytest.mark.parametrize("kind", [lambda A: A, pk.Matrix, spla.aslinearoperator])
def test_the_gradient_through_any_square_constant(A, kind):
    given, b = kind(A), leaf(random(A.shape[0], A.dtype))
    assert gradcheck(lambda b: solve(given, b, rtol=1e-13), b, nondet_tol=1e-10, fast_mode=True)


def test_second_derivatives_for_an_unsymmetric_matrix():
    A = square.unsymmetric(2, complex)
    inputs = leaf(A.data), leaf(random(4, complex))
    assert gradgradcheck(
        lambda values, b: solve(assembled("entries", A, values), b, rtol=1e-13),
        inputs,
        nondet_tol=1e-10,
        fast_mode=True,
    )


def test_an_unsymmetric_operator_with_no_adjoint_gives_no_gradient():
    x = solve(pk.operator(square.unsymmetric(3).dot, 9, float), leaf(random(9)))
    with pytest.raises(ValueError, match="rmatvec"):
        x.sum().backward()
