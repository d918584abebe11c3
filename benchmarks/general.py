"""Square systems that are not definite, of the kinds that people hand to `spsolve`.

Each function returns a nonsingular matrix, seeded. A solver is given the matrix and b alone.
Needs NumPy, SciPy and scikit-fem.
"""

from __future__ import annotations

from collections.abc import Callable

import field
import numpy as np
import scipy.sparse as sp
import skfem as fem
import workloads
from field import _box, _free
from numpy.typing import NDArray
from skfem.helpers import ddot, div, dot, grad, mul
from skfem.models.poisson import laplace, mass
from workloads import _csr


def _swirl(x: NDArray) -> NDArray:
    """A recirculating wind in the unit square or cube."""
    s, c = np.sin(np.pi * x), np.cos(np.pi * x)
    return np.array([s[0] * c[1], -c[0] * s[1], *(0.3 * s[0] * s[1],) * (len(x) - 2)])


def _flow(cells: tuple[int, ...], viscosity: float, has_wind: bool) -> sp.csr_array:
    """Taylor-Hood elements in a closed box, with one pressure held."""
    is_plane = len(cells) == 2
    mesh = _box(cells, (1,) * len(cells), fem.MeshTri if is_plane else fem.MeshTet)
    P2, P1 = (
        (fem.ElementTriP2, fem.ElementTriP1) if is_plane else (fem.ElementTetP2, fem.ElementTetP1)
    )
    velocity = fem.Basis(mesh, fem.ElementVector(P2()), intorder=3)
    pressure = velocity.with_element(P1())
    K = viscosity * fem.BilinearForm(lambda u, v, _: ddot(grad(u), grad(v))).assemble(velocity)
    if has_wind:
        K = K + fem.BilinearForm(lambda u, v, w: dot(mul(grad(u), _swirl(w.x)), v)).assemble(
            velocity
        )
    B = fem.BilinearForm(lambda u, q, _: -div(u) * q).assemble(velocity, pressure)
    return _free(
        sp.block_array([[K, B.T], [B, None]]), np.append(velocity.get_dofs().all(), velocity.N)
    )


def stokes(*cells: int) -> sp.csr_array:
    """Creeping flow: symmetric, with a zero block."""
    return _flow(cells, 1, has_wind=False)


def oseen(m: int) -> sp.csr_array:
    """A Picard step of Navier-Stokes at Reynolds number 500: unsymmetric, with a zero block."""
    return _flow((m, m), 1 / 500, has_wind=True)


def darcy(m: int) -> sp.csr_array:
    """Mixed flow in rock whose permeability spans six decades: symmetric, with a zero block."""
    flux = fem.Basis(_box((m, m), (1, 1), fem.MeshTri), fem.ElementTriRT0(), intorder=2)
    resistance = 10 ** np.random.default_rng(11).uniform(-3, 3, (flux.nelems, 1))
    M = fem.BilinearForm(lambda u, v, _: resistance * dot(u, v)).assemble(flux)
    B = fem.BilinearForm(lambda u, q, _: div(u) * q).assemble(
        flux, flux.with_element(fem.ElementTriP0())
    )
    return _csr(sp.block_array([[M, B.T], [B, None]]))


