"""`solve` for JAX's arrays, with derivatives. `import pykernels` never loads this module."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCOO, BCSR

from pykernels._api import recent
from pykernels._operators.sources import as_source

__all__ = ["solve"]


@dataclass(frozen=True, eq=False)
class _Problem:
    """What no transformation sees. A's values and places are passed beside it."""

    n: int
    constant: Any  # None, unless A is one
    settings: recent.Settings
    is_adjoint: bool = False

    def on_host(self, values: Any, places: Any, b: Any, x0: Any) -> Any:
        A = self.constant
        if places is not None:
            values, places = np.asarray(values), np.asarray(places)
            if places.size and places.max() >= self.n:  # padding
                kept = (places < self.n).all(axis=1)
                values, places = values[kept], places[kept]
            A = recent.Entries((self.n, self.n), values, (places[:, 0], places[:, 1]))
        elif values is not None:
            A = recent.Entries((self.n, self.n), np.asarray(values))
        x = recent.solve(A, b, x0, self.settings, self.is_adjoint)
        if isinstance(x, np.ndarray) and abs(x).max(initial=0) > np.finfo(b.dtype).max:
            raise OverflowError(f"x does not fit in {b.dtype}: set jax_enable_x64")
        return x.astype(b.dtype)

    def run(self, values: Any, places: Any, b: Any, x0: Any = None) -> Any:
        """At once if it can, so that an error keeps its type and a GPU's b stays there."""
        if not any(isinstance(each, jax.core.Tracer) for each in (values, places, b, x0)):
            return jnp.asarray(self.on_host(values, places, b, x0))

        def callback(*arrays: Any) -> Any:
            return self.on_host(*jax.tree.map(np.asarray, arrays))

        shape = jax.ShapeDtypeStruct(b.shape, b.dtype)
        return jax.pure_callback(callback, shape, values, places, b, x0, vmap_method="sequential")


def _multiply(values: Any, places: Any, x: Any) -> Any:
    if places is None:
        return values @ x
    terms = x.at[places[:, 1]].get(mode="fill", fill_value=0)
    terms *= values if x.ndim == 1 else values[:, None]
    return jnp.zeros_like(x).at[places[:, 0]].add(terms, mode="drop")


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solve(problem: _Problem, values: Any, places: Any, b: Any, x0: Any) -> Any:
    return problem.run(values, places, b, x0)


def _solve_with_tangent(problem: _Problem, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """dx = A^-1 (db - dA x)."""
    (values, places, _, _), (d_values, _, d_b, _) = primals, tangents
    x, zero = _solve(problem, *primals), jax.custom_derivatives.SymbolicZero
    rest = jnp.zeros_like(x) if isinstance(d_b, zero) else d_b
    if values is not None and not isinstance(d_values, zero):
        rest -= _multiply(d_values, places, x)
    again = replace(problem, settings=problem.settings.for_derivatives())
    adjoint = replace(again, is_adjoint=True)
    return x, jax.lax.custom_linear_solve(
        # JAX uses the product only to differentiate by A, so a constant needs none.
        lambda v: v if values is None else _multiply(values, places, v),
        rest,
        solve=lambda _, r: again.run(values, places, r),
        transpose_solve=lambda _, r: adjoint.run(values, places, r.conj()).conj(),
    )


_solve.defjvp(_solve_with_tangent, symbolic_zeros=True)


def solve(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = "auto",
    nullspace: Any = None,
) -> jax.Array:
    """As `pykernels.solve`, under `jit`, `grad`, `jvp` and `vmap`.

    Derivatives by b, and by the values of a BCOO, BCSR or dense A, come from a second solve with
    the same set-up. Any other A is a constant.
    """
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((M, nullspace))):
        raise TypeError("M and nullspace cannot be traced: make them outside the function")
    constant = values = places = None
    if isinstance(A, BCOO | BCSR):
        A = A.to_bcoo() if isinstance(A, BCSR) else A
        A = A.update_layout(n_batch=0, n_dense=0) if A.n_batch or A.n_dense else A
        values, places = A.data, A.indices
    elif isinstance(A, jax.Array):
        values = A
    else:
        A, constant = as_source(A, "A"), recent.snapshot(A)
    if len(A.shape) != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"A must be square, not of shape {A.shape}")
    b = jnp.asarray(b)
    if b.ndim not in (1, 2) or len(b) != A.shape[0]:
        raise ValueError(f"b must have {A.shape[0]} rows, not shape {b.shape}")
    of_A = jax.dtypes.canonicalize_dtype(A.dtype or b.dtype)
    dtype = jnp.result_type(b, of_A, float, np.float32)
    problem = _Problem(len(b), constant, recent.Settings(rtol, atol, maxiter, M, nullspace))
    values = (
        None if values is None else values.astype(jnp.result_type(values, jnp.finfo(dtype).dtype))
    )
    x: jax.Array = _solve(
        problem, values, places, b.astype(dtype), None if x0 is None else jnp.asarray(x0)
    )
    return x
