"""Systems whose residual says little about their error, and the solution of each as it is stored.

`run(number)` solves one, and gives a record that can be tabulated.
"""

import warnings
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import scipy.sparse as sp
from scipy.ndimage import gaussian_filter
from scipy.sparse.linalg import splu

import pykernels as pk
from pykernels._api import cg
from support import chance
from support.chance import pick
from support.checks import error
from support.models import balanced, diagonal, typed

LARGE_EVERY = 100  # one case in so many is a 3-D grid, on which a factor is dear


class Draft(NamedTuple):
    """In double precision. `shape` is that of the grid, if the unknowns lie on one."""

    A: Any
    shape: tuple
    load: Any = 0.0  # what the boundary values or the penalties add to b
    units: Any = 1.0  # of the unknowns
    parts: Any = None  # each row's component, if A is singular on each
    b: Any = None


def edges_of(shape):
    """The two ends of each edge of a grid."""
    nodes = np.arange(np.prod(shape)).reshape(shape)
    lines = [np.moveaxis(nodes, axis, 0) for axis in range(len(shape))]
    return tuple(np.concatenate([line[cut].ravel() for line in lines]) for cut in np.s_[:-1, 1:])


def network(n, i, j, weights):
    """The Laplacian of these edges."""
    edges = sp.coo_array((weights * np.ones(len(i)), (i, j)), (n, n))
    edges = sp.csr_array(edges + edges.T)
    return sp.csr_array(diagonal(edges.sum(axis=1)) - edges)


def face(shape, end):
    mask = np.zeros(shape)
    mask[end] = 1
    return mask.ravel()


def harmonic_means(k):
    i, j = edges_of(k.shape)
    return i, j, 2 / (1 / k.flat[i] + 1 / k.flat[j])


def finite_volumes(k, ends=(0, -1)):
    """A and b for cells of conductivity k, held at 1 on the first face and at 0 on the last."""
    held = 2 * k.ravel() * sum(face(k.shape, end) for end in ends)
    return network(k.size, *harmonic_means(k)) + diagonal(held), 2 * k.ravel() * face(k.shape, 0)


def smooth(rng, shape):
    """A few of the lowest cosines."""
    axes = np.meshgrid(*((np.arange(m) + 0.5) / m for m in shape), indexing="ij")
    waves = (np.prod([np.cos(np.pi * rng.integers(3) * s) for s in axes], axis=0) for _ in range(3))
    return sum(rng.standard_normal() * wave for wave in waves).ravel()


def cells(rng, shape):
    return 1.0 * (rng.random(shape) < rng.uniform(0.2, 0.8))


def layers(rng, shape):
    axis = pick(rng, 0, rng.integers(len(shape)))
    of_layer = np.cumsum(rng.random(shape[axis]) < rng.uniform(2, 8) / shape[axis]) % 2
    return 1.0 * of_layer[np.indices(shape)[axis]]


