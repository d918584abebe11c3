"""What the C solver says of a column."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pykernels._arrays import Array
from pykernels._result import REASONS

SLOW = len(REASONS)  # PK_SLOW


class Outcome(NamedTuple):
    """As pk_outcome."""

    code: int
    residual: float
    steps: Array
    threads: int
    layout: str
    bytes: int
    shared: int
    last_switch: int = 0

    @property
    def iterations(self) -> int:
        return len(self.steps) - 1

    def after(self, first: Outcome) -> Outcome:
        """As the continuation of an earlier stage."""
        return self._replace(
            steps=np.concatenate([first.steps, self.steps[1:]]),
            shared=first.shared + self.shared,
            last_switch=first.iterations,
        )
