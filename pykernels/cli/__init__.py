"""The `pykernels` command. Each subcommand is a module with `add_arguments` and `run`.

These modules are imported even when the package has failed to load (`loading.failure`), so they
import the numerical code inside their functions.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from pykernels import __version__
from pykernels.cli import doctor, solve

COMMANDS = {"solve": solve, "doctor": doctor}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return the exit status."""
    parser = argparse.ArgumentParser(prog="pykernels", description="A solver for sparse systems.")
    parser.add_argument("--version", action="version", version=f"pykernels {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if name not in COMMANDS:
        parser.parse_args(arguments)  # which gives the help, the version or the error
        parser.error("the command must come first")
    status: int = COMMANDS[name].run(commands.choices[name].parse_intermixed_args(rest))
    return status
