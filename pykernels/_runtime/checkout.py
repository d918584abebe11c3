"""In a checkout's root, the source folder hides the installed package. Step aside for it."""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def _is_built(folder: Path) -> bool:
    return any(folder.glob("_core*.so"))


def import_installed_copy() -> bool:
    """Import the installed package in place of unbuilt sources. Returns whether it did."""
    here = Path(__file__).parents[1]
    if _is_built(here) or not (here.parent / "csrc").is_dir():
        return False
    for entry in sys.path:
        spec = PathFinder.find_spec("pykernels", [entry])
        if spec and spec.loader and spec.origin and _is_built(Path(spec.origin).parent):
            del sys.modules[__name__], sys.modules["pykernels._runtime"]
            sys.modules["pykernels"] = installed = module_from_spec(spec)
            spec.loader.exec_module(installed)
            return True
    raise ImportError(
        f"pykernels is not built: {here} holds only its sources, and no installed copy was found. "
        f"Run `pip install .` in {here.parent}."
    )
