"""Take figures from one peer in a new process, so that no peer's threads meet another's."""

import json
import signal
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from select import select
from time import monotonic
from typing import Any

import numpy as np
import peers

Argument = str | float | None
EXIT = 10  # seconds, for a process to end


def start_clock() -> None:
    print(flush=True)


def _first_figures(process: subprocess.Popen[bytes], seconds: float) -> bytes:
    """The line that follows the empty ones of `start_clock`, if it comes in time."""
    line = process.stdout.readline()
    deadline = monotonic() + seconds
    while line == b"\n":
        if not select([process.stdout], [], [], max(0, deadline - monotonic()))[0]:
            raise subprocess.TimeoutExpired(process.args, seconds)
        line = process.stdout.readline()
    return line


def measure_all(
    peer: str,
    job: Callable[..., object],
    *arguments: Argument,
    ranks: int | None = None,
    seconds: float | None = None,
) -> list[Any]:
    """The figures of `job(peer's module, *arguments)`: of several ranks, the largest of each.

    There are none if the job goes on for more than `seconds` after it has called `start_clock`.
    """
    module = peers.load(peer)
    python = module.launcher(ranks) if hasattr(module, "launcher") else [sys.executable]
    request = json.dumps([peer, job.__module__, job.__name__, *arguments])
    with subprocess.Popen([*python, __file__, request], 0, stdout=subprocess.PIPE) as process:
        try:
            first = _first_figures(process, seconds) if seconds else b""
            output = first + process.communicate(timeout=EXIT if seconds else None)[0]
        except subprocess.TimeoutExpired:
            # A launcher must live to end its ranks. METIS catches SIGTERM, and its caller goes on.
            process.send_signal(signal.SIGTERM if len(python) > 1 else signal.SIGKILL)
            try:
                process.communicate(timeout=EXIT)
            except subprocess.TimeoutExpired:
                process.kill()
            return []
    if process.returncode:
        sys.exit(f"{peer} failed in {job.__name__}({', '.join(map(repr, arguments))})")
    lines = filter(None, output.splitlines())
    return [max(each) for each in zip(*map(json.loads, lines), strict=True)]


def measure(
    peer: str, job: Callable[..., float], *arguments: Argument, ranks: int | None = None
) -> float:
    """As `measure_all`, for a job that gives one figure."""
    return measure_all(peer, job, *arguments, ranks=ranks)[0]


def main() -> None:
    peer, section, job, *arguments = json.loads(sys.argv[1])
    figures = getattr(import_module(section), job)(peers.load(peer), *arguments)
    sys.stdout.write(json.dumps(np.ravel(np.array(figures, object)).tolist(), default=float) + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
