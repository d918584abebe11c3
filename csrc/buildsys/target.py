"""What the compiler builds for, which need not be the machine that it runs on."""

from __future__ import annotations

import os
import shlex
import subprocess
from dataclasses import dataclass
from itertools import pairwise

AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
# These mirror the table in cpu/cpu.c, by the same macros.
INSTRUCTION_SETS: dict[str, dict[str, list[str]]] = {
    "__x86_64__": {"avx2": AVX2, "avx512": AVX512},
    "__aarch64__": {"neon": []},
}


@dataclass(frozen=True)
class Target:
    apple: bool
    clang: bool
    instruction_sets: dict[str, list[str]]


def _architectures(flags: list[str]) -> list[str]:
    return sorted({value for flag, value in pairwise(flags) if flag == "-arch"})


def _macros(compiler: list[str], architecture: str) -> set[str]:
    command = [word for last, word in pairwise(["", *compiler]) if "-arch" not in (last, word)]
    command += ["-arch", architecture] if architecture else []
    command += ["-w", "-dM", "-E", "-x", "c", os.devnull]
    try:
        listing = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"pykernels needs a C compiler, and {compiler[0]} does not run. Install gcc or clang "
            f"(on macOS: xcode-select --install), or set CC. The cause: {error}"
        ) from None
    return {line.split()[1] for line in listing.splitlines() if line.startswith("#define ")}


def find_target(compiler: list[str]) -> Target:
    """Ask the compiler, once for each architecture of a universal macOS build."""
    asked = _architectures(shlex.split(os.environ.get("ARCHFLAGS", ""))) or _architectures(compiler)
    sets: dict[str, list[str]] = {"generic": []}
    for architecture in asked or [""]:
        macros = _macros(compiler, architecture)
        only_here = [f"-Xarch_{architecture}"] if len(asked) > 1 else []
        for macro in INSTRUCTION_SETS.keys() & macros:
            for name, flags in INSTRUCTION_SETS[macro].items():
                sets[name] = [word for flag in flags for word in (*only_here, flag)]
    return Target("__APPLE__" in macros, "__clang__" in macros, sets)
