"""A progress bar: how far the residual has fallen toward the tolerance, on a log scale."""

from __future__ import annotations

import math
import sys
import time

WIDTH = 30
REDRAW_SECONDS = 0.1
LOG_SECONDS = 5.0  # where the output is a file, which keeps every line


class ProgressBar:
    def __init__(self, rtol: float) -> None:
        self.goal = math.log(min(max(rtol, 1e-16), 0.5))
        self.made = 0  # iterations, before the count that it is told began
        self.on_terminal = sys.stderr.isatty()
        self.last_drawn = time.monotonic()

    def __call__(self, iterations: int, residual: float) -> None:
        interval = REDRAW_SECONDS if self.on_terminal else LOG_SECONDS
        if time.monotonic() - self.last_drawn >= interval:
            self._draw(self.made + iterations, residual, "\r" if self.on_terminal else "\n")

    def close(self, iterations: int, residual: float) -> None:
        self._draw(iterations, residual, "\n")

    def _draw(self, iterations: int, residual: float, end: str) -> None:
        done = min(1.0, max(0.0, math.log(residual) / self.goal)) if residual > 0 else 1.0
        bar = ("#" * round(done * WIDTH)).ljust(WIDTH, ".")
        line = f"cg [{bar}] {done:4.0%}  iteration {iterations}  residual {residual:.1e}"
        print(line, end=end, file=sys.stderr, flush=True)
        self.last_drawn = time.monotonic()
