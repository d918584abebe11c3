"""The near-nullspace of an elastic body, for multigrid."""

from __future__ import annotations

from typing import Any

import numpy as np

from pykernels._arrays import Array, require_finite
from pykernels._vectors.kinds import on_host


def rigid_body_modes(coordinates: Any) -> Array:
    """The translations and rotations of nodes in 2 or 3 dimensions, as columns.

    A node's unknowns are consecutive. Rotations are about the origin, so ranks agree on them.
    """
    points = on_host(coordinates, "coordinates")
    if points.ndim != 2 or points.shape[1] not in (2, 3) or points.dtype.kind == "c":
        raise ValueError(f"coordinates must be real, of shape (nodes, 2 or 3), not {points.shape}")
    require_finite(points, "coordinates")
    nodes, dimension = points.shape
    planes = [(0, 1)] if dimension == 2 else [(0, 1), (1, 2), (2, 0)]
    modes = np.zeros((nodes, dimension, dimension + len(planes)))
    modes[:, :, :dimension] = np.eye(dimension)
    for k, (one, other) in enumerate(planes, dimension):
        modes[:, one, k], modes[:, other, k] = -1.0 * points[:, other], points[:, one]
    return modes.reshape(nodes * dimension, modes.shape[2])
