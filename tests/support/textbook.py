"""Answers from NumPy and SciPy alone."""

import numpy as np
import scipy.sparse as sp


def iterate(A, B, steps, M=None):
    """Each column's x after some steps of CG from zero, in double precision."""
    R = B.astype(np.result_type(B, float))
    X, P, previous = np.zeros_like(R), np.zeros_like(R), 1
    for _ in range(steps):
        Z = R if M is None else M @ R
        rz = np.sum(R.conj() * Z, axis=0).real
        P, previous = Z + rz / previous * P, rz
        Q = A @ P
        alpha = rz / np.sum(P.conj() * Q, axis=0).real
        X, R = X + alpha * P, R - alpha * Q
    return X


def jacobi(A):
    return sp.diags_array(1 / A.diagonal().real.astype(float))


def pattern_of_levels(A, fill):
    """The textbook rule: eliminating k gives (i, j) the level of (i, k) + (k, j) + 1."""
    level = np.where(A != 0, 0, np.inf)
    for k in range(len(A)):
        column = np.where(level[k + 1 :, k] <= fill, level[k + 1 :, k], np.inf)
        row = np.where(level[k, k + 1 :] <= fill, level[k, k + 1 :], np.inf)
        level[k + 1 :, k + 1 :] = np.minimum(level[k + 1 :, k + 1 :], column[:, None] + row + 1)
    return level <= fill


def factor_on(A, pattern):
    L = A.copy()
    for k in range(len(A)):
        L[k:, k] /= np.sqrt(L[k, k])
        rest = slice(k + 1, None)
        L[rest, rest] -= np.outer(L[rest, k], L[rest, k].conj()) * pattern[rest, rest]
    return np.tril(L)


def lu_on(A, pattern):
    """The product of the factors that Gaussian elimination leaves, if it keeps to the pattern."""
    F = A.astype(np.result_type(A, float))
    for k in range(len(A)):
        rest = slice(k + 1, None)
        F[rest, k] /= F[k, k]
        F[rest, rest] -= np.outer(F[rest, k], F[k, rest]) * pattern[rest, rest]
    return (np.tril(F, -1) + np.eye(len(A))) @ np.triu(F)


def assert_near(found, expected, units):
    """In every entry, to so many roundings of the largest."""
    assert found.shape == expected.shape
    bound = units * np.finfo(found.dtype).eps * abs(expected).max(initial=0)
    assert abs(found - expected).max(initial=0) <= bound
