"""One small system for each cell of a model: heat flow down a column of layered soil.

`cg_batch` solves them all in one parallel loop, or in one launch on a GPU.
"""

import argparse

import numpy as np
import scipy.sparse as sp

import pykernels as pk


def soil_column(conductivity: np.ndarray) -> sp.csr_array:
    """-(k u')' with k given between the layers, and u = 0 above and below them."""
    between = -conductivity[1:-1]
    bands = [between, conductivity[:-1] + conductivity[1:], between]
    return sp.diags_array(bands, offsets=[-1, 0, 1], format="csr")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=5000)
    cells, rng, world = parser.parse_args().cells, np.random.default_rng(0), pk.world()

    depths = rng.integers(20, 100, cells)
    matrices = [soil_column(rng.uniform(0.5, 3, depth + 1)) for depth in depths]
    sources = [np.ones(depth) for depth in depths]
    results = pk.cg_batch(matrices, sources, rtol=1e-10, M="jacobi", comm=world)

    world.print(f"{sum(result.converged for result in results):,} of {cells:,} converged")
    world.print(f"The first: {results[0]}")
    direct = np.linalg.solve(matrices[0].toarray(), sources[0])
    world.print(f"Its distance from LAPACK: {pk.norm(results[0].x - direct) / pk.norm(direct):.1e}")


if __name__ == "__main__":
    main()
