"""One sentence for each way that a solve can end: the cause, and what to try."""

from __future__ import annotations

from pykernels._arrays import DType, is_single
from pykernels._operators.sources import Source
from pykernels._result import Reason


def explain(reason: Reason, residual: float, A: Source, dtype: DType, preconditioner: str) -> str:
    if reason is Reason.CONVERGED:
        return "The recomputed residual is within the tolerance."
    reached = f"a relative residual of {residual:.1e}"
    stronger = 'M="auto"' if preconditioner == "none" else "a stronger preconditioner"
    hint = ' or try M="auto"' if preconditioner == "none" else ""
    match reason:
        case Reason.MAXITER:
            return f"The iterations ran out at {reached}; raise maxiter, or try {stronger}."
        case Reason.STAGNATED:
            wider = ", or solve in double precision" if is_single(dtype) else ""
            return f"Rounding in {dtype} allows no better than {reached}; raise rtol{hint}{wider}."
        case Reason.STOPPED:
            return f"The callback stopped the solve at {reached}."
        case Reason.NOT_SYMMETRIC:
            return _not_symmetric(A, dtype)
        case Reason.INDEFINITE:
            return (
                "A is indefinite, with eigenvalues of both signs; check its assembly, or use "
                "scipy.sparse.linalg.minres."
            )
        case Reason.INCONSISTENT:
            return (
                f"A is singular in {dtype} and b is outside its range; fix a boundary value, or "
                'pass nullspace="constant" or the null vectors as nullspace=.'
            )
        case Reason.BAD_PRECONDITIONER:
            return (
                "M is not symmetric and definite, as CG needs (an incomplete LU is not); "
                'try M="jacobi".'
            )
        case Reason.NOT_FINITE:
            return (
                f"The solve met NaN or overflowed {dtype}; rescale A and b, and check what any "
                "matrix-free A or M returns."
            )


def _not_symmetric(A: Source, dtype: DType) -> str:
    found = A.asymmetry()
    kind, mirror = ("Hermitian", "the conjugate of ") if dtype.kind == "c" else ("symmetric", "")
    cure = "eliminate boundary values from the columns as well as the rows"
    if not found:
        return f"A is not {kind}; {cure}, or use scipy.sparse.linalg.gmres."
    if found.is_symmetric:
        cure = "it is complex symmetric, which CG cannot solve; use scipy.sparse.linalg.qmr"
    elif found.may_be_misnumbered:
        cure = "check the numbering, since every rank must give its columns their global numbers"
    pair = found.row, found.column
    return (
        f"A is not {kind}: entry {pair} differs from {mirror}entry {pair[::-1]}; {cure}, "
        "or use scipy.sparse.linalg.gmres."
    )


def explain_doubt(scaled_residual: float, has_tried: bool) -> str:
    cure = (
        "rounding or maxiter allowed no better: try a stronger preconditioner, or rescale A"
        if has_tried
        else "pk.solve tests that too"
    )
    return (
        "The residual is within the tolerance, but x may be far off: some rows of A outweigh the "
        f"rest, and with each divided by its diagonal entry the residual is {scaled_residual:.1e}; "
        f"{cure}."
    )


def explain_components(count: int) -> str:
    """In place of the advice for an inconsistent system, if its graph has several parts."""
    return (
        f"A is singular, with {count:,} components that nothing holds in place, and b does not "
        'balance on each; fix a value in each, or pass nullspace="components".'
    )
