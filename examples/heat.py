"""Steady heat conduction in a plate with a hole and a copper strip, on an unstructured mesh.

    python heat.py heat.png

scikit-fem assembles, and `pk.cg` solves. Needs the `examples` extra.
"""

import argparse
from typing import Any

import numpy as np
import skfem
from matplotlib.figure import Figure
from scipy.spatial import Delaunay
from skfem.helpers import dot, grad

import pykernels as pk

RADIUS = 0.25  # of the hole, in a plate from -1 to 1
HOT, COLD = 100.0, 20.0  # the hole and the right edge; the other edges are insulated


def make_mesh(side: int) -> skfem.MeshTri:
    """Jittered grid points, and a ring of them around the hole."""
    step = 2 / side
    grid = np.indices((side + 1, side + 1)).reshape(2, -1).T * step - 1
    jitter = np.random.default_rng(0).uniform(-0.3 * step, 0.3 * step, grid.shape)
    points = grid + jitter * (np.abs(grid) < 1 - step / 2)
    ring = RADIUS * np.exp(2j * np.pi * np.arange(side) / side)
    outside = np.linalg.norm(points, axis=1) > RADIUS + step / 2
    points = np.vstack([np.c_[ring.real, ring.imag], points[outside]])
    triangles = Delaunay(points).simplices
    return skfem.MeshTri(points.T.copy(), triangles[triangles.max(axis=1) >= side].T.copy())


@skfem.BilinearForm
def conduction(u: Any, v: Any, at: Any) -> Any:
    x, y = at.x.mean(axis=-1, keepdims=True)  # each element is of one material
    is_copper = (np.abs(y - 0.55) < 0.08) & (np.abs(x - 0.1) < 0.75)
    return np.where(is_copper, 400.0, 1.0) * dot(grad(u), grad(v))


def assemble(mesh: skfem.MeshTri) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
    """A, b, the temperatures with the fixed ones filled in, and the free nodes."""
    A = conduction.assemble(skfem.Basis(mesh, skfem.ElementTriP1()))
    hot, cold = np.isclose(np.linalg.norm(mesh.p, axis=0), RADIUS), np.isclose(mesh.p[0], 1)
    # Condensing removes the fixed nodes' columns as well as their rows, so A stays symmetric.
    return skfem.condense(A, x=HOT * hot + COLD * cold, D=np.flatnonzero(hot | cold))


def draw(mesh: skfem.MeshTri, temperature: np.ndarray, path: str) -> None:
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.subplots()
    levels = np.linspace(COLD, HOT, 17)
    bands = axes.tricontourf(*mesh.p, mesh.t.T, temperature, levels, cmap="inferno")
    figure.colorbar(bands, label="temperature (°C)")
    axes.set_aspect("equal")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="heat.png", help="default: heat.png")
    parser.add_argument("--side", type=int, default=400, help="cells along one (default: 400)")
    options = parser.parse_args()

    mesh = make_mesh(options.side)
    A, b, temperature, free = assemble(mesh)
    result = pk.cg(A, b, rtol=1e-8, M="auto")
    print(result)
    temperature[free] = result.x
    draw(mesh, temperature, options.picture)
    print(f"Mean temperature {temperature.mean():.4f} C; wrote {options.picture}")


if __name__ == "__main__":
    main()
