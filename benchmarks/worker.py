"""Take figures from one peer in a new process, so that no peer's threads meet another's."""

import json
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import peers

Argument = str | float | None


def start_clock() -> None:
    print(flush=True)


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
            if seconds:
                process.stdout.readline()
            lines = filter(None, process.communicate(timeout=seconds)[0].splitlines())
        except subprocess.TimeoutExpired:
            process.terminate()  # unlike SIGKILL, this lets a launcher end its ranks
            try:
                process.communicate(timeout=2)
            except subprocess.TimeoutExpired:  # METIS catches the signal, and CHOLMOD goes on
                process.kill()
            return []
    if process.returncode:
        sys.exit(f"{peer} failed in {job.__name__}({', '.join(map(repr, arguments))})")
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


if __name__ == "__main__":
    main()
