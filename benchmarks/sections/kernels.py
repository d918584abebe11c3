"""`dot` and `axpy`: bandwidth on vectors that no cache holds, and the cost of a tiny call."""

from functools import partial
from types import ModuleType

import numpy as np
import table
from timing import best_seconds
from worker import measure

LONG, TINY = 2**25, 100
BYTES_AN_ELEMENT = {"dot": 16, "axpy": 24}


def kernel_ns(peer: ModuleType, kernel: str, n: int) -> float:
    x, y = np.full(n, 0.5), np.full(n, 2.0)
    arguments = (1e-3, x, y) if kernel == "axpy" else (x, y)
    return 1e9 * best_seconds(partial(getattr(peer, kernel), *arguments), repeat=20)


def report(_problems: list[str] | None) -> None:
    headings = "kernel", "pykernels", "OpenMP loop", "ours / loop"
    table.start(f"Bandwidth on {LONG:,} elements, in GB/s", *headings)
    for kernel, size in BYTES_AN_ELEMENT.items():
        ours = size * LONG / measure("pykernels", kernel_ns, kernel, LONG)
        theirs = size * LONG / measure("plain_loop", kernel_ns, kernel, LONG)
        table.row(kernel, ours, theirs, f"{ours / theirs:.0%}")

    headings = "kernel", "pykernels", "np.dot", "ours / np.dot"
    table.start(f"A call on {TINY} elements, in ns", *headings)
    theirs = measure("scipy", kernel_ns, "dot", TINY)
    for kernel in BYTES_AN_ELEMENT:
        ours = measure("pykernels", kernel_ns, kernel, TINY)
        table.row(kernel, ours, theirs, table.ratio(ours / theirs))
