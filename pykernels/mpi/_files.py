"""Files that the ranks share, each handling its own part."""

from __future__ import annotations

from contextlib import ExitStack
from functools import reduce
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pykernels._arrays import Array
from pykernels._io.checks import require_finite_array, require_finite_entries, require_square
from pykernels._io.draft import Draft, synced
from pykernels._io.entries import Entries, FirstLines
from pykernels._io.header import Header, read_header
from pykernels._io.market import Triplets, check_body, mirrored, triplets
from pykernels._io.opening import BLOCK, FilePath, Input, open_input
from pykernels._io.reading import matrix_in, warn_of
from pykernels._runtime.ranks import Ranks
from pykernels.mpi._assembly import Placement, from_entries
from pykernels.mpi._distribute import distribute
from pykernels.mpi._matrix import DistributedMatrix, DistributedOperator


class _Parsed(NamedTuple):
    """What a rank tells the others of its part."""

    entries: int
    last_line: int
    first_lines: FirstLines


class _Part(NamedTuple):
    triplets: Triplets
    n: int  # the rows of the whole matrix


def _line_from(file: Input, offset: int) -> int:
    """The first start of a line at or after this offset."""
    file.stream.seek(offset - 1)
    while (text := file.stream.readline(BLOCK)) and not text.endswith(b"\n"):
        pass
    return int(file.stream.tell())


def _own_entries(file: Input, header: Header, ranks: Ranks) -> Entries:
    """Those in an equal share of the bytes. Its lines are counted first, to number them."""
    size = (file.size or 0) - header.body
    begin, end = (
        _line_from(file, header.body + size * rank // ranks.size)
        for rank in (ranks.rank, ranks.rank + 1)
    )
    file.stream.seek(begin)
    blocks = (file.stream.read(min(BLOCK, end - start)) for start in range(begin, end, BLOCK))
    lines = sum(block.count(b"\n") for block in blocks)
    first_line = header.line + sum(ranks.gather_all(lines)[: ranks.rank])

    def parse(room: int) -> Entries:
        file.stream.seek(begin)
        entries = Entries(file, header.form, room, first_line)
        entries.read(end - begin)
        return entries

    entries = parse(lines + 1)
    parts = ranks.gather_all(_Parsed(entries.count, entries.line, entries.first_lines))
    counts = [part.entries for part in parts]
    if 0 <= (room := header.entries - sum(counts[: ranks.rank])) < entries.count:
        parse(room)  # which names the line of the first entry too many
    entries.first_lines = reduce(FirstLines.followed_by, (part.first_lines for part in parts))
    last_line = max(part.last_line for part in parts)
    check_body(
        file, header, count=sum(counts), last_line=last_line, first_lines=entries.first_lines
    )
    return entries


def _own_part(file: Input, ranks: Ranks) -> _Part | None:
    """None if the file must be read by one rank, which sees all the entries."""
    ranks.require_same(file_size=file.size)
    header = read_header(file)
    require_square(file.name, header.shape)
    if header.form.indices != 2:
        return None
    file.require_memory(header.bytes_to_read() // ranks.size, "a rank's share", header.line)
    entries = _own_entries(file, header, ranks)
    if any(header.mirror) and entries.first_lines.in_both_triangles:
        return None
    i, j, values = triplets(entries)
    require_finite_entries(file.name, values, lambda: (i, j))
    if any(header.mirror):
        off = i != j
        i, j = np.append(i, j[off]), np.append(j, i[off])
        values = np.append(values, mirrored(values[off], header))
    return _Part(Triplets(i, j, values), n=header.shape[0])


def read_matrix(
    path: FilePath,
    *,
    comm: Any = None,
    backend: str | None = None,
    block_size: int = 1,
    like: DistributedOperator | None = None,
) -> DistributedMatrix:
    """A distributed matrix from any file that `pykernels.read_matrix` takes.

    Of a sparse, uncompressed Matrix Market file, each rank parses its own part, so all must see
    it. Any other is read by rank 0 and then spread.
    """
    ranks = Placement(comm, backend, block_size, like).ranks
    place: dict[str, Any] = {"comm": comm, "backend": backend, "block_size": block_size}
    part, whole, remarks = None, None, []
    with ranks.together(), ExitStack() as stack:
        ranks.require_same(path=str(path))
        file = (
            stack.enter_context(open_input(path, is_for_solving=True)) if ranks.rank == 0 else None
        )
        if ranks.broadcast(file and file.on_disk and file.format == "mtx", 0) and ranks.size > 1:
            part = _own_part(
                file or stack.enter_context(open_input(path, is_for_solving=True)), ranks
            )
        if file and not part:
            file.stream.seek(0)
            file.remarks.clear()
            whole = matrix_in(file)
            require_square(file.name, whole.shape)
            require_finite_array(file.name, whole)
        remarks = file.remarks if file else []
    with ranks.together():
        warn_of(remarks)
    if part:
        return from_entries(*part.triplets, part.n, like=like, **place)
    return distribute(whole, like=like, **place)


def write_vector(path: FilePath, x: Any, D: DistributedOperator) -> None:
    """Write a distributed vector as one .npy file, in global order, whole or not at all.

    Every rank writes its own stretch, so all must see the folder.
    """
    if not isinstance(D, DistributedOperator):
        raise TypeError(f"D must be a distributed matrix, not {type(D).__name__}")
    partition, ranks = D._partition, D._partition.ranks
    with ExitStack() as stack:
        with ranks.together():
            target = Path(path)
            if target.suffix.lower() != ".npy":
                raise ValueError(f"ranks write only .npy files, not {target.name}: gather first")
            ranks.require_same(path=str(target))
            stretch = D.take(x, np.arange(partition.local_size) + partition.first)
            draft = stack.enter_context(Draft(target)) if ranks.rank == 0 else None
            place, start = ranks.broadcast(_begin(draft, stretch, partition.size), 0)
            with synced(place) as stream:
                stream.seek(start + partition.first * stretch.itemsize * prod(stretch.shape[1:]))
                stream.write(np.ascontiguousarray(stretch).data)
        with ranks.together():
            if draft:
                draft.finish()


def _begin(draft: Draft | None, stretch: Array, n: int) -> Any:
    """Write the header. Returns the draft's path, and where its numbers start."""
    if not draft:
        return None
    header = np.lib.format.header_data_from_array_1_0(np.empty(0, stretch.dtype))
    with draft.writing() as stream:
        np.lib.format.write_array_header_1_0(stream, header | {"shape": (n, *stretch.shape[1:])})
        return draft.path, stream.tell()
