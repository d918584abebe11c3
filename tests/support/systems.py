"""Random systems, sound and unsound, and the judge of a solve's verdict on one."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from support.chance import TYPES, normal, pick


class Case(NamedTuple):
    A: object
    b: np.ndarray
    x0: object
    nullspace: object
    limits: dict  # rtol, atol and maxiter


def _with_spectrum(rng, values, dtype):
    """Also its eigenvectors."""
    Q = np.linalg.qr(normal(rng, (len(values),) * 2, np.result_type(dtype, float)))[0]
    A = (Q * values) @ Q.conj().T
    return (A + A.conj().T) / 2, Q


def _spread(rng, n, decades):
    return 10 ** -rng.uniform(0, decades, n)


def sound(rng, n, dtype):
    return _with_spectrum(rng, _spread(rng, n, 2), dtype)[0], None


def ill_conditioned(rng, n, dtype):
    return _with_spectrum(rng, _spread(rng, n, pick(rng, 4, 8, 12, 20)), dtype)[0], None


def singular(rng, n, dtype):
    nullity = rng.integers(1, 4)
    A, Q = _with_spectrum(rng, _spread(rng, n, 2) * (np.arange(n) >= nullity), dtype)
    return A, Q[:, :nullity]


def laplacian(rng, n, dtype):
    """Singular exactly, and often in pieces."""
    half = np.triu(rng.integers(1, 4, (n, n)) * (rng.random((n, n)) < 4 / n), 1)
    return np.diag((half + half.T).sum(axis=1)) - half - half.T + 0.0, np.ones((n, 1))


def indefinite(rng, n, dtype):
    signs = rng.choice([-1, 1], n)
    return _with_spectrum(rng, signs * _spread(rng, n, pick(rng, 0, 1, 6)), dtype)[0], None


def unsymmetric(rng, n, dtype):
    return sound(rng, n, dtype)[0] + _spread(rng, 1, 6) * normal(rng, (n, n), dtype), None


def badly_scaled(rng, n, dtype):
    scales = _spread(rng, n, np.finfo(dtype).precision * pick(rng, 0.3, 1, 2))
    return scales[:, None] * sound(rng, n, dtype)[0] * scales, None


def small_integers(rng, n, dtype):
    """Where sums cancel exactly, and rows or the diagonal are empty."""
    half = rng.integers(-1, 2, (n, n)) * (rng.random((n, n)) < 2 / n)
    return half + half.T + np.diag(rng.integers(0, 3, n)) + 0.0, None


KINDS = (
    sound,
    ill_conditioned,
    singular,
    laplacian,
    indefinite,
    unsymmetric,
    badly_scaled,
    small_integers,
)


def large(rng, n, dtype):
    """A sparse Laplacian: singular, or shifted either way, or with a wind."""
    i = np.tile(np.arange(n), 3)
    j = (i + np.repeat([1, rng.integers(2, 70), rng.integers(70, n // 3)], n)) % n
    half = sp.csr_array((rng.integers(1, 9, i.size) + 0.0, (i, j)), (n, n))
    shift, wind = pick(rng, (0, 0), (0, 0), (1, 0), (1e-3, 0), (1e-6, 0), (-0.5, 0), (0.1, 0.5))
    edges = half * (1 + wind) + half.T
    A = sp.diags_array(edges.sum(axis=1) + shift) - edges
    return A, None if shift else np.ones((n, 1))


def _scale(rng, dtype):
    """Mostly 1; otherwise a power of two anywhere in the type's range."""
    limit = np.finfo(dtype).maxexp - 12
    return 2.0 ** int(rng.integers(-limit - 20, limit)) if rng.random() < 0.25 else 1.0


def draw(rng, n, dtype=None, width=(), kinds=KINDS):
    dtype = dtype or pick(rng, *TYPES)
    A, null = pick(rng, *kinds)(rng, n, dtype)
    b = normal(rng, (n, *width), np.result_type(dtype, float))
    mixed = b if null is None else null @ b[: null.shape[1]]
    b = pick(rng, b, b, b, A @ b, A @ b, np.ones_like(b), mixed, b * (rng.random(b.shape) < 0.2))
    scale = _scale(rng, dtype) * pick(rng, 1, 1, 1, -1)
    guess = (normal(rng, b.shape, dtype) * _scale(rng, dtype)).astype(dtype)
    limits = {
        "rtol": pick(rng, 1e-2, 1e-5, 1e-5, 1e-8, 1e-12, 2 * float(np.finfo(dtype).eps), 0),
        "atol": pick(rng, 0, 0, 0, 1e-6),
        "maxiter": pick(rng, None, None, None, int(rng.integers(2 * min(n, 50)))),
    }
    # Entries that underflow lose the null space.
    keeps_null = abs(scale) > np.finfo(dtype).tiny ** 0.5 and rng.random() < 0.5
    return Case(
        (A * scale).astype(dtype),
        (b * _scale(rng, dtype)).astype(dtype),
        pick(rng, None, None, guess, "Mb"),
        null if keeps_null else None,
        limits,
    )


def _norm(x):
    """With no overflow, also where long double is double."""
    sizes = abs(x)
    top = sizes.max(initial=0)
    return top and top * np.sqrt(np.sum((sizes / top) ** 2))


def assert_truthful(result, case, b, x, products_in=float):
    """The verdict agrees with b - A x in long double, but for the rounding of a fresh product.

    That is summed in double, unless the caller's own function makes it.
    """
    assert np.isfinite(x).all()
    assert result.converged == (result.info == 0) == (result.reason == "converged")
    own, wide = np.finfo(x.dtype), np.result_type(x.dtype, np.longdouble)
    A, b, x = case.A.astype(wide), b.astype(wide), x.astype(wide)
    terms = _norm(abs(A) @ abs(x) + abs(b))
    rounding = 4 * np.finfo(products_in).eps * terms + 2 * len(b) * own.smallest_subnormal
    if case.nullspace is not None:
        Q = case.nullspace / np.linalg.norm(case.nullspace, axis=0)
        rounding += 16 * own.eps * _norm(b)
        b = b - Q @ (Q.conj().T @ b)
    found = _norm(b - A @ x)
    tolerance = max(case.limits["rtol"] * _norm(b), case.limits["atol"])
    if result.converged:
        assert found <= tolerance * (1 + 4 * own.eps) + rounding
    elif x.any() and np.isnan(result.error):  # zero may stand in for an x that went astray
        assert found >= tolerance * (1 - 4 * own.eps) - rounding
