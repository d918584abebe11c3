"""The build back end: setuptools', with each wheel then bundled and checked."""

from __future__ import annotations

import os
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from setuptools import build_meta

from tools.bundle import REPAIRWHEEL, WheelError, bundle

BUNDLERS = [REPAIRWHEEL]

Settings = dict[str, Any] | None

build_sdist = build_meta.build_sdist
build_editable = build_meta.build_editable
get_requires_for_build_sdist = build_meta.get_requires_for_build_sdist
get_requires_for_build_editable = build_meta.get_requires_for_build_editable
prepare_metadata_for_build_wheel = build_meta.prepare_metadata_for_build_wheel
prepare_metadata_for_build_editable = build_meta.prepare_metadata_for_build_editable


def _bundles() -> bool:
    setting = os.environ.get("PYKERNELS_BUNDLE") or "1"
    if setting not in ("0", "1"):
        raise SystemExit(f"PYKERNELS_BUNDLE must be 0 or 1, not {setting!r}.")
    # A sanitizer's runtime is preloaded into Python, and a second copy would clash with it.
    flags = " ".join(os.environ.get(name, "") for name in ("CC", "CFLAGS", "LDFLAGS"))
    instrumented = "-fsanitize=" in flags or "--coverage" in flags
    repairable = sysconfig.get_platform().startswith(("linux", "macosx"))
    return setting == "1" and repairable and not instrumented


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    wanted = build_meta.get_requires_for_build_wheel(config_settings)
    return [*wanted, *BUNDLERS] if _bundles() else wanted


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    if not _bundles():
        return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)
    if not find_spec("repairwheel"):
        raise SystemExit(
            f"Bundling needs repairwheel. Run `pip install '{REPAIRWHEEL}'`, "
            "or set PYKERNELS_BUNDLE=0 to use this machine's libraries where they are."
        )
    with TemporaryDirectory() as scratch:
        plain = Path(scratch, build_meta.build_wheel(scratch, config_settings, metadata_directory))
        try:
            wheel = bundle(plain, Path(scratch))
        except WheelError as error:
            raise SystemExit(str(error)) from None
        os.makedirs(wheel_directory, exist_ok=True)
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name
