"""The rarer reductions, which NumPy takes on the host and then over the ranks' results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pykernels._arrays import Array
from pykernels._runtime.space import Space


def of_each_rank(space: Space, buffer: Any, reduce: Callable[[Array], Any]) -> Array:
    """The results of the ranks whose shares are not empty."""
    share = space.backend.download(buffer)
    with space.ranks.together():
        mine = np.array([reduce(share)] if share.size else [], np.result_type(share.dtype, float))
        return np.concatenate(space.ranks.gather_arrays(mine))


def norm_of_order(space: Space, buffer: Any, order: Any) -> float:
    norms = of_each_rank(space, buffer, lambda share: np.linalg.norm(share, order))
    return float(np.linalg.norm(norms, order or 1)) if norms.size else 0.0


def extreme(space: Space, buffer: Any, reduce: Callable[[Array], Any]) -> Any:
    return buffer.dtype.type(reduce(of_each_rank(space, buffer, reduce)))
