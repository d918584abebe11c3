"""Multigrid is one hierarchy over all the ranks, so more of them cost few iterations."""

import pytest
from support.launch import launch_script

pytestmark = [pytest.mark.unsanitized, pytest.mark.slow]

SOLVE = """
    from support import hard
    from support.models import random

    poisson, world = pk.gallery.poisson((40,) * 3), pk.world()
    systems = poisson, hard.rescaled(poisson), hard.beam(6), hard.effects(10_000), hard.hubs(20_000)
    for A in systems:
        result = pk.cg(A, A @ random(A.shape[0]), rtol=1e-8, M="amg", comm=world)
        assert (result.ranks, result.info) == (world.size, 0)
        world.print(result.iterations)
    summary = str(pk.AMG(pk.mpi.distribute(hard.tail(20_000))))
    assert float(summary.split("complexity ")[1].split(",")[0]) < 3
"""


def test_eight_ranks_against_one():
    alone, spread = (map(int, launch_script(ranks, SOLVE).stdout.split()) for ranks in (1, 8))
    growths = [many / one for one, many in zip(alone, spread, strict=True)]
    assert len(growths) == 5
    assert max(growths) <= 1.3
