"""Solving for a b of one column or of several."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pykernels._arrays import require_finite
from pykernels._operators.sources import as_source
from pykernels._result import Result
from pykernels._runtime.ranks import ALONE
from pykernels._solve.options import Options
from pykernels._solve.system import System
from pykernels._vectors.kinds import as_matrix, columns_of


def _take_columns(call: System, values: Any, name: str) -> list[Any]:
    if isinstance(values, np.ndarray):
        require_finite(values, name)
    return [
        call.take(column, f"column {j} of {name}") for j, column in enumerate(columns_of(values))
    ]


def solve_columns(
    call: System, options: Options, prepared: Callable[[], System], flat: bool
) -> Result:
    """Check the vectors of `call`, and solve for them on the system that `prepared` sets up.

    With `flat`, b must be one column, and x has one dimension.
    """
    b, x0, n, backend = call.b, call.x0, call.n, call.space.backend
    if flat or b.ndim != 2:
        b, x0 = call.take(b, "b"), call.take(x0, "x0")
        options = call.agree(options)
        return prepared().solve([b], [x0], [backend.empty(n, call.dtype)], options)[0]

    count = b.shape[1]
    if b.shape[0] != n or count == 0:
        raise ValueError(f"b must have shape ({n},) or ({n}, k), not {b.shape}")
    rhs = _take_columns(call, b, "b")
    if x0 is None or isinstance(x0, str) or count == 1:
        guesses = [call.take(x0, "x0")] * count
    elif x0.shape != b.shape:
        raise ValueError(f"x0 must have b's shape, {b.shape}, not {x0.shape}")
    else:
        guesses = _take_columns(call, x0, "x0")
    options, x = call.agree(options), backend.empty(count * n, call.dtype)
    columns = prepared().solve(rhs, guesses, [x[j * n : j * n + n] for j in range(count)], options)
    return combined(as_matrix(call.wrap, x, (n, count)), columns)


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
