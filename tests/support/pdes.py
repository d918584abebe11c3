"""The discretised equations that preconditioners are judged on."""

import runpy
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from support.models import P, T, diagonal

_WORKLOADS = runpy.run_path(str(Path(__file__).resolve().parents[2] / "benchmarks/workloads.py"))
poisson, elasticity, elasticity_nodes, neighbours = (
    _WORKLOADS[name] for name in ("poisson", "elasticity", "elasticity_nodes", "neighbours")
)


def anisotropic(m, weights):
    """Diffusion on a grid, with a coefficient for each axis."""
    A = weights[0] * T(m)
    for weight in weights[1:]:
        A = sp.kronsum(A, weight * T(m))
    return sp.csr_array(A)


def jumping(m, dimension, patch, contrast):
    """Finite volumes, with coefficients of 1 and `contrast` on a chequerboard of patches."""
    cells = np.indices((m,) * dimension).reshape(dimension, -1)
    k = np.where((cells // patch).sum(axis=0) % 2, contrast, 1.0)
    faces = sp.coo_array(poisson(m, dimension))
    i, j = faces.row, faces.col
    flux = sp.csr_array((np.where(i == j, 0, 2 * k[i] * k[j] / (k[i] + k[j])), (i, j)))
    return sp.csr_array(diagonal(flux.sum(axis=1) + 2 * k * (cells[0] == 0)) - flux)


def floating(m):
    """P(m) with no boundary condition: the constants are its null space."""
    return sp.csr_array(P(m) - diagonal(P(m).sum(axis=1)))


def with_fixed(A, fixed, columns_too=True):
    """A with identity rows where the mask is set."""
    free = diagonal(~fixed)
    return sp.csr_array((free @ A @ free if columns_too else free @ A) + diagonal(fixed))
