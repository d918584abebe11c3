"""Solving for a b of one column or of several."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pykernels._arrays import require_finite
from pykernels._kinds import array_like, on_host
from pykernels._options import Options
from pykernels._ranks import ALONE
from pykernels._result import Result
from pykernels._sources import as_source
from pykernels._system import System


def solve_columns(
    call: System, options: Options, prepared: Callable[[], System], flat: bool
) -> Result:
    """Check the vectors of `call`, and solve for them on the system that `prepared` sets up.

    With `flat`, b must be one column, and x has one dimension.
    """
    b, x0 = call.b, call.x0
    if flat or b.ndim != 2:
        b, x0 = call.take(b, "b"), call.take(x0, "x0")
        options = call.agree(options)
        return prepared().solve(b, x0, options)

    if b.shape[0] != call.n or b.shape[1] == 0:
        raise ValueError(f"b must have shape ({call.n},) or ({call.n}, k), not {b.shape}")
    rhs = b if isinstance(b, np.ndarray) else b.to_numpy()
    require_finite(rhs, "b")
    guesses: Any = [x0] * b.shape[1]
    if x0 is not None and not isinstance(x0, str) and b.shape[1] > 1:
        if x0.shape != b.shape:
            raise ValueError(f"x0 must have b's shape, {b.shape}, not {x0.shape}")
        guesses = (x0 if isinstance(x0, np.ndarray) else x0.to_numpy()).T
        require_finite(guesses.T, "x0")
    options, columns = call.agree(options), []
    for column, guess in zip(rhs.T, guesses, strict=True):
        vectors = call.take(column, "b"), call.take(guess, "x0")
        columns.append(prepared().solve(*vectors, options))
    x = np.stack([on_host(column.x, "x") for column in columns], axis=1)
    return combined(array_like(b, x), columns)


def combined(x: Any, columns: list[Result]) -> Result:
    """It reports on the first column that failed, or else on the slowest."""
    worst = max(columns, key=lambda column: column.iterations if column.converged else np.inf)
    fields = dict(vars(worst), columns=tuple(columns))
    if len(columns) > 1 and not worst.converged:
        fields["message"] = f"Column {[c is worst for c in columns].index(True)}: {worst.message}"
    for name, total in (("residual", max), ("discarded", max), ("solve_seconds", sum)):
        fields[name] = total(getattr(column, name) for column in columns)
    return Result(x, fields)


def solve_once(
    A: Any, M: Any, b: Any, x0: Any, backend: str | None, nullspace: Any, options: Any, flat: bool
) -> Result:
    """`options` are those of `Options`, unchecked."""
    source = as_source(A, "A")
    with (source.space.ranks if source.space else ALONE).together():
        checked = Options.check(*options)
        system = System(source, M, b, x0, backend, nullspace)
        return solve_columns(system, checked, system.prepare, flat)
