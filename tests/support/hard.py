"""The benchmarks' systems on which a multigrid for the constants fails. They need scikit-fem."""

import runpy
import sys

from support import TESTS
from support.models import diagonal, random

sys.path.append(str(TESTS.parent / "benchmarks"))
_FIELD = runpy.run_path(str(TESTS.parent / "benchmarks/field.py"))
beam, effects, hubs, ratings, stretched, tail, topology = (
    _FIELD[name] for name in ("beam", "effects", "hubs", "ratings", "stretched", "tail", "topology")
)


def in_units(A, units):
    return (diagonal(units) @ A @ diagonal(units)).tocsr()


def rescaled(A):
    return in_units(A, 10 ** (0.5 * random(A.shape[0])))
