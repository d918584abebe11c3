"""What `world` returns, and `comm=` takes."""

from __future__ import annotations

import builtins
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class World:
    rank: int
    size: int

    def print(self, *values: Any, **options: Any) -> None:
        """`print`, on rank 0 alone."""
        if self.rank == 0:
            builtins.print(*values, **{"flush": True, **options})
