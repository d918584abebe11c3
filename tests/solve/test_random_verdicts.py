"""On more than 10,000 systems, `converged` says what an independent residual says."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from support import systems
from support.chance import SEED, TYPES, how_many, pick
from support.definite import BUILDERS
from support.systems import assert_truthful, draw

import pykernels as pk

pytestmark = pytest.mark.filterwarnings(
    "ignore::pykernels.ConvergenceWarning", "ignore::pykernels.AccuracyWarning"
)

NAMES = (None, "jacobi", "ic", "amg", "cholesky", "auto")
ENOUGH = 40  # results, to judge the share that converged


def search(count, trial):
    """Run trial(rng), which returns its results, and require many of both verdicts."""
    reasons = Counter()
    k = 0
    while k < how_many(count) or reasons.total() < ENOUGH:
        try:
            reasons.update(result.reason for result in trial(np.random.default_rng([SEED, k])))
        except Exception as error:
            error.add_note(f"in trial {k} of seed {SEED}")
            raise
        k += 1
    assert 0.2 < reasons["converged"] / reasons.total() < 0.85
    return reasons


def any_M(rng, case, names=NAMES):
    n, choice = len(case.b), rng.random()
    if choice < 0.12:  # the caller's own, and seldom sound
        return pick(rng, *systems.KINDS)(rng, n, case.b.dtype)[0].astype(case.b.dtype)
    if choice < 0.18 and n % 3 == 0 and names is NAMES:
        return BUILDERS[pick(rng, "blocks", "ic2")](case.A)
    return pick(rng, *names)


def any_form(rng, A):
    return sp.csr_array(A) if rng.random() < 0.5 else A


def solved(case, A, M, products_in=float, **options):
    result = pk.cg(A, case.b, case.x0, M=M, nullspace=case.nullspace, **case.limits, **options)
    assert_truthful(result, case, case.b, result.x, products_in)
    return [result]


def solved_by_columns(case, A, M, **options):
    result = pk.Solver(A, M, nullspace=case.nullspace, **options).solve(
        case.b, case.x0, **case.limits
    )
    for column, b, x in zip(result.columns, case.b.T, result.x.T, strict=True):
        assert_truthful(column, case, b, x)
    assert result.converged == all(column.converged for column in result.columns)
    return result.columns


@pytest.mark.parametrize("reason", ["converged", "maxiter"])
def test_a_search_that_meets_one_verdict_alone_fails(reason):
    with pytest.raises(AssertionError):
        search(1, lambda rng: [SimpleNamespace(reason=reason)])


def test_small_systems():
    def trial(rng):
        case = draw(rng, pick(rng, 1, 2, 3, 4, 6, 9, 17, 30))
        return solved(case, any_form(rng, case.A), any_M(rng, case))

    assert set(search(5500, trial)) == set(pk.Reason) - {"stopped", "breakdown"}


def test_matrix_free():
    def trial(rng):
        case = draw(rng, rng.integers(1, 13))

        def matvec(x):
            with np.errstate(all="ignore"):
                return case.A @ x

        A = pk.operator(matvec, len(case.b), case.b.dtype, diagonal=case.A.diagonal())
        return solved(case, A, any_M(rng, case, NAMES[:2]), case.b.dtype)

    search(800, trial)


def test_several_columns():
    def trial(rng):
        case = draw(rng, pick(rng, 3, 12, 48), width=(rng.integers(2, 11),))
        return solved_by_columns(case, any_form(rng, case.A), any_M(rng, case))

    search(300, trial)


@pytest.mark.unsanitized
def test_large_systems(threads):
    """Tuned layouts, the merged recurrence, several levels of multigrid, and multivectors."""

    def trial(rng):
        rng = rng.spawn(threads)[-1]
        width = pick(rng, (), (), (), (8,))
        case = draw(rng, rng.integers(400, 2000 if width else 9000), None, width, [systems.large])
        case.limits["maxiter"] = case.limits["maxiter"] or 300
        return (solved_by_columns if width else solved)(case, case.A, pick(rng, *NAMES))

    search(15, trial)


def solved_in_a_batch(rng, count, backend):
    dtype, guesses = pick(rng, *TYPES), rng.random() < 0.5
    cases = [draw(rng, rng.integers(1, 20), dtype) for _ in range(count)]
    x0 = [case.x0 if isinstance(case.x0, np.ndarray) else case.b for case in cases]
    matrices, rhs = [any_form(rng, case.A) for case in cases], [case.b for case in cases]
    options = {"M": pick(rng, None, "jacobi"), "backend": backend, **cases[0].limits}
    results = pk.cg_batch(matrices, rhs, x0 if guesses else None, **options)
    for case, result in zip(cases, results, strict=True):
        judged = case._replace(nullspace=None, limits=cases[0].limits)
        assert_truthful(result, judged, case.b, result.x)
    return results


def test_batches():
    search(100, lambda rng: solved_in_a_batch(rng, 30, None))


@pytest.mark.unsanitized
def test_on_a_gpu(gpu):
    def trial(rng):
        case = draw(rng, rng.integers(1, 7))
        M = any_M(rng, case, (None, "jacobi", "amg"))
        alone = solved(case, any_form(rng, case.A), M, backend=gpu)
        return [*alone, *solved_in_a_batch(rng, 2, gpu)]

    search(8, trial)
