"""Small well-conditioned matrices of each kind of symmetry."""

import numpy as np
import scipy.sparse as sp

from support.models import P, diagonal, random, typed


def definite(m, dtype=float):
    return typed(P(m) + diagonal(np.linspace(1, 2, m * m)), dtype)


def indefinite(m, dtype=float):
    """Its diagonal has both signs."""
    signs = np.where(np.arange(m * m) % 3, 1, -1)
    return typed(P(m) + diagonal(6 * signs - 4), dtype)


def shifted(m, dtype=float):
    """Indefinite, though its diagonal is positive."""
    links = 9.0 * (np.arange(m * m - 1) % 2 == 0)
    pairs = sp.diags_array([links, links], offsets=[-1, 1])
    return typed(P(m) / 2 + pairs, dtype)


def saddle(m, dtype=float):
    """It ends in a block of zeros."""
    B = 3 * (sp.eye_array(m, m * m) - sp.eye_array(m, m * m, k=m))
    return typed(sp.bmat([[definite(m), B.T], [B, None]]), dtype)


def symmetric(m, dtype=complex):
    """Not Hermitian, if the type is complex."""
    A = definite(m) * (1 + 0.5j) + 1j * diagonal(random(m * m) ** 2)
    return sp.csr_array(A.astype(dtype) if np.dtype(dtype).kind == "c" else A.real.astype(dtype))


def unsymmetric(m, dtype=float):
    A = definite(m, dtype)
    A.data += 0.3 * random(A.nnz, dtype)
    return sp.csr_array(A + (0.5 * sp.eye_array(m * m, k=2)).astype(dtype))


def scrambled(m, dtype=float):
    """Its rows are shuffled, so that most of its diagonal is zero."""
    return unsymmetric(m, dtype)[np.random.default_rng(0).permutation(m * m)]


KINDS = [definite, indefinite, shifted, saddle, symmetric, unsymmetric, scrambled]