def tied(m: int) -> sp.csr_array:
    """A steel beam with pairs of unknowns tied by multipliers: entries of 1e10 and of 1."""
    K = field.beam(m)
    pairs = np.random.default_rng(12).permutation(K.shape[0] // 6)[: K.shape[0] // 100] * 6
    rows = np.arange(pairs.size).repeat(2)
    C = sp.csr_array(
        (np.tile([1.0, -1.0], pairs.size), (rows, np.c_[pairs, pairs + 3].ravel())),
        shape=(pairs.size, K.shape[0]),
    )
    return _csr(sp.block_array([[K, C.T], [C, None]]))


def barrier(m: int) -> sp.csr_array:
    """A late step of an interior-point method that controls a membrane: quasi-definite."""
    L, rng = workloads.poisson(m, 2), np.random.default_rng(13)
    eye = sp.eye_array(m * m)
    bounds = sp.diags_array(1e-4 + 10 ** rng.uniform(-8, 8, m * m))
    return _csr(sp.block_array([[eye, None, L], [None, bounds, -eye], [L, -eye, -1e-9 * eye]]))


def resonance(m: int) -> sp.csr_array:
    """K - s M on a cube, with about 100 eigenvalues below s: symmetric and indefinite."""
    basis = fem.Basis(_box((m, m, m), (1, 1, 1)), fem.ElementTetP1(), intorder=2)
    return _free(laplace.assemble(basis) - 400 * mass.assemble(basis), basis.get_dofs().all())


def waves(m: int) -> sp.csr_array:
    """Helmholtz's equation with absorbing walls, six cells a wave: complex symmetric."""
    basis, k = fem.Basis(_box((m, m), (1, 1), fem.MeshTri), fem.ElementTriP2()), 2 * np.pi * m / 6
    A = sp.csr_array(
        laplace.assemble(basis)
        - k**2 * mass.assemble(basis)
        + 1j * k * mass.assemble(basis.boundary())
    )
    A.sort_indices()
    return A


def enforced(m: int) -> sp.csr_array:
    """Poisson's equation with the identity's rows on the boundary, whose columns are kept."""
    basis = fem.Basis(_box((m, m, m), (1, 1, 1)), fem.ElementTetP1(), intorder=1)
    return _csr(fem.enforce(laplace.assemble(basis), D=basis.get_dofs()))


def newton(m: int) -> sp.csr_array:
    """The Jacobian of heat flow whose conductivity grows with the heat: mildly unsymmetric."""
    basis = fem.Basis(_box((m, m, m), (1, 1, 1)), fem.ElementTetP1(), intorder=2)
    T = basis.interpolate(3 * np.prod(np.sin(np.pi * basis.doflocs), axis=0))
    form = fem.BilinearForm(
        lambda u, v, w: dot((1 + w.T**2) * grad(u) + 2 * w.T * u * grad(w.T), grad(v))
    )
    return _free(form.assemble(basis, T=T), basis.get_dofs().all())


def plume(*cells: int, diffusion: float) -> sp.csr_array:
    """Transport by a recirculating wind, with streamline diffusion: strongly unsymmetric."""
    is_plane = len(cells) == 2
    mesh = _box(cells, (1,) * len(cells), fem.MeshTri if is_plane else fem.MeshTet)
    basis = fem.Basis(mesh, fem.ElementTriP1() if is_plane else fem.ElementTetP1(), intorder=2)

    wind = _swirl(np.asarray(basis.global_coordinates()))

    def form(u: NDArray, v: NDArray, _: object) -> NDArray:
        upwind = v + 0.5 / cells[0] * dot(wind, grad(v))
        return diffusion * dot(grad(u), grad(v)) + dot(wind, grad(u)) * upwind

    return _free(fem.BilinearForm(form).assemble(basis), basis.get_dofs().all())


def queues(m: int) -> sp.csr_array:
    """Times to empty three queues in tandem: a Markov chain, whose pattern is unsymmetric too."""
    state, rates = np.arange(m**3).reshape(m, m, m), 0
    moves = [(np.s_[:-1], np.s_[1:], 1.0), (np.s_[1:, :-1], np.s_[:-1, 1:], 1.2)]
    moves += [(np.s_[:, 1:, :-1], np.s_[:, :-1, 1:], 1.3), (np.s_[:, :, 1:], np.s_[:, :, :-1], 1.4)]
    for old, new, rate in moves:
        i, j = state[old].ravel(), state[new].ravel()
        rates = rates + sp.csr_array((np.full(i.size, rate), (i, j)), shape=(m**3,) * 2)
    return _free(sp.diags_array(rates.sum(axis=1)) - rates, np.array([0]))


GENERAL: dict[str, Callable[[], sp.csr_array]] = {
    "stokes": lambda: stokes(110, 110),
    "stokes3d": lambda: stokes(13, 13, 13),
    "darcy": lambda: darcy(220),
    "tied": lambda: tied(12),
    "barrier": lambda: barrier(250),
    "resonance": lambda: resonance(40),
    "waves": lambda: waves(180),
    "enforced": lambda: enforced(50),
    "newton": lambda: newton(50),
    "plume": lambda: plume(450, 450, diffusion=1e-5),
    "plume3d": lambda: plume(48, 48, 48, diffusion=1e-3),
    "oseen": lambda: oseen(110),
    "queues": lambda: queues(40),
    "stokes-tenfold": lambda: stokes(348, 348),
    "plume3d-tenfold": lambda: plume(102, 102, 102, diffusion=1e-3),
}
