"""Poisson's equation on a mesh that METIS has partitioned, in the mesh's own numbering.

    mpirun -n 2 python partitioned_mesh.py

For brevity every rank makes the whole mesh. Each assembles only its own part. Needs the `examples`
and `metis` extras.
"""

import numpy as np
import pymetis
import skfem
from skfem.models.poisson import laplace, unit_load

import pykernels as pk
from pykernels import mpi


def main() -> None:
    world, mesh = pk.world(), skfem.MeshTri.init_circle(6)
    parts = pymetis.part_mesh(world.size, mesh.t.T.tolist())
    owned = np.flatnonzero(np.array(parts.vertex_part) == world.rank)
    cells = np.flatnonzero(np.array(parts.element_part) == world.rank)

    basis = skfem.Basis(mesh, skfem.ElementTriP1(), elements=cells)
    is_free = ~np.isin(np.arange(mesh.nvertices), mesh.boundary_nodes())
    K, load = laplace.assemble(basis).tocoo(), unit_load.assemble(basis)
    kept = (is_free[K.row] & is_free[K.col]) | (K.row == K.col)  # u = 0 on the boundary
    D = mpi.from_entries(K.row[kept], K.col[kept], K.data[kept], mesh.nvertices, owned=owned)
    nodes = np.unique(mesh.t[:, cells])
    u = pk.solve(D, D.assemble(nodes, (load * is_free)[nodes]))

    at_corners = D.plan_take(mesh.t[:, cells])  # once, for any number of later solves
    exact = (1 - (mesh.p**2).sum(axis=0)) / 4
    error = abs(at_corners(u) - exact[mesh.t[:, cells]]).max()
    print(f"rank {world.rank} owns {len(D.rows):,} nodes; largest error {error:.1e}\n", end="")


if __name__ == "__main__":
    main()
