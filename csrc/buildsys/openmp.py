"""Find OpenMP by compiling and linking a program. It is not run, so cross builds work too."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from buildsys.target import Target

PROBE = """\
#ifndef _OPENMP
#error the compiler ignores the OpenMP flag
#endif
#include <omp.h>
int main(void)
{
    int sum = 0;
#pragma omp parallel reduction(+ : sum)
    sum += omp_get_thread_num();
    return sum;
}
"""


class NoOpenMP(Exception):
    """Its text is one sentence, for `backends()` to show."""


@dataclass(frozen=True)
class Flags:
    compile: list[str]
    link: list[str]


def _libomp_prefixes() -> list[Path]:
    if chosen := os.environ.get("PYKERNELS_LIBOMP"):
        return [Path(chosen).resolve()]
    conda = [os.environ.get("CONDA_PREFIX"), sys.base_prefix]
    homebrew = [os.environ.get("HOMEBREW_PREFIX"), "/opt/homebrew", "/usr/local"]
    return [
        *(Path(prefix) for prefix in conda if prefix),
        *(Path(prefix, "opt/libomp") for prefix in homebrew if prefix),
        Path("/opt/local"),
    ]


def _separate_libomp() -> Iterator[Flags]:
    """Apple's driver refuses -fopenmp and has no runtime, but the compiler behind it obeys."""
    for prefix in _libomp_prefixes():
        for folder in ("", "libomp"):  # the second is MacPorts' layout
            include, lib = prefix / "include" / folder, prefix / "lib" / folder
            if (lib / "libomp.dylib").exists():
                yield Flags(
                    ["-Xpreprocessor", "-fopenmp", "-isystem", str(include)],
                    [str(lib / "libomp.dylib"), f"-Wl,-rpath,{lib}"],
                )


def _own_runtime(compiler: list[str], target: Target) -> Flags:
    """An rpath leads the loader, and the bundler, to a runtime outside the system's folders."""
    name = ("libomp" if target.clang else "libgomp") + (".dylib" if target.apple else ".so")
    command = [*compiler, f"-print-file-name={name}"]
    found = Path(subprocess.run(command, capture_output=True, text=True).stdout.strip())
    folder = str(found.resolve().parent)
    elsewhere = found.is_absolute() and not folder.startswith(("/usr/lib", "/lib"))
    return Flags(["-fopenmp"], ["-fopenmp", *([f"-Wl,-rpath,{folder}"] if elsewhere else [])])


def _complaint(compiler: list[str], flags: Flags) -> str | None:
    """The compiler's first error, or None if the probe links."""
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "probe.c")
        source.write_text(PROBE)
        command = [*compiler, *flags.compile, str(source), "-o", str(source.with_suffix(""))]
        command += [*shlex.split(os.environ.get("LDFLAGS", "")), *flags.link]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        return None
    lines = result.stderr.replace(scratch + os.sep, "").splitlines()
    errors = [line for line in lines if "error" in line or "cannot find" in line]
    return (errors or lines or [f"exit status {result.returncode}"])[0].strip()


def find_openmp(compiler: list[str], target: Target) -> Flags:
    candidates = list(_separate_libomp()) if target.apple and target.clang else []
    complaints = []
    for flags in [*candidates, _own_runtime(compiler, target)]:
        if (complaint := _complaint(compiler, flags)) is None:
            return flags
        complaints.append(complaint)
    raise NoOpenMP(
        f"pykernels was built without OpenMP, because {Path(compiler[0]).name} could not compile "
        f"and link an OpenMP program ({complaints[0]})."
    )
