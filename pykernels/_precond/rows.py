"""One rank's rows of a real matrix, during set-up. With one rank there are no ghosts, and each
method comes down to one call into C, or to nothing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pykernels import _core
from pykernels._arrays import FLOAT64, Array, DType
from pykernels._operators.halo import border_of, couple, select
from pykernels._runtime.partition import INDEX, Partition, join, unknowns_of
from pykernels._runtime.space import Space
from pykernels._vectors.csr import Csr, for_c, side_by_side


class Rows(NamedTuple):
    csr: Csr  # its columns are this rank's own, and then the ghosts
    ghosts: Array  # their numbers in `columns`, increasing
    columns: Partition

    @property
    def is_spread(self) -> bool:
        return self.columns.ranks.size > 1

    def with_ghosts(self, local: Array) -> Array:
        """A value, or a row of them, for each own column: followed by those of the ghosts."""
        if not self.is_spread:
            return local
        return np.concatenate([local, self.columns.fetch(local, self.ghosts)])

    def global_columns(self, columns: Array) -> Array:
        own = np.arange(self.columns.local_size) + self.columns.first
        return np.concatenate([own, self.ghosts])[columns]

    def on_ghosts(self, ghosts: Array) -> Rows:
        """The same entries, over another increasing list that has all the ghosts in use."""
        own, columns = self.columns.local_size, self.csr.columns.copy()
        outside = np.flatnonzero(columns >= own)
        columns[outside] = own + np.searchsorted(ghosts, self.ghosts[columns[outside] - own])
        return Rows(
            self.csr._replace(cols=own + ghosts.size, columns=columns), ghosts, self.columns
        )

    def in_whole_nodes(self, size: int) -> Rows:
        """With the ghosts in use, and the other unknowns of their nodes."""
        if not self.is_spread:
            return self
        own, columns = self.columns.local_size, self.csr.columns
        nodes = np.unique(self.ghosts[columns[columns >= own] - own] // size)
        return self.on_ghosts(unknowns_of(nodes, size))

    def right_factor(self, other: Rows) -> Rows:
        """The rows of `other` that this matrix's columns name, ghosts included."""
        if not self.is_spread:
            return other
        route, offsets = self.columns.route(self.ghosts), other.csr.offsets
        lengths = route.backward(np.diff(offsets)[route.local])
        asked = other.csr.to_scipy()[route.local]
        cuts = asked.indptr[np.cumsum([0, *route.arrivals.values()])]

        def reply(items: Array) -> Array:
            parts = dict(zip(route.arrivals, np.split(items, cuts[1:-1]), strict=False))
            return join(route.ranks.exchange(parts, items.dtype), items.dtype)

        numbers, values = reply(other.global_columns(asked.indices)), reply(asked.data)
        first, own = other.columns.first, other.columns.local_size
        inside = (numbers >= first) & (numbers < first + own)
        other = other.on_ghosts(np.union1d(other.ghosts, numbers[~inside]))
        columns = np.where(inside, numbers - first, own + np.searchsorted(other.ghosts, numbers))
        csr = Csr(
            other.csr.rows + lengths.size,
            other.csr.cols,
            np.concatenate([offsets, offsets[-1] + np.cumsum(lengths)]),
            np.concatenate([other.csr.columns, columns.astype(np.int32)]),
            np.concatenate([other.csr.values, values]),
        )
        return other._replace(csr=csr)

    def transposed(self, space: Space, rows: Partition) -> Rows:
        csr = Csr(*_core.transpose(space.call(), self.csr))
        if not self.is_spread:
            return Rows(csr, self.ghosts, rows)
        own, whole = self.columns.local_size, csr.to_scipy()
        leaving = whole[own:].tocoo()
        route = self.columns.route(self.ghosts[leaving.row])
        numbers = route.forward(leaving.col.astype(INDEX) + rows.first)
        ghosts, places = np.unique(numbers, return_inverse=True)
        arrived = sp.csr_array(
            (route.forward(leaving.data), (route.local, places)), (own, ghosts.size)
        )
        return Rows(side_by_side(whole[:own], arrived, whole.dtype), ghosts, rows)

    def gathered(self) -> Csr:
        """The whole of a small matrix, on every rank."""
        share = self.csr._replace(
            cols=self.columns.size, columns=self.global_columns(self.csr.columns)
        )
        whole = sp.vstack(
            [part.to_scipy() for part in self.columns.ranks.gather_all(share)], format="csr"
        )
        return for_c(whole.sorted_indices(), FLOAT64)

    def operator(
        self,
        space: Space,
        dtype: DType,
        scale: float = 1,
        square: bool = False,
        layout: str | None = None,
    ) -> object:
        """scale times the matrix, laid out on the back end: in the named `layout`, or the best."""
        space.backend.load(dtype)
        values = np.multiply(
            self.csr.values, scale, out=np.empty(self.csr.values.size, dtype), casting="same_kind"
        )
        csr, alone = self.csr._replace(values=values), space.alone()
        if not self.is_spread:
            return _core.fixed(alone.call(), csr, square, layout)
        own = self.columns.local_size
        inside = csr.columns < own
        owned = for_c(select(csr, inside, csr.columns[inside], own), dtype)
        border, outer = border_of(
            select(csr, ~inside, csr.columns[~inside] - own, self.ghosts.size)
        )
        handle, halo = (
            _core.fixed(alone.call(), owned, square, layout),
            self.columns.route(self.ghosts),
        )
        return couple(space, dtype, handle, halo, border, outer[:0], outer)
