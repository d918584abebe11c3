"""The build back end: setuptools', with each wheel then bundled and checked."""

from __future__ import annotations

import os
import shlex
import shutil
import sysconfig
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from setuptools import build_meta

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


def _bundlers() -> list[str]:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
    return list(project["dependency-groups"]["bundle"])


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    wanted = build_meta.get_requires_for_build_wheel(config_settings)
    return [*wanted, *_bundlers()] if _bundles() else wanted


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    if not _bundles():
        return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)
    try:
        from tools.bundle import WheelError, bundle
    except ModuleNotFoundError as error:
        raise SystemExit(
            f"Bundling needs {error.name}. Run `pip install {shlex.join(_bundlers())}`, "
            "or set PYKERNELS_BUNDLE=0 to use this machine's libraries where they are."
        ) from None
    with TemporaryDirectory() as scratch:
        plain = Path(scratch, build_meta.build_wheel(scratch, config_settings, metadata_directory))
        try:
            wheel = bundle(plain, Path(scratch))
        except WheelError as error:
            raise SystemExit(str(error)) from None
        os.makedirs(wheel_directory, exist_ok=True)
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name
