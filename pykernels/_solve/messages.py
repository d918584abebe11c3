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
    pair = A.asymmetric_pair()
    kind, mirror = ("Hermitian", "the conjugate of ") if dtype.kind == "c" else ("symmetric", "")
    where = f": entry {pair} differs from {mirror}entry {pair[::-1]}" if pair else ""
    return (
        f"A is not {kind}{where}; eliminate boundary values from the columns as well as the rows, "
        "or use scipy.sparse.linalg.gmres."
    )
