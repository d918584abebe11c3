"""The spectrum that CG has seen, from its own coefficients."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from pykernels._arrays import Array


def extreme_eigenvalues(steps: Array) -> tuple[float, float]:
    """Of M A in size, from rows of (residual, alpha, beta) up to the first restart; or NaN."""
    alpha, beta = steps[1:, 1], steps[1:, 2]
    restarts = np.flatnonzero(beta[1:] <= 0)
    count = restarts[0] + 1 if restarts.size else alpha.size
    if count == 0:
        return math.nan, math.nan
    unit, alpha, beta = abs(float(alpha[0])), alpha[:count] / alpha[0], beta[1:count]
    diagonal, beside = 1 / alpha + np.append(0, beta / alpha[:-1]), np.sqrt(beta) / alpha[:-1]
    low, high = (
        float(eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(k, k))[0])
        for k in (0, count - 1)
    )
    return low / unit, high / unit
