"""Take one figure from one peer in a new process, so that no peer's threads meet another's."""

import json
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module

import peers


def measure(peer: str, job: Callable[..., float], *arguments: str | int | None) -> float:
    """Return `job(peer's module, *arguments)`: of several ranks, the largest answer."""
    module = peers.load(peer)
    python = module.launcher() if hasattr(module, "launcher") else [sys.executable]
    request = json.dumps([peer, job.__module__, job.__name__, *arguments])
    done = subprocess.run([*python, __file__, request], stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"{peer} failed in {job.__name__}({', '.join(map(repr, arguments))})")
    return max(map(float, done.stdout.split()))


def main() -> None:
    peer, section, job, *arguments = json.loads(sys.argv[1])
    figure = getattr(import_module(section), job)(peers.load(peer), *arguments)
    sys.stdout.write(f"{figure}\n")


if __name__ == "__main__":
    main()
