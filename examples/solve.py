"""Solve A x = b for a 3-D Poisson problem, or for the matrix in a file.

Run it with `python solve.py`, or across ranks with `mpirun -n 2 python solve.py`.
"""

import argparse
import sys

import numpy as np

import pykernels as pk


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrix", nargs="?", help="a positive definite .mtx, .npz, .npy or .mat")
    path = parser.parse_args().matrix
    world = pk.world()

    try:
        A = pk.read_matrix(path) if path else pk.gallery.poisson((64, 64, 64))
        # A right-hand side made from a known solution shows the error as well as the residual.
        exact = np.random.default_rng(0).standard_normal(A.shape[1])
        result = pk.cg(A, A @ exact, rtol=1e-8, M="jacobi", comm=world)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    world.print(f"{path or 'Poisson on a 64 x 64 x 64 grid'}: {A.shape[0]:,} unknowns")
    world.print(result)
    world.print(f"Relative error in x: {pk.norm(result.x - exact) / pk.norm(exact):.1e}")
    return 0 if result.converged else 1


if __name__ == "__main__":
    sys.exit(main())
