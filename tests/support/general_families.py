"""As families.py, for systems that are indefinite, unsymmetric or complex symmetric."""

import numpy as np
import scipy.sparse as sp

from support import chance, families
from support.chance import pick
from support.families import Case, Draft, edges_of, face, mild, network
from support.models import diagonal


def any_definite(rng, shape, ratio):
    family = pick(
        rng, *(name for name in families.FAMILIES if name not in ("singular", "regression"))
    )
    return families.FAMILIES[family](rng, shape, ratio)


def flux(shape, velocity):
    """Upwind transport along each edge, at its own velocity."""
    n, (i, j) = np.prod(shape), edges_of(shape)
    source, target = np.where(velocity > 0, i, j), np.where(velocity > 0, j, i)
    inflow = sp.csr_array((abs(velocity), (target, source)), (n, n))
    return diagonal(inflow.sum(axis=1)) - inflow


def convection(rng, shape, ratio):
    i, _ = edges_of(shape)
    wind = ratio ** rng.uniform(0, 0.3) * pick(rng, np.ones(i.size), families.smooth(rng, shape)[i])
    upwind = flux(shape, wind)
    return Draft(mild(rng, shape) + pick(rng, upwind, (upwind - flux(shape, -wind)) / 2), shape)


def drift(rng, shape, ratio):
    """A Markov chain that drifts away from its only exit, which it takes `ratio` steps to find."""
    i, j = edges_of(shape)
    speed = (ratio ** (1 / shape[0]) - 1) * (j - i == np.prod(shape[1:]))
    A = network(np.prod(shape), i, j, 1) + flux(shape, -speed) + diagonal(face(shape, 0))
    return Draft(pick(rng, A, A.T), shape)


def skewed(rng, shape, ratio):
    """Any definite system, with its links a little or a lot stronger one way."""
    draft = any_definite(rng, shape, ratio)
    links = sp.triu(draft.A, 1) * 10 ** rng.uniform(-9, -0.5)
    return draft._replace(A=draft.A + links - diagonal(links.sum(axis=1)))


def kept_columns(rng, shape, ratio):
    draft = any_definite(rng, shape, ratio)
    is_fixed = rng.random(draft.A.shape[0]) < pick(rng, 0.001, 0.1)
    is_fixed[0] = True
    return draft._replace(A=pick(rng, 1, -1) * diagonal(~is_fixed) @ draft.A + diagonal(is_fixed))


def constraints(rng, n):
    i, j = rng.choice(n, (2, rng.integers(1, 2 + n // 5)), replace=False)
    rows = np.tile(np.arange(i.size), 2)
    return sp.csr_array((rng.uniform(0.5, 2, 2 * i.size), (rows, np.r_[i, j])), (i.size, n))


def saddle(rng, shape, ratio):
    K, B = mild(rng, shape) * ratio ** pick(rng, -1, 0, 1), constraints(rng, np.prod(shape))
    C = pick(rng, None, None, -sp.eye_array(B.shape[0]) / ratio)
    A = sp.bmat([[pick(rng, K, K, K + sp.triu(K, 1) / 4), B.T], [B, C]])
    return Draft(A, A.shape[:1])


def barrier(rng, shape, ratio):
    n, L = np.prod(shape), mild(rng, shape)
    weights = diagonal(ratio ** rng.uniform(-0.5, 0.5, n))
    return Draft(sp.bmat([[weights, L], [L, -sp.eye_array(n) / ratio]]), (2 * n,))


def resonance(rng, shape, ratio):
    """A shift that misses one of a free grid's eigenvalues by 1 / ratio."""
    waves = rng.integers(1, np.minimum(shape, pick(rng, 3, 1000)))
    shift = np.sum(2 - 2 * np.cos(np.pi * waves / np.array(shape))) + pick(rng, 1, -1) / ratio
    n = np.prod(shape)
    return Draft(network(n, *edges_of(shape), 1) - shift * sp.eye_array(n), shape)


def waves(rng, shape, ratio):
    """Complex symmetric."""
    losses = 1j * pick(rng, face(shape, 0), np.ones(np.prod(shape))) / ratio
    return Draft(mild(rng, shape) + diagonal(losses - rng.uniform(0, 2)), shape)


def shuffled(rng, shape, ratio):
    """Equations in another order than their unknowns, and each in its own units."""
    n = np.prod(shape)
    rows, units = ratio ** rng.uniform(-0.5, 0.5, (2, n)) ** pick(rng, 1, 3)
    A = sp.csr_array(diagonal(rows) @ convection(rng, shape, 10).A @ diagonal(units))
    return Draft(A[rng.permutation(n)], shape)


def scattered(rng, shape, ratio):
    """No structure at all, as in a chemical plant."""
    n = min(np.prod(shape), 600)
    columns = np.r_[rng.permutation(n), rng.integers(n, size=2 * n)]
    values = rng.standard_normal(3 * n) * ratio ** rng.uniform(-0.15, 0.15, 3 * n)
    return Draft(sp.csr_array((values, (np.tile(np.arange(n), 3), columns)), (n, n)), (n,))


FAMILIES = {
    family.__name__: family
    for family in (
        *(convection, drift, skewed, kept_columns, shuffled, scattered),
        *(saddle, barrier, resonance, waves),
    )
}


def draw(number):
    rng = np.random.default_rng([chance.SEED, number, 1])
    dtype, family = chance.TYPES[rng.choice(4, p=[0.6, 0.2, 0.15, 0.05])], pick(rng, *FAMILIES)
    ratio = 10 ** rng.uniform(0, 7 if np.finfo(dtype).bits == 32 else 12)
    is_large = (number + 1) % families.LARGE_EVERY == 0 and family in ("convection", "drift")
    draft = FAMILIES[family](rng, families.draw_shape(rng, is_large), ratio)
    dtype = np.result_type(dtype, np.complex64) if family == "waves" else dtype
    (load, b), n = families.draw_load(rng, draft), draft.A.shape[0]
    phases = diagonal(np.exp(1j * rng.random(n)) if dtype.kind == "c" else np.ones(n))
    A = phases @ draft.A @ (phases if family == "waves" else phases.conj())
    A, b = sp.csr_array(A, dtype=dtype), (phases @ b).astype(dtype)
    options = {"M": pick(rng, None, "jacobi", "ilu", "amg", "lu", "auto", "auto", "auto")}
    if options["M"] != "auto":
        options |= {"method": pick(rng, "auto", "auto", "gmres", "bicgstab"), "maxiter": 2000}
    with np.errstate(all="ignore"):
        exact, superlu = families.reference(A, b, is_definite=False)
    start = families.draw_start(rng, draft, exact, options, dtype)
    return Case(family, ratio, load, start, A, b, options, exact, superlu)


def run(number):
    return families.record_of(number, draw(number))
