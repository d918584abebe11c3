"""Unsymmetric model matrices, built with NumPy and SciPy alone."""

import numpy as np
import scipy.sparse as sp

from support.models import P, T, diagonal


def _behind(m):
    return sp.eye_array(m) - sp.eye_array(m, k=-1)


def swirling(m, peclet, upwind=True):
    """Diffusion in a recirculating wind on an m x m grid. `peclet` is a cell's, at most."""
    x, y = np.pi * (np.indices((m, m)).reshape(2, -1) + 1) / (m + 1)
    winds = peclet * np.sin(x) * np.cos(y), -peclet * np.cos(x) * np.sin(y)
    A, eye = P(m), sp.eye_array(m)
    ways = (lambda D: sp.kron(D, eye)), (lambda D: sp.kron(eye, D))
    for wind, along in zip(winds, ways, strict=True):
        A = A + diagonal(wind) @ along(_behind(m) - _behind(m).T) / 2
        A = A + diagonal(upwind * abs(wind)) @ along(T(m)) / 2
    return sp.csr_array(A).sorted_indices()


def tandem(m):
    """The times to empty two queues of m places: a Markov chain, with an unsymmetric pattern."""
    up, down, eye = sp.eye_array(m, k=1), sp.eye_array(m, k=-1), sp.eye_array(m)
    rates = sp.kron(up, eye) + 1.2 * sp.kron(down, up) + 1.3 * sp.kron(eye, down)
    A = sp.csr_array(diagonal(rates.sum(axis=1)) - rates)[1:, 1:]
    A.eliminate_zeros()
    return A.sorted_indices()
