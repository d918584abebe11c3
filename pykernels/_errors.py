"""The package's exceptions and warnings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.linalg import LinAlgError

if TYPE_CHECKING:
    from pykernels._result import Result


class BackendError(RuntimeError):
    """A back end that was asked for is absent, or has failed."""


class ConvergenceWarning(RuntimeWarning):
    """`cg` has returned without converging, for a reason that the caller did not ask for."""


class AccuracyWarning(UserWarning):
    """x has been returned, but may be further from the solution than the tolerance suggests."""


class ConvergenceError(RuntimeError):
    """`solve` did not converge. `result` has the diagnosis and the best x."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)


class FileWarning(UserWarning):
    """A file departs from its format, in a way that leaves one sound reading."""


class NotFiniteError(ValueError):
    """An argument holds NaN or infinity."""


class SingularError(LinAlgError, RuntimeError):
    """From the replacements for SciPy's direct solvers, whose callers catch `RuntimeError`."""


class OtherRankError(RuntimeError):
    """This rank has stopped because another failed. It gives way to that rank's own error."""
