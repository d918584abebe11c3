"""A .mat file's arrays of numbers. SciPy's reader can crash on a damaged file, so it runs in a
process of its own, with this module as the script, and sends back plain arrays."""

from __future__ import annotations

import io
import os
import subprocess
import sys
import warnings
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp


def load(data: bytes) -> dict[str, Any]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", __file__]
    done = subprocess.run(command, input=data, capture_output=True, env=environment, check=False)
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(last_words if done.returncode == 1 else "it crashes SciPy's reader")
    parts = np.load(io.BytesIO(done.stdout), allow_pickle=False)
    return {name: _joined(parts, k) for k, name in enumerate(parts["names"].tolist())}


def _joined(parts: Any, k: int) -> Any:
    if f"shape{k}" not in parts:
        return parts[f"values{k}"]
    places = parts[f"rows{k}"], parts[f"columns{k}"]
    return sp.coo_array((parts[f"values{k}"], places), tuple(parts[f"shape{k}"]))


def _split(array: Any, k: int) -> dict[str, Any]:
    if isinstance(array, np.ndarray):
        return {f"values{k}": array}
    if array.format == "csc":
        array.check_format()
    entries = array.tocoo()
    parts = {"values": entries.data, "rows": entries.row, "columns": entries.col}
    return {f"{name}{k}": part for name, part in (parts | {"shape": array.shape}).items()}


def _arrays(data: bytes) -> dict[str, Any]:
    """A lone struct, such as the collection's Problem, stands for its fields."""
    warnings.filterwarnings("error", "Unreadable variable")
    loaded = import_module("scipy.io").loadmat(io.BytesIO(data))
    found = {name: value for name, value in loaded.items() if not name.startswith("__")}
    first: Any = next(iter(found.values()), np.empty(0))
    if len(found) == 1 and first.dtype.names and first.size == 1:
        found = dict(zip(first.dtype.names, first.item(), strict=True))
    return {name: value for name, value in found.items() if value.dtype.kind in "biufc"}


def _main() -> None:
    arrays, packed = _arrays(sys.stdin.buffer.read()), io.BytesIO()
    parts: dict[str, Any] = {"names": np.array(list(arrays), str)}
    for k, array in enumerate(arrays.values()):
        parts |= _split(array, k)
    np.savez(packed, **parts)
    sys.stdout.buffer.write(packed.getbuffer())


if __name__ == "__main__":
    _main()
