"""Copy the libraries that a wheel needs into it, with their licences, and check the result."""

from __future__ import annotations

import posixpath
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from zipfile import ZipFile

from tools import check
from tools.archive import pack

# The upper bound is there because _drop_outside_rpaths calls into its modules.
REPAIRWHEEL = "repairwheel>=0.8,<0.9"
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


def _repair(wheel: Path, folder: Path) -> Path:
    command = [sys.executable, "-m", "repairwheel", "--output-dir", str(folder), str(wheel)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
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
    from repairwheel.linux.patcher import RepairWheelElfPatcher
    from repairwheel.macos.machotools import _delete_rpaths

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


def bundle(plain: Path, scratch: Path) -> Path:
    """The finished wheel, somewhere under `scratch`, or `WheelError`."""
    if forbidden := list(check.forbidden_needs(check.read_wheel(plain))):
        raise WheelError(forbidden)
    wheel, tree = _repair(plain, scratch / "repaired"), scratch / "unpacked"
    with ZipFile(wheel) as archive:
        archive.extractall(tree)
    contents = check.read_wheel(wheel)
    _drop_outside_rpaths(tree, contents)
    _add_licences(tree, contents)
    pack(tree, wheel)
    if findings := check.findings(wheel):
        raise WheelError(findings)
    return wheel
