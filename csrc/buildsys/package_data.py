"""Files that the build adds to the package. Each first clears what an earlier build left."""

from __future__ import annotations

import shutil
from pathlib import Path


def record_openmp(package: Path, why_absent: str | None) -> None:
    note = package / "_openmp_absent.txt"
    note.unlink(missing_ok=True)
    if why_absent:
        note.write_text(why_absent + "\n", encoding="utf-8")
        for stale in package.glob("_openmp*.so"):
            stale.unlink()


def copy_cuda_source(csrc: Path, package: Path) -> None:
    """GPU kernels ship as source, to be compiled for the device at hand."""
    kernels, copy = csrc / "cuda/kernels", package / "_cuda_source"
    shutil.rmtree(copy, ignore_errors=True)
    if kernels.is_dir():
        copy.mkdir()
        for source in [
            *filter(Path.is_file, kernels.iterdir()),
            *(csrc / "core" / name for name in ("codes.h", "recurrence.h", "packed_batch.h")),
        ]:
            shutil.copyfile(source, copy / source.name)
