"""Poisson's equation on the unit square. No rank holds the whole mesh, matrix or answer.

    mpirun -n 4 python finite_elements.py u.npy

Each rank assembles its own bilinear elements. The load is chosen so that u = sin(pi x) sin(pi y).
"""

import argparse

import numpy as np

import pykernels as pk
from pykernels import mpi

CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
STIFFNESS = np.array([[4, -1, -2, -1], [-1, 4, -1, -2], [-2, -1, 4, -1], [-1, -2, -1, 4]]) / 6


def exact(points: np.ndarray) -> np.ndarray:
    return np.sin(np.pi * points).prod(axis=-1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="a .npy file for u at the interior nodes, row by row")
    parser.add_argument("--cells", type=int, default=256, help="along a side (default: 256)")
    options = parser.parse_args()
    m, world = options.cells, pk.world()

    # Any division of the elements will do. The boundary's nodes are fixed, and have no unknown.
    mine = np.arange(m * m * world.rank // world.size, m * m * (world.rank + 1) // world.size)
    nodes = np.stack(np.divmod(mine, m), axis=-1)[:, None] + CORNERS
    free = ((nodes > 0) & (nodes < m)).all(axis=-1)
    unknowns = (nodes - 1) @ [m - 1, 1]

    # Entries go to whichever rank holds their row, and are summed there.
    element, a, b = np.nonzero(free[:, :, None] & free[:, None, :])
    A = mpi.from_entries(unknowns[element, a], unknowns[element, b], STIFFNESS[a, b], (m - 1) ** 2)
    load = 2 * np.pi**2 * exact(nodes[free] / m) / (4 * m * m)
    u = pk.solve(A, A.assemble(unknowns[free], load))
    mpi.write_vector(options.output, u, A)

    expected = A.vector(exact((np.stack(np.divmod(A.rows, m - 1), axis=-1) + 1) / m))
    error = pk.norm(A.vector(u) - expected) / pk.norm(expected)
    world.print(f"Wrote {A.shape[0]:,} values to {options.output}; relative error {error:.1e}")


if __name__ == "__main__":
    main()
