"""Steady flow in a square cavity whose lid slides, by Picard steps on the Navier-Stokes equations.

    python flow.py flow.png

scikit-fem assembles. The first matrix is indefinite and the others are unsymmetric too, and the
solver is told neither. Needs the `examples` extra.
"""

import argparse
from typing import Any

import numpy as np
import scipy.sparse as sp
import skfem
from matplotlib.figure import Figure
from skfem.helpers import ddot, div, dot, grad, mul

import pykernels as pk

REYNOLDS = 100
PUBLISHED = 0.2140  # the fastest backflow under the lid's middle: Botella and Peyret, 1998
SETTLED, MOST_STEPS = 1e-4, 30


@skfem.BilinearForm
def friction(u: Any, v: Any, _: Any) -> Any:
    return ddot(grad(u), grad(v)) / REYNOLDS


@skfem.BilinearForm
def inertia(u: Any, v: Any, at: Any) -> Any:
    return dot(mul(grad(u), at.wind), v)


@skfem.BilinearForm
def continuity(u: Any, q: Any, _: Any) -> Any:
    return -div(u) * q


def settle(basis: skfem.Basis) -> np.ndarray:
    """The velocities, a row for each node."""
    K = friction.assemble(basis)
    B = continuity.assemble(basis, basis.with_element(skfem.ElementTriP1()))
    state = np.zeros(sum(B.shape))  # the velocities, then the pressures
    velocity, (x, y) = state[: basis.N], basis.doflocs[:, ::2]
    velocity[::2] = (y == 1) & (x > 0) & (x < 1)
    held = np.append(basis.get_dofs().all(), basis.N)  # the walls, and one pressure

    def system(momentum: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        return skfem.condense(sp.bmat([[momentum, B.T], [B, None]], "csr"), x=state, D=held)

    A, b, _, free = system(K)
    state[free] = pk.solve(A, b)  # creeping flow, to start from
    solver = None
    for step in range(1, MOST_STEPS + 1):
        A, b, *_ = system(K + inertia.assemble(basis, wind=basis.interpolate(velocity)))
        if solver is None:
            solver = pk.Solver(A)
        else:
            solver.update(A)
        result = solver.solve(b)
        if not result.converged:
            raise SystemExit(result.message)
        before, state[free] = velocity.copy(), result.x
        change = np.abs(velocity - before).max()
        print(f"Step {step}: {result.method} with {result.preconditioner}, change {change:.0e}")
        if change < SETTLED:
            return velocity.reshape(-1, 2)
    raise SystemExit("The flow did not settle")


def on_grid(basis: skfem.Basis, velocity: np.ndarray) -> np.ndarray:
    """The two components, each with a row of nodes for each height."""
    side = round(len(velocity) ** 0.5)
    order = np.lexsort(np.rint((side - 1) * basis.doflocs[:, ::2]))
    return velocity[order].T.reshape(2, side, side)


def draw(u: np.ndarray, v: np.ndarray, path: str) -> None:
    figure, line = Figure(figsize=(5, 4), layout="constrained"), np.linspace(0, 1, len(u))
    axes = figure.subplots()
    bands = axes.contourf(line, line, np.hypot(u, v), np.linspace(0, 1, 21))
    axes.streamplot(line, line, u, v, color="white", linewidth=0.6, arrowsize=0.7)
    figure.colorbar(bands, label="speed / the lid's", ticks=np.linspace(0, 1, 6))
    axes.set(aspect="equal", xlim=(0, 1), ylim=(0, 1), title=f"Reynolds number {REYNOLDS}")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="flow.png", help="default: flow.png")
    parser.add_argument("--cells", type=int, default=40, help="along a wall (default: 40)")
    options = parser.parse_args()

    mesh = skfem.MeshTri.init_tensor(*[np.linspace(0, 1, options.cells + 1)] * 2)
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTriP2()))
    u, v = on_grid(basis, settle(basis))
    draw(u, v, options.picture)
    backflow = -u[:, options.cells].min()
    print(f"The fastest backflow is {backflow:.4f}; the published value is {PUBLISHED:.4f}")
    print(f"Wrote {options.picture}")


if __name__ == "__main__":
    main()
