"""Each expression gives the same on Vector as on NumPy arrays."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.checks import error, tight
from support.models import T, easy_system, random, typed, whole

import pykernels as pk

EXPRESSIONS = {
    "x + y": lambda x, y: x + y,
    "x - y": lambda x, y: x - y,
    "x * y": lambda x, y: x * y,
    "x / y": lambda x, y: x / y,
    "x + 2": lambda x, _: x + 2,
    "2 + x": lambda x, _: 2 + x,
    "x - 2": lambda x, _: x - 2,
    "2 - x": lambda x, _: 2 - x,
    "x * 0.3": lambda x, _: x * 0.3,
    "0.3 * x": lambda x, _: 0.3 * x,
    "x / 3": lambda x, _: x / 3,
    "3 / x": lambda x, _: 3 / x,
    "1j * x": lambda x, _: 1j * x,
    "numpy scalar * x": lambda x, _: np.float32(3) * x,
    "numpy scalar - x": lambda x, _: np.float32(3) - x,
    "-x": lambda x, _: -x,
    "x ** 2": lambda x, _: x**2,
    "copy": lambda x, _: x.copy(),
    "conj": lambda x, _: x.conj(),
    "np.conj": lambda x, _: np.conj(x),
    "abs": lambda x, _: abs(x),
    "np.abs": lambda x, _: np.abs(x),
    "np.square": lambda x, _: np.square(x),
    "np.copy": lambda x, _: np.copy(x),
    "x - 2 y": lambda x, y: x - 2 * y,
    "2 x + x y": lambda x, y: 2 * x + x * y,
    "ones_like": lambda x, _: np.ones_like(x),
    "zeros_like": lambda x, _: np.zeros_like(x),
}
REDUCTIONS = {
    "x @ y": lambda x, y: x @ y,
    "x.dot": lambda x, y: x.dot(y),
    "np.dot": np.dot,
    "np.vdot": np.vdot,
    "np.sum": lambda x, _: np.sum(x),
    "sum of squares": lambda x, _: np.sum(x**2),
    "sum of a multiple": lambda x, _: np.sum(3 * x),
    "np.linalg.norm": lambda x, _: np.linalg.norm(x),
}


def operands(n, dtype, backend):
    arrays = whole((2, n), dtype)
    return arrays, [pk.Vector(a, backend=backend) for a in arrays]


def assert_holds(vector, expected):
    assert isinstance(vector, pk.Vector)
    assert (vector.shape, vector.dtype) == (expected.shape, expected.dtype)
    assert_allclose(vector.to_numpy(), expected, rtol=4 * np.finfo(expected.dtype).eps)


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expression(backend, dtype, name):
    arrays, vectors = operands(37, dtype, backend)
    assert_holds(EXPRESSIONS[name](*vectors), EXPRESSIONS[name](*arrays))
    assert_array_equal([v.to_numpy() for v in vectors], arrays)


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("n", [0, 37])
def test_reduction(backend, dtype, name, n):
    arrays, vectors = operands(n, dtype, backend)
    value = REDUCTIONS[name](*vectors)
    assert np.isscalar(value)
    assert value == pytest.approx(REDUCTIONS[name](*arrays))


@pytest.mark.parametrize("update", [operator.iadd, operator.isub, operator.imul, operator.itruediv])
@pytest.mark.parametrize("other", ["vector", "itself", "scalar"])
def test_in_place(backend, dtype, update, other):
    arrays, vectors = operands(37, dtype, backend)
    for x, y in (arrays, vectors):
        assert update(x, {"vector": y, "itself": x, "scalar": 3}[other]) is x
    assert_holds(vectors[0], arrays[0])


def test_long(cpu_backend, dtype, threads):
    (x, y), (u, v) = operands(200_003, dtype, cpu_backend)
    assert_array_equal((2 * u - v * u + 1).to_numpy(), 2 * x - y * x + 1)
    assert (np.sum(u), np.vdot(u, v)) == (np.sum(x), np.vdot(x, y))


def test_copies_are_independent(backend):
    source = np.ones(5)
    v = pk.Vector(source, backend=backend)
    copy = v.copy()
    v *= 2
    assert_holds(copy, np.ones(5))
    assert_array_equal(source, np.ones(5))


def test_kernels_take_vectors(backend, dtype):
    (x, y), (u, v) = operands(37, dtype, backend)
    A = typed(T(37), dtype)
    matrix = pk.Matrix(A, backend=backend)
    assert (pk.dot(u, v), pk.vdot(u, v)) == (np.dot(x, y), np.vdot(x, y))
    assert pk.norm(u) == pytest.approx(np.linalg.norm(x))
    assert pk.axpy(2, u, v) is v
    assert_holds(v, y + 2 * x)
    for product in (matrix @ u, matrix.dot(matrix.vector(x)), pk.spmv(matrix, u)):
        assert_holds(product, A @ x)
    assert pk.spmv(matrix, u, out=u) is u
    assert_holds(u, A @ x)


def test_a_solve_keeps_to_vectors(backend, dtype):
    A, b, x = easy_system(4, dtype)
    matrix = pk.Matrix(A, backend=backend)
    kinds = set()

    def noted(v):
        kinds.add(type(v))
        return v

    free = pk.operator(lambda v: matrix @ noted(v), 16, dtype)
    options = {"M": pk.operator(noted, 16, dtype), "callback": noted, "rtol": tight(dtype)}
    for found in (
        pk.cg(free, matrix.vector(b), matrix.vector(b), **options).x,
        pk.solve(matrix, matrix.vector(b), rtol=tight(dtype)),
    ):
        assert error(found.to_numpy(), x) < 20 * tight(dtype)
    assert kinds == {pk.Vector}


MISUSES = {
    "v + a": operator.add,
    "a * v": lambda v, a: a * v,
    "v += a": operator.iadd,
    "a -= v": lambda v, a: operator.isub(a, v),
    "v @ a": operator.matmul,
    "np.dot": lambda v, a: np.dot(a, v),
    "pk.dot": pk.dot,
    "np.sqrt": lambda v, _: np.sqrt(v),
    "np.mean": lambda v, _: np.mean(v),
    "np.asarray": lambda v, _: np.asarray(v),
}


@pytest.mark.parametrize("name", MISUSES)
def test_never_mixes_with_arrays(backend, name):
    with pytest.raises(TypeError, match=r"A\.vector") as caught:
        MISUSES[name](pk.Vector(np.ones(3), backend=backend), np.ones(3))
    caught.match("to_numpy")


@pytest.mark.parametrize(
    "misuse",
    [lambda v: v**3, lambda v: np.linalg.norm(v, axis=0), lambda v: operator.imul(v, 1j)],
    ids=["cube", "norm along an axis", "complex into real"],
)
def test_unsupported_form_is_refused(misuse):
    with pytest.raises((TypeError, ValueError)):
        misuse(pk.Vector(np.full(3, 2.0)))


@pytest.mark.parametrize("combine", [operator.add, operator.imul, np.dot])
def test_lengths_differ(backend, combine):
    with pytest.raises(ValueError, match=r"3.*4|4.*3"):
        combine(pk.Vector(np.ones(3), backend=backend), pk.Vector(np.ones(4), backend=backend))


@pytest.mark.parametrize("order", [None, 1, 2, 3, np.inf, -np.inf])
def test_norms(backend, dtype, order):
    x = random(50, dtype)
    v, expected = pk.Vector(x, backend), pytest.approx(np.linalg.norm(x, order), rel=1e-5)
    assert np.linalg.norm(v, order) == expected
    assert np.linalg.norm(v, ord=order) == expected


def test_extremes(backend, dtype):
    x = random(50, dtype)
    v = pk.Vector(x, backend)
    assert (np.max(v), v.min(), np.max(np.abs(v))) == (x.max(), x.min(), np.abs(x).max())
    assert v.max().dtype == dtype
    with pytest.raises(ValueError, match="zero-size"):
        pk.Vector(x[:0], backend).max()


WRITES = [
    "z[:] = x",
    "z[...] = 2.5",
    "z[:] = np.arange(37)",
    "z[:] = x - 2 * z",
    "z[:] += x",
    "np.add(x, y, out=z)",
    "np.add(x, 3, z)",
    "np.subtract(x, 2 * z, out=z)",
    "np.multiply(3, x, out=z)",
    "np.multiply(x, y, out=x)",
    "np.divide(x, 4, out=z)",
    "np.negative(x, out=z)",
    "np.abs(x, out=z)",
    "z = np.empty_like(x); z[:] = y",
]


@pytest.mark.parametrize("line", WRITES)
def test_writes(backend, dtype, line):
    arrays = dict(zip("xyz", whole((3, 37), dtype), strict=True))
    vectors = {name: pk.Vector(array, backend) for name, array in arrays.items()}
    for names in (arrays, vectors):
        exec(line, {"np": np}, names)
    for name, expected in arrays.items():
        assert_holds(vectors[name], expected)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("v[0]", TypeError),
        ("v[1:] = 0", TypeError),
        ("v[:] = 1j", TypeError),
        ("v[:] = short", ValueError),
        ("v[:] = np.ones(2)", ValueError),
        ("np.add(v, v, out=short)", ValueError),
        ("np.negative(v, out=short)", ValueError),
        ("np.add(v, v, out=np.ones(3))", TypeError),
        ("np.add(v, v, out=v, where=False)", TypeError),
    ],
)
def test_bad_writes(backend, line, kind):
    v = pk.Vector(np.ones(3), backend)
    with pytest.raises(kind):
        exec(line, {"np": np, "v": v, "short": pk.Vector(np.ones(2), backend)})
    assert_holds(v, np.ones(3))


def test_a_narrower_out_is_rounded_once(backend):
    a, b, out = (pk.Vector(each, backend) for each in ([1 + 1e-12], [1.0], np.ones(1, "f")))
    np.subtract(a, b, out=out)
    assert out.to_numpy() == np.float32((1 + 1e-12) - 1)
