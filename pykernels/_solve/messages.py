"""One sentence for each way that a solve can end: the cause, from C, and what to try."""

from __future__ import annotations

import math

import numpy as np

from pykernels import _core
from pykernels._arrays import DType, is_single
from pykernels._operators.sources import Source
from pykernels._result import Reason
from pykernels._runtime.cpu import BEST_CPU

_NUMBERS = {Reason(name): number for number, name in enumerate(_core.reason_names())}
_CONVERGED = _core.explain(_NUMBERS[Reason.CONVERGED], 0.0, np.empty(0))
_CURES = {
    Reason.INDEFINITE: "check its assembly, or use pykernels.solve or pykernels.minres",
    Reason.INCONSISTENT: (
        'fix a boundary value, or pass nullspace="constant" or the null vectors as nullspace='
    ),
    Reason.BAD_PRECONDITIONER: 'try M="jacobi", or use pykernels.gmres',
    Reason.BREAKDOWN: "use pykernels.solve with its defaults, or check whether A is singular",
    Reason.NOT_FINITE: "rescale A and b, and check what any matrix-free A or M returns",
}


def explain(reason: Reason, residual: float, A: Source, dtype: DType, preconditioner: str) -> str:
    if reason is Reason.CONVERGED:
        return _CONVERGED
    cause = _core.explain(_NUMBERS[reason], residual, np.empty(0, dtype)).removesuffix(".")
    match reason:
        case Reason.MAXITER:
            stronger = 'M="auto"' if preconditioner == "none" else "a stronger preconditioner"
            return f"{cause}; raise maxiter, or try {stronger}."
        case Reason.STAGNATED:
            hint = ' or try M="auto"' if preconditioner == "none" else ""
            wider = ", or solve in double precision" if is_single(dtype) else ""
            return f"{cause}; raise rtol{hint}{wider}."
        case Reason.NOT_SYMMETRIC:
            return f"{cause}{_where_not_symmetric(A, dtype)}."
    return f"{cause}; {_CURES[reason]}." if reason in _CURES else f"{cause}."


def _where_not_symmetric(A: Source, dtype: DType) -> str:
    found, mirror = A.asymmetry(), "the conjugate of " if dtype.kind == "c" else ""
    cure = "eliminate boundary values from the columns as well as the rows"
    otherwise = "or use pykernels.solve or pykernels.gmres"
    if not found:
        return f"; {cure}, {otherwise}"
    if found.missing_triangle:
        module = "numpy" if found.is_dense else "scipy.sparse"
        kept = "tril(A, -1)" if found.missing_triangle == "upper" else "triu(A, 1)"
        line = f"A = A + {module}.{kept}{'.conj()' if mirror else ''}.T"
        return (
            f": its {found.missing_triangle} triangle is missing; add it with {line}, {otherwise}"
        )
    if found.is_symmetric:
        cure = "it is complex symmetric, so check for a missing conjugate"
    elif found.may_be_misnumbered:
        cure = "check the numbering, since every rank must give its columns their global numbers"
    pair = found.row, found.column
    return f": entry {pair} differs from {mirror}entry {pair[::-1]}; {cure}, {otherwise}"


def explain_doubt(outcome: _core.Outcome, reason: Reason, dtype: DType) -> str:
    if reason is Reason.STOPPED:
        return outcome.doubt
    if reason is Reason.CONVERGED and not math.isnan(outcome.error):
        cure = "solve in double precision" if is_single(dtype) else "reformulate or rescale it"
    elif outcome.stages[-1][0] in ("cholesky", "ldl", "lu"):
        cure = "raise maxiter, or give a larger rtol"
    else:
        cure = 'raise maxiter, or try M="auto" or a stronger preconditioner'
    return f"{outcome.doubt.removesuffix('.')}; {cure}."


def explain_host(reason: Reason, has_tried: bool) -> str:
    """A further sentence, where the CPU has stood in for a device without double precision."""
    if not has_tried:
        return (
            " The device has no float64, and this A or M does not suit float32, so the CPU ran it."
        )
    if reason in (*_CURES, Reason.NOT_SYMMETRIC):
        return ""
    cure = f'; backend="{BEST_CPU.name}" starts there' if reason is Reason.CONVERGED else ""
    return (
        " The system is too ill-conditioned, or too badly scaled, for a device without float64, "
        f"so the CPU took over{cure}."
    )


WRONG_NULLSPACE = (
    "A is singular, and b is outside its range once the nullspace has been removed. Either A has "
    "more null vectors, or its transpose has other ones; in that case, leave nullspace out."
)
SLOW_IN_SINGLE = (
    " The device has no float64, and an ill-conditioned system takes more iterations without it: "
    f'try the CPU, with backend="{BEST_CPU.name}".'
)


def explain_components(count: int) -> str:
    """In place of the advice for an inconsistent system, if its graph has several parts."""
    return (
        f"A is singular, with {count:,} components that nothing holds in place, and b does not "
        'balance on each; fix a value in each, or pass nullspace="components".'
    )
