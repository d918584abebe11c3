"""A hot spot cools on a plate, by backward Euler: (I + dt K) u_new = u at every step.

One `Solver` serves all the steps. Each starts from a guess made of the last two, and `update`
takes the new matrix when the step grows.
"""

import argparse

import numpy as np
import scipy.sparse as sp

import pykernels as pk

STEP_SIZES = [1e-4] * 20 + [4e-4] * 20


def plate(side: int) -> tuple[sp.csr_array, np.ndarray]:
    """The Laplacian on the unit square, and the first temperature."""
    bump = np.exp(-((np.linspace(0, 1, side + 2)[1:-1] - 0.4) ** 2) / 0.02)
    return pk.gallery.poisson((side, side)) * (side + 1) ** 2, np.outer(bump, bump).ravel()


def evolve(K: sp.csr_array, u: np.ndarray, warm: bool) -> tuple[np.ndarray, int]:
    """The last temperature, and the iterations that it took."""
    identity, last_dt = sp.eye_array(u.size), STEP_SIZES[0]
    solver = pk.Solver(identity + last_dt * K, M="amg")
    rate, iterations = np.zeros_like(u), 0
    for dt in STEP_SIZES:
        if dt != last_dt:
            solver.update(identity + dt * K)
        result = solver.solve(u, x0=u + dt * rate if warm else 0 * u)
        if not result.converged:
            raise SystemExit(result.message)
        u, rate, last_dt = result.x, (result.x - u) / dt, dt
        iterations += result.iterations
    return u, iterations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=300, help="grid points along an edge")
    K, start = plate(parser.parse_args().side)
    print(f"{len(STEP_SIZES)} steps on {start.size:,} unknowns")
    for label, warm in (("From zero", False), ("Warm starts", True)):
        u, iterations = evolve(K, start, warm)
        print(f"{label:<12}{iterations:5} iterations; the peak ends at {u.max():.6f}")


if __name__ == "__main__":
    main()