def inclusions(rng, shape):
    inside = np.zeros(shape)
    for _ in range(rng.integers(1, 7)):
        corner = [rng.integers(m) for m in shape]
        inside[tuple(slice(c, c + 1 + m // 5) for c, m in zip(corner, shape, strict=True))] = 1
    return pick(rng, inside, 1 - inside)


def lognormal(rng, shape):
    field = gaussian_filter(rng.standard_normal(shape), rng.uniform(0.03, 0.15) * max(shape))
    return (field - field.min()) / np.ptp(field)


PATTERNS = cells, layers, inclusions, lognormal


def contrast(pattern):
    def family(rng, shape, ratio):
        A, b = finite_volumes(ratio ** -pattern(rng, shape), pick(rng, (0, -1), (0,)))
        return Draft(A, shape, b, b=pick(rng, b, None))

    return family


def mild(rng, shape):
    return finite_volumes(pick(rng, np.ones(shape), rng.uniform(0.5, 2, shape)))[0]


def weak_links(rng, shape, ratio):
    """Short chains hang from an easy system, each by one weak edge, and may bear no load."""
    n, extra = np.prod(shape), rng.integers(1, 12)
    is_first = np.append(True, rng.random(extra - 1) < 0.3)
    rows = n + np.arange(extra)
    above = np.where(is_first, rng.integers(n, size=extra), rows - 1)
    body = mild(rng, shape) + pick(rng, 0, 1) * sp.eye_array(n)
    A = sp.block_diag([body, sp.csr_array((extra, extra))])
    A = A + network(n + extra, rows, above, np.where(is_first, 1 / ratio, 1))
    b = np.append(pick(rng, 1 + smooth(rng, shape), rng.standard_normal(n)), np.zeros(extra))
    return Draft(A, (n + extra,), b=pick(rng, b, b, None))


def weak_ground(rng, shape, ratio):
    n = np.prod(shape)
    ground = pick(rng, np.ones(n), face(shape, 0), np.arange(n) == rng.integers(n)) / ratio
    A = network(n, *harmonic_means(rng.uniform(0.5, 2, shape))) + diagonal(ground)
    return Draft(A, shape, ground)


def penalties(rng, shape, ratio):
    n = np.prod(shape)
    heavy = ratio * pick(rng, face(shape, 0) + face(shape, -1), rng.random(n) < 0.05)
    return Draft(mild(rng, shape) + diagonal(heavy), shape, heavy * smooth(rng, shape))


def ties(rng, shape, ratio):
    """Penalties off the diagonal: x_i - x_j = gap."""
    n = np.prod(shape)
    i, j = rng.choice(n, (2, rng.integers(1, 2 + n // 10)), replace=False)
    load, gaps = np.zeros(n), pick(rng, 0, 1, 1) * rng.standard_normal(len(i))
    load[i], load[j] = ratio * gaps, -ratio * gaps
    return Draft(mild(rng, shape) + network(n, i, j, ratio), shape, load)


def mixed_units(rng, shape, ratio):
    n = np.prod(shape)
    kinds = pick(rng, np.arange(n) % 3, np.sort(rng.integers(3, size=n)), np.arange(n))
    units = (ratio ** rng.uniform(-0.5, 0.5, n))[kinds]
    return Draft(diagonal(units) @ mild(rng, shape) @ diagonal(units), shape, units=units)


def regression(rng, shape, ratio):
    """Normal equations: a polynomial far from the origin, or columns that are nearly dependent."""
    rows, columns = rng.integers(40, 200), rng.integers(2, 30)
    if rng.random() < 0.5:
        degree = rng.integers(1, 4)
        X = np.vander(np.linspace(0, 1, rows) + ratio ** (0.25 / degree), degree + 1)
    else:
        X = rng.standard_normal((rows, columns)) / np.sqrt(ratio)
        X += rng.standard_normal((rows, 1 + columns // 3)) @ rng.random((1 + columns // 3, columns))
    y = X @ rng.standard_normal(X.shape[1]) + pick(rng, 0, 0.01, 1) * rng.standard_normal(rows)
    return Draft(sp.csr_array(X.T @ X), (X.shape[1],), b=X.T @ y)


def smoothing(rng, shape, ratio):
    """Normal equations: a fit to some of the nodes, with a penalty on the curvature."""
    n = np.prod(shape)
    L, seen = network(n, *edges_of(shape), 1), rng.random(n) < pick(rng, 0.2, 1)
    seen[0] = True
    b = seen * (smooth(rng, shape) + 0.1 * rng.standard_normal(n))
    return Draft(diagonal(seen) + ratio * (L @ L if n < 5000 else L), shape, b=b)


def singular(rng, shape, ratio):
    """The weights are whole numbers, so that the stored rows sum to zero exactly."""
    i, j, weights = harmonic_means(ratio ** pick(rng, *PATTERNS)(rng, shape))
    parts = np.indices(shape)[0].ravel() * pick(rng, 1, 1, 2, 3) // shape[0]
    A = network(parts.size, i, j, np.round(weights) * (parts[i] == parts[j]))
    return Draft(A * 2.0 ** -rng.integers(30), shape, parts=parts)


FAMILIES = {pattern.__name__: contrast(pattern) for pattern in PATTERNS} | {
    family.__name__: family
    for family in (
        *(weak_links, weak_ground, penalties, ties, mixed_units),
        *(regression, smoothing, singular),
    )
}


def draw_shape(rng, is_large):
    if is_large:
        return tuple(rng.integers(25, 30, 3))
    dimensions, least, most = pick(rng, (1, 4, 30), (1, 30, 1500), (2, 4, 45), (3, 4, 12))
    return tuple(rng.integers(least, most, dimensions))


def draw_load(rng, draft):
    """The kind of b, and b."""
    n = draft.A.shape[0]
    if draft.b is not None:
        return "own", draft.b
    kind = pick(rng, "random", "smooth", "point", "product")
    if kind == "product":
        x = pick(rng, rng.standard_normal(n), 1 + smooth(rng, draft.shape)) / draft.units
        return kind, draft.A @ x
    point = 1.0 * (np.arange(n) == rng.integers(n))
    b = {"random": rng.standard_normal(n), "smooth": smooth(rng, draft.shape), "point": point}[kind]
    return kind, b * draft.units ** pick(rng, 0, 1) + draft.load


def direct(A, parts, is_definite):
    """SuperLU's solve, in A's type. Where A is singular: one node held, and the means removed."""
    free = np.ones(A.shape[0], bool)
    if parts is not None:
        free[np.unique(parts, return_index=True)[1]] = False
    symmetric = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    held = sp.csc_array(A[free][:, free])
    factor = splu(held, "MMD_AT_PLUS_A", **symmetric) if is_definite else splu(held)

    def solve(b):
        x = np.zeros(len(b), A.dtype)
        x[free] = factor.solve((b if parts is None else balanced(b, parts)).astype(A.dtype)[free])
        return x if parts is None else balanced(x, parts).astype(A.dtype)

    return solve


def reference(A, b, parts=None, within=1e-9, is_definite=True):
    """The solution of the stored system, or None, and SuperLU's error in the stored precision.

    It has settled when the corrections are under `within`, or 1% of that error.
    """
    double, extended = (np.result_type(A.dtype, kind) for kind in (float, np.longdouble))
    try:
        solve = direct(A.astype(double), parts, is_definite)
    except RuntimeError:
        return None, np.inf
    wide, load = A.astype(extended), b.astype(extended)
    load = load if parts is None else balanced(load, parts)
    first = solve(load)
    x, steps = first.astype(extended), []
    if not np.linalg.norm(load) > 1e-3 * np.linalg.norm(b):  # b was all in the nullspace
        return None, np.inf
    for _ in range(8):
        step = solve(load - wide @ x)
        x += step
        steps.append(np.linalg.norm(step) / np.linalg.norm(x))
    try:
        theirs = error(first if A.dtype == double else direct(A, parts, is_definite)(b), x)
    except RuntimeError:
        theirs = np.inf
    has_settled = max(steps[-3:]) <= max(within, min(theirs / 100, 1e-4))
    return x.astype(double) if has_settled else None, theirs if theirs >= 0 else np.inf


class Case(NamedTuple):
    family: str
    ratio: float
    load: str
    start: str
    A: Any
    b: Any
    options: dict  # for pk.solve
    exact: Any  # None if the reference did not settle
    superlu: float


def draw_start(rng, draft, exact, options, dtype):
    """The kind of start. It adds any guess to the options."""
    start = "zero" if exact is None or rng.random() < 0.75 else pick(rng, "smooth", "rough")
    if start != "zero":
        off = smooth(rng, draft.shape) if start == "smooth" else rng.standard_normal(len(exact))
        off = off * 10 ** rng.uniform(-6, 0) * np.linalg.norm(exact) / np.linalg.norm(off)
        options["x0"] = (exact + off).astype(dtype)
    return start


def draw(number):
    rng = np.random.default_rng([chance.SEED, number])
    dtype = chance.TYPES[rng.choice(4, p=[0.6, 0.28, 0.08, 0.04])]
    family, is_single = pick(rng, *FAMILIES), np.finfo(dtype).bits == 32
    ratio = 10 ** rng.uniform(0, 12 if not is_single else 6 if family == "singular" else 8)
    draft = FAMILIES[family](rng, draw_shape(rng, (number + 1) % LARGE_EVERY == 0), ratio)
    (load, b), n = draw_load(rng, draft), draft.A.shape[0]
    A = sp.csr_array((draft.A + draft.A.T) / 2)
    if dtype.kind == "c" and draft.parts is None:
        A, b = typed(A, complex), b * np.array([1, 1j, -1, -1j])[np.arange(n) % 4]
    A, b = A.astype(dtype), (b * (0.6 + 0.8j if dtype.kind == "c" else 1)).astype(dtype)
    options = {"M": pick(rng, None, "jacobi", "ic", "amg", "cholesky", "auto", "auto", "auto")}
    if options["M"] != "auto" and n > 500:
        options["maxiter"] = 5000
    if rng.random() < 0.15:
        options["rtol"] = pick(rng, 1e-4, 1e-5) if is_single else pick(rng, 1e-5, 1e-6, 1e-10)
    if draft.parts is not None:
        options["nullspace"] = pick(rng, "components", np.eye(draft.parts.max() + 1)[draft.parts])
    with np.errstate(all="ignore"):
        exact, superlu = reference(A, b, draft.parts)
    start = draw_start(rng, draft, exact, options, dtype)
    return Case(family, ratio, load, start, A, b, options, exact, superlu)


class Record(NamedTuple):
    number: int
    family: str
    ratio: float
    load: str
    start: str
    M: Any
    dtype: str
    n: int
    rtol: float
    superlu: float  # its error
    outcome: str = "dropped"  # or "returned", "warned", "refused"
    error: float = np.nan
    estimate: float = np.nan
    iterations: int = 0
    preconditioner: str = ""
    message: str = ""
    misses_own_rtol: bool = False  # as the exact x does too, once it is rounded

    @property
    def fault(self):
        """Which of the two promises was broken, or None."""
        if self.outcome == "returned" and not self.error <= max(
            1000 * self.rtol, 100 * self.superlu
        ):
            return "silently wrong"
        is_owed = self.M == "auto" and self.superlu <= 1e-6 and not self.misses_own_rtol
        if self.outcome == "refused" and is_owed:
            return "needlessly refused"
        return None


def _outcome(case):
    with (
        warnings.catch_warnings(record=True) as caught,
        mock.patch.object(cg, "accepted", wraps=cg.accepted) as spy,  # to see the Result
    ):
        warnings.simplefilter("always")
        try:
            pk.solve(case.A, case.b, **case.options)
            said = [str(w.message) for w in caught if issubclass(w.category, pk.AccuracyWarning)]
            found = {"outcome": "warned" if said else "returned", "message": " ".join(said)}
        except (pk.ConvergenceError, ValueError) as failure:
            found = {"outcome": "refused", "message": str(failure)}
    rounded = case.exact.astype(case.b.dtype).astype(case.exact.dtype)
    floor = np.linalg.norm(abs(case.A) @ abs(rounded)) * np.finfo(case.b.dtype).eps
    found["misses_own_rtol"] = floor > case.options.get("rtol", np.inf) * np.linalg.norm(case.b)
    if spy.called:
        result = spy.call_args.args[0]
        found["error"] = error(result.x, case.exact)
        found["estimate"] = getattr(result, "error", np.nan)
        found |= {"iterations": result.iterations, "preconditioner": result.preconditioner}
    return found


def record_of(number, case):
    rtol = case.options.get("rtol", 1e-5 if np.finfo(case.b.dtype).bits == 32 else 1e-8)
    facts = *case[:4], case.options["M"], case.b.dtype.name, len(case.b), rtol, case.superlu
    return Record(number, *facts, **({} if case.exact is None else _outcome(case)))


def run(number):
    return record_of(number, draw(number))
