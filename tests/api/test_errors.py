"""Wrong arguments raise before any work, and the message says which and where."""

import numpy as np
import pytest
import scipy.sparse as sp
from support.checks import assert_solved
from support.models import T, easy_system, typed

import pykernels as pk

ONES = np.ones(10)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, value) for name in ("rtol", "atol") for value in (-1e-3, np.nan, "1e-3")],
        ("atol", None),
        ("maxiter", -1),
        ("A", T(10)[:, :9]),
        ("A", np.ones(10)),
        ("A", np.ones((10, 10, 10))),
        ("b", np.ones(9)),
        ("b", np.ones((1, 10))),
        ("b", np.ones((10, 1, 1))),
        ("x0", np.ones(11)),
        ("x0", "bM"),
        ("M", T(9)),
        ("M", "jacoby"),
        ("nullspace", "linear"),
        ("nullspace", np.ones((9, 1))),
    ],
)
@pytest.mark.parametrize("function", [pk.cg, pk.solve])
def test_wrong_value(function, name, value):
    arguments = {"A": T(10), "b": ONES, "callback": lambda _: pytest.fail("iterated")}
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        function(**arguments | {name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("A", None),
        ("A", "matrix.mtx"),
        ("b", None),
        ("b", ["one"] * 10),
        ("b", np.ones((10, 2))),
        ("M", object()),
        ("maxiter", 2.5),
        ("callback", 3),
    ],
)
def test_wrong_kind(name, value):
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        pk.cg(**{"A": T(10), "b": ONES} | {name: value})


@pytest.mark.parametrize("function", [pk.cg, pk.solve])
def test_tol_points_to_rtol(function):
    with pytest.raises(TypeError, match="rtol"):
        function(T(10), ONES, tol=1e-8)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["A", "dense A", "b", "x0"])
def test_non_finite_entry(backend, dtype, name, bad):
    A, b, x0 = typed(T(10), dtype), np.ones(10, dtype), np.ones(10, dtype)
    bad = complex(1, bad) if dtype.kind == "c" else bad
    if name.endswith("A"):
        A[7, 6] = bad
    else:
        (b if name == "b" else x0)[7] = bad
    with pytest.raises(ValueError, match=rf"\b{name.split()[-1]}\b") as caught:
        pk.cg(A.toarray() if name == "dense A" else A, b, x0, backend=backend)
    caught.match(r"\b7\b")


ENTRY_POINTS = {
    "cg": lambda A: pk.cg(A, ONES),
    "M": lambda A: pk.cg(T(10), ONES, M=A),
    "spmv": lambda A: pk.spmv(A, ONES),
    "Matrix": pk.Matrix,
    "Jacobi": pk.Jacobi,
}


@pytest.mark.parametrize(
    ("array", "position", "value", "width"),
    [
        *[
            (*flaw, width)
            for flaw in [("indices", 22, 10), ("indices", 20, -1), ("indptr", 8, 19)]
            for width in ("int32", "int64")
        ],
        ("indices", 22, 2**32 + 8, "int64"),  # the right column, if cut to 32 bits
    ],
)
@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_malformed_csr_names_the_row(entry, array, position, value, width):
    A = T(10)  # row 7 holds entries 20 to 22
    A.indices, A.indptr = A.indices.astype(width), A.indptr.astype(width)
    getattr(A, array)[position] = value
    with pytest.raises(ValueError, match=r"\brow 7\b"):
        ENTRY_POINTS[entry](A)


@pytest.mark.parametrize("array", ["data", "indices", "indptr"])
@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_csr_array_too_short(entry, array):
    A = T(10)
    setattr(A, array, getattr(A, array)[:-1].copy())
    with pytest.raises(ValueError, match=r"\b[AM]\b"):
        ENTRY_POINTS[entry](A)


def test_malformed_csc():
    A = sp.csc_array(T(10))
    A.indices[22] = 10**6
    with pytest.raises(ValueError, match=r"\bA\b"):
        pk.cg(A, ONES)


def test_first_bad_row_of_a_large_matrix(cpu_backend, threads):
    A = T(60_000)
    A.indices[A.indptr[[31_234, 59_000]]] = -5
    with pytest.raises(ValueError, match=r"\brow 31,?234\b"):
        pk.cg(A, np.ones(60_000), backend=cpu_backend)


@pytest.mark.parametrize("name", ["A", "M"])
@pytest.mark.parametrize(
    ("matvec", "exception"),
    [(lambda v: v[:-1], ValueError), (lambda v: v[:1], ValueError), (lambda v: 1j * v, TypeError)],
    ids=["short", "one-entry", "complex"],
)
def test_wrong_return(backend, name, matvec, exception):
    with pytest.raises(exception):
        pk.cg(**{"A": T(10), name: pk.operator(matvec, 10, float)}, b=ONES, backend=backend)


@pytest.mark.parametrize("name", ["A", "M", "callback"])
@pytest.mark.parametrize("kind", [LookupError, ValueError, KeyboardInterrupt])
def test_users_exception_arrives_unchanged(backend, name, kind):
    A, b, x = easy_system(4)
    raised, sound_calls = kind("mine"), iter(range(2))

    def function(v):
        if next(sound_calls, None) is None:
            raise raised
        return A @ v

    argument = function if name == "callback" else pk.operator(function, 16, float)
    with pytest.raises(kind) as caught:
        pk.cg(**{"A": A, name: argument}, b=b, backend=backend)
    assert caught.value is raised
    assert_solved(pk.cg(A, b, rtol=1e-10, backend=backend), x)
