"""Copy the libraries that a wheel needs into it, with their licences, and check the result."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from repairwheel.linux.patcher import RepairWheelElfPatcher
from repairwheel.macos.machotools import _delete_rpaths

from tools import check

EARLIEST_ZIP_DATE = "315532800"
GCC = ["GPL-3.0.txt", "GCC-exception-3.1.txt"]
LICENCES = {"libgomp": GCC, "libgcc_s": GCC, "libomp": ["LLVM-OpenMP.txt"]}


class WheelError(Exception):
    def __init__(self, findings: Iterable[str]) -> None:
        super().__init__(
            "The pykernels wheel would not be self-contained:\n"
            + "".join(f"  - {finding}\n" for finding in dict.fromkeys(findings))
            + "For an install that stays on this machine, PYKERNELS_BUNDLE=0 skips bundling "
            "and this check."
        )


def _run_module(*arguments: str) -> subprocess.CompletedProcess[str]:
    """With a fixed date, so that equal files give an equal wheel."""
    command = [sys.executable, "-m", *arguments]
    variables = {"SOURCE_DATE_EPOCH": EARLIEST_ZIP_DATE, **os.environ}
    return subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")


def _repair(wheel: Path, folder: Path) -> Path:
    result = _run_module("repairwheel", "--output-dir", str(folder), str(wheel))
    if result.returncode == 0:
        return next(folder.glob("*.whl"))
    missing = [
        f"{name} needs {library}, which was not found, so it cannot be bundled. "
        "Install it, or add -Wl,-rpath,ITS_FOLDER to LDFLAGS."
        for name, library in check.outside_needs(check.read_wheel(wheel))
        if posixpath.basename(library) in result.stderr
    ]
    raise WheelError(missing or [f"repairwheel failed:\n{result.stderr}"])


def _drop_outside_rpaths(tree: Path, contents: check.Contents) -> None:
    """pyenv, conda and the OpenMP probe all add some. They have served to find the libraries."""
    for name, binary in contents:
        outside = check.outside_rpaths(name, binary)
        if outside and binary.macho:
            _delete_rpaths(str(tree / name), outside, ad_hoc_sign=True)
        elif outside:
            patcher = RepairWheelElfPatcher()
            if kept := [rpath for rpath in binary.rpaths if rpath not in outside]:
                patcher.set_rpath(tree / name, ":".join(kept))
            else:
                patcher.clear_rpath(tree / name)
            patcher.apply_updates()


def _add_licences(tree: Path, contents: check.Contents) -> None:
    (metadata,) = tree.glob("*.dist-info")
    for name, binary in contents:
        for need in map(posixpath.basename, binary.needs):
            if not any(posixpath.basename(other) == need for other, _ in contents):
                continue
            library = re.split(r"[-.]", need)[0]
            if library not in LICENCES:
                raise WheelError([f"{name} needs {library}, whose licence is unknown."])
            folder = metadata / "licenses" / library
            folder.mkdir(parents=True, exist_ok=True)
            for text in LICENCES[library]:
                shutil.copyfile(Path(__file__).with_name("licences") / text, folder / text)


def _run_wheel(command: str, source: Path, folder: Path) -> Path:
    """What `wheel pack` or `wheel unpack` makes."""
    folder.mkdir()
    result = _run_module("wheel", command, str(source), "-d", str(folder))
    if result.returncode != 0:
        raise WheelError([f"`wheel {command}` failed:\n{result.stderr}"])
    (made,) = folder.iterdir()
    return made


def bundle(plain: Path, scratch: Path) -> Path:
    """The finished wheel, somewhere under `scratch`, or `WheelError`."""
    if forbidden := list(check.forbidden_needs(check.read_wheel(plain))):
        raise WheelError(forbidden)
    repaired = _repair(plain, scratch / "repaired")
    tree = _run_wheel("unpack", repaired, scratch / "unpacked")
    contents = check.read_wheel(repaired)
    _drop_outside_rpaths(tree, contents)
    _add_licences(tree, contents)
    wheel = _run_wheel("pack", tree, scratch / "packed")
    if findings := check.findings(wheel):
        raise WheelError(findings)
    return wheel
