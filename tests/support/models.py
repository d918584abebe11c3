"""Model matrices and vectors, built with NumPy and SciPy alone."""

import numpy as np
import scipy.sparse as sp


def T(n):
    """Tridiagonal (-1, 2, -1)."""
    return sp.csr_array(sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(n, n)))


def N(n):
    """T(n) with both end diagonals 1: singular, with the constants as its null space."""
    A = T(n)
    A[0, 0] = A[n - 1, n - 1] = 1
    return A


def P(m):
    """The 5-point Laplacian on an m x m grid."""
    return sp.csr_array(sp.kronsum(T(m), T(m)))


def diagonal(values):
    return sp.csr_array(sp.diags(np.asarray(values) * 1.0))


def random(shape, dtype=float, seed=0):
    """Normal deviates, with an imaginary part if the type has one."""
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def whole(shape, dtype=float, seed=0):
    """Small nonzero whole numbers, whose products sum exactly in any order and type."""
    rng = np.random.default_rng(seed)
    real, imaginary = rng.choice([-3, -2, -1, 1, 2, 3], (2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def typed(A, dtype):
    """A in the given type, with its spectrum. For a complex type it is truly complex."""
    if np.dtype(dtype).kind == "c":
        turns = diagonal(np.array([1, 1j, -1, -1j])[np.arange(A.shape[0]) % 4])
        A = turns @ A @ turns.conj()
    return sp.csr_array(A).astype(dtype).sorted_indices()


def easy_system(m, dtype=float):
    """A, b and the solution: m * m unknowns, an uneven diagonal, condition number below 13."""
    A = typed(P(m) + diagonal(np.linspace(1, 5, m * m)), dtype)
    x = random(m * m, dtype)
    return A, A @ x, x


def _unaligned(a):
    shifted = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    shifted[...] = a
    return shifted


def _read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


# Each gives a copy of an array with the same values, stored in an unusual way.
LAYOUTS = {
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": _read_only,
    "unaligned": _unaligned,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
}


def insulated(m):
    """P(m) with rows that sum to zero."""
    return sp.csr_array(sp.kronsum(N(m), N(m)))


def penalised(m, penalty):
    """A, b and the solution, a ramp: the first and last grid lines are held at 1 and 2."""
    ramp = np.repeat(np.linspace(1, 2, m), m)
    heavy = penalty * np.isin(ramp, [1, 2])
    return insulated(m) + diagonal(heavy), heavy * ramp, ramp


def four_resistors(g):
    """A and b: a chain that is held at one end, with a weak link g in it. x is all ones."""
    A = [[2, -1, 0, 0], [-1, 1 + g, -g, 0], [0, -g, 1 + g, -1], [0, 0, -1, 1]]
    return sp.csr_array(np.array(A)), np.array([1.0, 0, 0, 0])


def hanging(m, g):
    """A and b: three unloaded rows hang by a link g from the last row of an easy system."""
    n = m * m
    link = sp.block_diag([sp.csr_array((n - 1, n - 1)), g * N(2), sp.csr_array((2, 2))])
    A = sp.block_diag([P(m) + sp.eye_array(n), N(3)]) + link
    return sp.csr_array(A), np.append(np.ones(n), np.zeros(3))


def islands(n, parts, seed=0):
    """The Laplacian of a weighted graph with that many components, and each node's component."""
    rng = np.random.default_rng(seed)
    labels = np.sort(np.append(np.arange(parts), rng.integers(parts, size=n - parts)))
    i = np.tile(np.arange(n), 2)
    j = np.append(np.arange(n) - 1, np.arange(n) - rng.integers(2, 6, n))
    kept = (j >= 0) & (labels[i] == labels[j])
    order = rng.permutation(n)
    edges = sp.coo_array(
        (rng.uniform(0.5, 2, kept.sum()), (order[i[kept]], order[j[kept]])), (n, n)
    )
    edges = edges + edges.T
    return sp.csr_array(diagonal(edges.sum(axis=1)) - edges), labels[np.argsort(order)]


def balanced(b, labels):
    """b without its mean on each component."""
    sums = np.zeros(labels.max() + 1, b.dtype)
    np.add.at(sums, labels, b)
    return b - (sums / np.bincount(labels))[labels]


def star(n, hub=0):
    """A graph whose every edge ends at one node, with all of them tied down."""
    edges = sp.coo_array(
        (np.ones(n - 1), (np.full(n - 1, hub), np.delete(np.arange(n), hub))), (n, n)
    )
    return sp.csr_array(diagonal((edges + edges.T).sum(axis=1) + 1) - edges - edges.T)


def moving_loads(side, count):
    """A bump that moves over a square grid, by a twentieth of its width at each step."""
    x, y = np.indices((side, side)).reshape(2, -1) / side
    return [np.exp(-((x - 0.3 - k / 100) ** 2 + (y - 0.4) ** 2) / 0.2**2) for k in range(count)]
