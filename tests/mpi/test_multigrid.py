"""Multigrid is one hierarchy over all the ranks, so more of them cost few iterations."""

import pytest
from support.launch import launch_script
from support.models import random

import pykernels as pk

pytestmark = [pytest.mark.unsanitized, pytest.mark.slow]

SOLVE = """
    from support.models import random

    A = pk.gallery.poisson((40,) * 3)
    result = pk.cg(A, random(40**3), rtol=1e-8, M="amg", comm=pk.world())
    pk.world().print(result.ranks, result.info, result.iterations)
"""


def test_eight_ranks_against_one():
    alone = pk.cg(pk.gallery.poisson((40,) * 3), random(40**3), rtol=1e-8, M="amg").iterations
    ranks, info, iterations = map(int, launch_script(8, SOLVE).stdout.split())
    assert (ranks, info) == (8, 0)
    assert iterations <= min(25, 1.3 * alone)
