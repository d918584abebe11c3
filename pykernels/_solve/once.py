"""A system that is set up for one call."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from pykernels._operators.sources import as_source
from pykernels._result import Result
from pykernels._solve.call import Call
from pykernels._solve.operators import Operators
from pykernels._solve.options import Options
from pykernels._solve.system import System


def solve_once(
    A: Any, b: Any, x0: Any, options: Options, *, M: Any, backend: Any, nullspace: Any, flat: bool
) -> Result:
    """All is as the caller gave it. `flat` is as in `Call`."""
    started, source = perf_counter(), as_source(A, "A")
    with source.ranks.together():
        options = options.checked()
        operators = Operators(source, M, nullspace, options.method)
        call = Call(operators, b, x0, options, backend, flat)
        system = System(operators, call.space, call.dtype, call.wrap, started, columns=len(call.bs))
        return system.solve(call)
