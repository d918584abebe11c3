"""Files that the ranks share, each handling its own part."""

from __future__ import annotations

import os
import secrets
from pathlib import Path
from typing import Any

import numpy as np

from pykernels.mpi._matrix import DistributedOperator


def write_vector(path: str | os.PathLike[str], x: Any, D: DistributedOperator) -> None:
    """Write a distributed vector as one .npy file, in global order, whole or not at all.

    Every rank writes its own stretch, so all must see the folder.
    """
    if not isinstance(D, DistributedOperator):
        raise TypeError(f"D must be a distributed matrix, not {type(D).__name__}")
    partition, ranks = D._partition, D._partition.ranks
    draft = None
    try:
        with ranks.together():
            target = Path(path)
            if target.suffix.lower() != ".npy":
                raise ValueError(f"ranks write only .npy files, not {target.name}: gather first")
            ranks.require_same(path=str(target))
            stretch = D.take(x, np.arange(partition.local_size) + partition.first)
            name = ranks.broadcast(f".{target.name[:100]}.{secrets.token_hex(4)}", 0)
            header_size = 0
            if ranks.rank == 0:
                draft = target.with_name(name)
                header_size = _write_header(draft, target, stretch, partition.size)
            row_bytes = stretch.itemsize * int(np.prod(stretch.shape[1:]))
            offset = ranks.broadcast(header_size, 0) + partition.first * row_bytes
            with target.with_name(name).open("r+b") as file:
                file.seek(offset)
                file.write(np.ascontiguousarray(stretch).data)
                file.flush()
                os.fsync(file.fileno())
        with ranks.together():
            if draft:
                draft.replace(target)
    finally:
        if draft and draft.exists():
            draft.unlink()


def _write_header(draft: Path, target: Path, stretch: Any, n: int) -> int:
    header = np.lib.format.header_data_from_array_1_0(np.empty(0, stretch.dtype))
    header["shape"] = (n, *stretch.shape[1:])
    try:
        with draft.open("xb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            return file.tell()
    except OSError as error:
        raise type(error)(f"cannot write {target}: {error.strerror}") from None
