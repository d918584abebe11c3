"""A .mat file's arrays of numbers. SciPy's reader can crash on a damaged file, so it runs in a
process of its own, with this module as the script, and sends back plain arrays."""

from __future__ import annotations

import io
import os
import struct
import subprocess
import sys
import warnings
import zlib
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

COMPRESSED = 15  # the type of a data element


def load(data: bytes) -> dict[str, Any]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", __file__]
    done = subprocess.run(command, input=data, capture_output=True, env=environment, check=False)
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(last_words if done.returncode == 1 else "it crashes SciPy's reader")
    parts = np.load(io.BytesIO(done.stdout), allow_pickle=False)
    return {name: _joined(parts, k) for k, name in enumerate(parts["names"].tolist())}


def holds_only_x(path: str) -> bool:
    """Whether it is a version 5 file with one variable, a matrix named x. Only its head is read."""
    with open(path, "rb") as stream:
        header, element = stream.read(128), stream.read(4096)
    order = {b"\0\1IM": "<", b"\1\0MI": ">"}.get(header[124:])
    if not order or len(element) < 8:
        return bool(order) and not element
    kind, size = struct.unpack_from(f"{order}II", element)
    if os.path.getsize(path) >= 128 + 8 + size + 8:  # room for another element's tag
        return False
    try:
        head = zlib.decompressobj().decompress(element[8:], 48) if kind == COMPRESSED else element
    except zlib.error:
        return False
    # After the tag, the flags and two sizes comes the name: one item of type 1, which is text.
    return head[40:45] == struct.pack(f"{order}I", 1 << 16 | 1) + b"x"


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
