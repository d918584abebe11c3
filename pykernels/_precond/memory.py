"""What a multigrid hierarchy leaves for the next one, on new values."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from pykernels._arrays import Array
from pykernels._precond.coarsening import Aggregates, Transfer


@dataclass
class LevelMemory:
    aggregates: Aggregates | None = None
    transfer: Transfer | None = None
    layout: str | None = None


@dataclass
class Memory:
    """The order and the aggregates are small, and always kept. The rest is as large as A, and
    holds for one pattern only."""

    keeps_all: bool = True
    block_size: int | None = None  # None until a hierarchy has been built
    position: Array | None = None
    levels: dict[int, LevelMemory] = field(default_factory=dict)

    def for_new_values(self) -> Memory:
        """A copy, that will keep all."""
        levels = {depth: replace(level) for depth, level in self.levels.items()}
        return replace(self, keeps_all=True, levels=levels)
