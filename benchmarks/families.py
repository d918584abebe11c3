"""Small systems, on which the constants of "auto" are fitted and judged."""

from collections.abc import Callable
from functools import partial

import field
import numpy as np
import workloads
from scipy.sparse import csr_array
from workloads import Vector, cached

Sizes = tuple[Callable[[int], csr_array], tuple[int, ...]]

FITTED: dict[str, Sizes] = {
    "plane": (lambda m: workloads.poisson(m, 2), (70, 200, 600)),
    "solid": (workloads.diffusion3d, (16, 28, 52)),
    "tetrahedra": (workloads.tetrahedra, (16, 32)),
    "bricks": (workloads.elasticity, (10, 18)),
    "quadratic": (field.quadratic, (8, 16, 22)),
    "quartic": (field.quartic, (20, 50, 90)),
    "beam": (field.beam, (5, 10)),
    "bracket": (field.bracket, (10, 20)),
    "rubber": (field.rubber, (20, 45)),
    "plate": (field.plate, (40, 100)),
    "rotated": (field.rotated, (90, 280, 500)),
    "scan": (field.scan, (10_000, 80_000)),
    "matting": (field.matting, (70, 180, 300)),
    "network": (field.network, (24, 48)),
    "step": (lambda m: field.step(m, m, m, length=3), (16, 32)),
}
UNSEEN: dict[str, Sizes] = {
    "topology": (field.topology, (30, 90)),
    "eddy": (field.eddy, (9, 16)),
    "reservoir": (lambda m: field.reservoir(m, 2 * m, m), (14, 32)),
    "rescaled": (field.rescaled, (20, 40)),
    "spline": (field.spline, (80, 240)),
    "stretched": (field.stretched, (80, 260)),
    "neighbours": (workloads.neighbours, (8000, 60_000)),
    "effects": (field.effects, (10_000, 80_000)),
    "hubs": (field.hubs, (5000, 40_000)),
    "social": (field.social, (5000, 40_000)),
    "expander": (field.expander, (5000, 40_000)),
    "ratings": (field.ratings, (10_000, 60_000)),
    "power": (field.power, (4000, 60_000)),
    "mass": (lambda m: field.step(m, m, length=0), (70, 250)),
    "short_step": (lambda m: field.step(m, m, length=5), (70, 250)),
}


def load(family: str, size: int) -> tuple[csr_array, Vector]:
    """The matrix, and a seeded right-hand side of the size of each row's own scale."""
    A = cached(f"{family}-{size}", partial((FITTED | UNSEEN)[family][0], size))
    return A, np.sqrt(A.diagonal()) * np.random.default_rng(0).standard_normal(A.shape[0])
