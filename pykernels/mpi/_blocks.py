"""One rank's rows as an owned block and a border, and the plan of the messages between ranks."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels import _core
from pykernels._arrays import Array, DType, is_single, promote
from pykernels._operators.sources import Asymmetry, CachedSource, Explicit, Source
from pykernels._runtime.partition import INDEX, Partition
from pykernels._runtime.space import Space
from pykernels._vectors.csr import (
    Csr,
    Entry,
    checked_csr,
    for_c,
    largest_entry,
    on_pattern,
    on_wider_pattern,
)


def _select(csr: Csr, chosen: Array, columns: Array, width: int) -> Any:
    """The chosen entries, on new columns."""
    offsets = np.concatenate([[0], np.cumsum(chosen, dtype=INDEX)])[csr.offsets]
    block = sp.csr_array((csr.values[chosen], columns, offsets), shape=(csr.rows, width))
    if max(block.nnz, width, csr.rows) < 2**31:
        block.indices, block.indptr = block.indices.astype(np.int32), block.indptr.astype(np.int32)
    block.sort_indices()
    return block


def _for_every_rank(counts: dict[int, int], ranks: int) -> Array:
    return np.array([counts.get(rank, 0) for rank in range(ranks)], INDEX)


class Blocks(CachedSource):
    has_entries = True

    def __init__(self, rows: Csr, space: Space, partition: Partition) -> None:
        """Collective. `rows` is checked, and has the partition's own numbers for columns."""
        super().__init__((partition.size, partition.size), rows.values.dtype, space)
        self._partition = partition
        first, n = partition.first, partition.local_size
        end = rows.offsets[-1]
        rows = rows._replace(columns=rows.columns[:end], values=rows.values[:end])
        inside = (rows.columns >= INDEX.type(first)) & (rows.columns < INDEX.type(first + n))
        self.owned = _select(rows, inside, rows.columns[inside] - INDEX.type(first), n)
        self.ghosts, places = np.unique(rows.columns[~inside].astype(INDEX), return_inverse=True)
        outer = _select(rows, ~inside, places, self.ghosts.size)
        self.border = np.flatnonzero(np.diff(outer.indptr)).astype(np.int32)
        self.outer = outer[self.border]
        self.halo = partition.route(self.ghosts)
        self.entries = sum(partition.ranks.gather_all(int(end)))
        self._owned_handles: dict[DType, object] = {}
        self.native(space, self.dtype)

    @property
    def partition(self) -> Partition:
        return self._partition

    def build(self, space: Space, dtype: DType) -> object:
        alone = space.alone()
        csr, magnitude = checked_csr(self.owned, dtype, alone, "A")
        owned = _core.sparse(alone.call(), csr, magnitude, True, self.earlier.pop(dtype, None))
        self._owned_handles[dtype] = owned
        partition, size = self.partition, self.ranks.size
        if size == 1:
            return owned
        # Only a single-precision residual reads the border rows whole.
        inner = self.owned[self.border if is_single(dtype) else self.border[:0]]
        return _core.distributed(
            Space(space.backend, partition).call(),
            owned,
            first=partition.first,
            total=partition.size,
            ghosts=self.ghosts,
            border_rows=self.border,
            inner=for_c(inner, dtype),
            outer=for_c(self.outer, dtype),
            send_rows=self.halo.local.astype(np.int32),
            sent=_for_every_rank(self.halo.arrivals, size),
            received=_for_every_rank(self.halo.counts, size),
        )

    def owned_block(self) -> Source:
        return Explicit(self.owned, "A")

    def with_values(self, new: Source) -> Source:
        if not isinstance(new, Blocks) or not self.partition.matches(new.partition):
            raise ValueError(
                "A_new must be a distributed matrix on A's partition: make it with like=A"
            )
        dtype = promote(self.dtype, new.dtype)
        owned = on_pattern(self.owned, new.owned)
        outer = on_pattern(self._outer_by_number(), new._outer_by_number())
        if any(self.ranks.gather_all(owned is None or outer is None)):
            rows = on_wider_pattern(self._rows(), new._rows(), self.ranks)
            assert self.space
            csr, _ = checked_csr(rows, dtype, self.space.alone(), "A_new")
            fresh = Blocks(csr, self.space, self.partition)
            fresh.has_new_pattern = True
            return fresh
        fresh = object.__new__(Blocks)
        fresh.__dict__.update(self.__dict__, _handles={}, _owned_handles={}, has_new_pattern=False)
        fresh.dtype, fresh.earlier = dtype, dict(self._owned_handles)
        fresh.owned, values = owned.astype(dtype, copy=False), outer.data.astype(dtype, copy=False)
        fresh.outer = sp.csr_array(
            (values, self.outer.indices, self.outer.indptr), self.outer.shape
        )
        return fresh

    def _rows(self) -> Any:
        i, j, values = self.triples()
        return sp.csr_array((values, (i, j)), shape=(self.owned.shape[0], self.partition.size))

    def _outer_offsets(self) -> Array:
        """Of `outer`, had it every row."""
        lengths = np.zeros(self.owned.shape[0] + 1, INDEX)
        lengths[self.border + 1] = np.diff(self.outer.indptr)
        return lengths.cumsum()

    def _outer_by_number(self) -> Any:
        arrays = self.outer.data, self.ghosts[self.outer.indices], self._outer_offsets()
        return sp.csr_array(arrays, (self.owned.shape[0], self.partition.size))

    def triples(self) -> tuple[Array, Array, Array]:
        """This rank's local rows, columns in the partition's numbers, and values."""
        owned, outer = self.owned.tocoo(), self.outer.tocoo()
        return (
            np.concatenate([owned.row, self.border[outer.row]]),
            np.concatenate(
                [owned.col.astype(INDEX) + self.partition.first, self.ghosts[outer.col]]
            ),
            np.concatenate([owned.data, outer.data]),
        )

    def asymmetry(self) -> Asymmetry | None:
        partition = self.partition
        i, j, values = self.triples()
        mirror = partition.route(j)
        places = (
            np.concatenate([i, mirror.local]),
            np.concatenate([j, mirror.forward(i.astype(INDEX) + partition.first)]),
        )

        def largest_gap(mirrored: Array) -> Entry:
            differences = np.concatenate([values, -mirrored])
            gaps = sp.coo_array((differences, places), shape=(partition.local_size, partition.size))
            gaps.sum_duplicates()
            gap, row, column = largest_entry(gaps)
            return max(partition.ranks.gather_all(Entry(gap, row + partition.first, column)))

        transposed = mirror.forward(values)
        gap, *pair = largest_gap(transposed.conj())
        if not gap:
            return None
        lengths = np.bincount(i[values != 0], minlength=partition.local_size)
        is_boundary = partition.fetch(lengths, np.array(pair)).min() == 1
        row, column = partition.fetch(partition.rows, np.array(pair)).tolist()
        return Asymmetry(
            row,
            column,
            is_symmetric=largest_gap(transposed).magnitude < gap / 100,
            may_be_misnumbered=not is_boundary,
        )

    def __getstate__(self) -> dict[str, Any]:
        raise TypeError("a distributed matrix cannot be pickled: it lives on its ranks")
