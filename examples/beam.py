"""A steel cantilever under its own weight, solved by multigrid with the rigid-body modes.

    python beam.py beam.png

scikit-fem assembles, and `pk.cg` solves. Needs the `examples` extra.
"""

import argparse
from typing import Any

import numpy as np
import skfem
from matplotlib.figure import Figure
from skfem.models.elasticity import lame_parameters, linear_elasticity

import pykernels as pk

LENGTH, SIDE = 1.0, 0.1  # m
YOUNG, POISSON = 210e9, 0.3  # Pa
WEIGHT = 7850 * 9.81  # N / m^3
MAGNIFIED = 3000  # in the picture


@skfem.LinearForm
def gravity(v: Any, _: Any) -> Any:
    return -WEIGHT * v[2]


def bend(mesh: skfem.MeshHex) -> np.ndarray:
    """The displacements, a row for each node."""
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementHex1()), intorder=3)
    A = linear_elasticity(*lame_parameters(YOUNG, POISSON)).assemble(basis)
    clamped = basis.get_dofs(lambda x: np.isclose(x[0], 0))
    A, b, displacement, free = skfem.condense(A, gravity.assemble(basis), D=clamped)

    # scikit-fem numbers a node's three unknowns consecutively, as the modes do.
    M = pk.AMG(A, near_nullspace=pk.rigid_body_modes(mesh.p.T)[free])
    result = pk.cg(A, b, rtol=1e-8, M=M)
    print(M, result, sep="\n")
    displacement[free] = result.x
    return displacement.reshape(-1, 3)


def draw(mesh: skfem.MeshHex, displacement: np.ndarray, path: str) -> None:
    """The beam from the side."""
    face = np.flatnonzero(mesh.p[1] == 0)
    face = face[np.lexsort(mesh.p[:, face])].reshape(-1, np.unique(mesh.p[0]).size)
    x, _, z = (mesh.p + MAGNIFIED * displacement.T)[:, face]
    figure = Figure(figsize=(7, 2.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, LENGTH, LENGTH, 0], [0, 0, SIDE, SIDE], "--", color="grey", linewidth=1)
    bands = axes.contourf(x, z, -1e6 * displacement[face, 2], 12)
    figure.colorbar(bands, label="sag (µm)")
    axes.set(aspect="equal", title=f"Displacements magnified {MAGNIFIED:,} times", xlabel="m")
    axes.use_sticky_edges = False
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="beam.png", help="default: beam.png")
    parser.add_argument("--cells", type=int, default=8, help="across the beam (default: 8)")
    options = parser.parse_args()

    across = np.linspace(0, SIDE, options.cells + 1)
    mesh = skfem.MeshHex.init_tensor(np.linspace(0, LENGTH, 10 * options.cells + 1), across, across)
    displacement = bend(mesh)
    draw(mesh, displacement, options.picture)
    sag, theory = -displacement[:, 2].min(), 1.5 * WEIGHT * LENGTH**4 / (YOUNG * SIDE**2)
    print(f"The tip sags {1e6 * sag:.1f} um; beam theory gives {1e6 * theory:.1f} um")
    print(f"Wrote {options.picture}")


if __name__ == "__main__":
    main()
