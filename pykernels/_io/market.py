"""A Matrix Market file's entries into a matrix."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pykernels import _core
from pykernels._arrays import COMPLEX128, Array
from pykernels._io.entries import HOST, Entries, FirstLines
from pykernels._io.header import Header, read_header
from pykernels._io.opening import Input
from pykernels._vectors.csr import Csr


class Triplets(NamedTuple):
    i: Array
    j: Array
    values: Array


def triplets(entries: Entries) -> Triplets:
    """Rows, columns and values, with those that the file leaves unsaid."""
    count, reals = entries.count, entries.form.reals
    values = entries.reals[:count].reshape(-1) if reals else np.ones(count)
    i, j = [*entries.indices[:, :count], *np.zeros((2, count), np.int32)][:2]
    return Triplets(i, j, values.view(COMPLEX128) if reals == 2 else values)


def mirrored(values: Array, header: Header) -> Array:
    real, imaginary = header.mirror
    values = values if real == imaginary else values.conj()
    return values if real > 0 else -values


def check_body(
    file: Input, header: Header, *, count: int, last_line: int, first_lines: FirstLines
) -> None:
    """What can be said only of the whole body."""
    if count < header.entries:
        raise file.error(
            f"the file ends after {count:,} entries, but line {header.line} promises "
            f"{header.entries:,}",
            last_line,
        )
    first_lines.require_one_separator(file)
    if first_lines.any_comma:
        file.remark("commas are read as decimal points", first_lines.any_comma)
    if first_lines.fraction:
        file.remark(
            "the banner says integer, but the values are read as real", first_lines.fraction
        )


def _line_of(file: Input, header: Header, entry: int) -> int:
    """By reading again, with no room for that entry."""
    file.stream.seek(header.body)
    before = Entries(file, header.form, entry, header.line)
    with suppress(ValueError):
        before.read()
    return before.line + 1


def _without_mirrored_duplicates(file: Input, header: Header, given: Triplets) -> Triplets:
    """Where both (i, j) and (j, i) are given, they must agree, and the lower one is kept."""
    i, j, values = given
    keys, upper = np.maximum(i, j).astype(np.int64) << 32 | np.minimum(i, j), i < j
    pairs = np.intersect1d(keys[upper], keys[i > j])
    paired = np.flatnonzero(np.isin(keys, pairs))
    if not paired.size:
        return given
    pair_of, sums = np.searchsorted(pairs, keys[paired]), np.zeros((2, pairs.size), values.dtype)
    with np.errstate(all="ignore"):
        np.add.at(sums, (upper[paired].astype(int), pair_of), values[paired])
        agree = np.isclose(sums[0], mirrored(sums[1], header), 1e-9, 0, equal_nan=True)
    for k in paired[~agree[pair_of] & upper[paired]][:1]:
        raise file.error(
            f"entries ({i[k] + 1}, {j[k] + 1}) and ({j[k] + 1}, {i[k] + 1}) do not make a "
            f"{header.symmetry} matrix: give one triangle, or say general in the banner",
            _line_of(file, header, k),
        )
    dropped = paired[upper[paired]]
    file.remark(
        f"a {header.symmetry} matrix is given in both triangles; each pair counts once",
        _line_of(file, header, dropped[0]),
    )
    return Triplets(*(np.delete(each, dropped) for each in given))


def _dense(header: Header, values: Array) -> Array:
    """The values go down the columns: of the lower triangle, if there is a symmetry."""
    if not any(header.mirror):
        return values.reshape(header.shape, order="F")
    n, matrix, start = header.shape[0], np.zeros(header.shape, values.dtype), 0
    for j in range(n):
        first = j + header.form.skew
        column = values[start : (start := start + n - first)]
        matrix[j, first:] = mirrored(column, header)
        matrix[first:, j] = column
    return matrix


def read_market(file: Input) -> Any:
    """A canonical `csr_array`, or a NumPy array."""
    header = read_header(file)
    file.require_memory(header.bytes_to_read(), "the matrix", header.line)
    entries = Entries(file, header.form, header.entries, header.line)
    entries.read()
    check_body(
        file, header, count=entries.count, last_line=entries.line, first_lines=entries.first_lines
    )
    i, j, values = triplets(entries)
    if not header.form.indices:
        return _dense(header, values)
    if any(header.mirror) and entries.first_lines.in_both_triangles:
        i, j, values = _without_mirrored_duplicates(file, header, Triplets(i, j, values))
    csr = Csr(
        *_core.compress(
            HOST.call(), shape=header.shape, i=i, j=j, values=values, mirror=header.mirror
        )
    )
    del entries, i, j, values
    if csr.offsets[-1] < 2**31:  # or SciPy would widen the columns to match
        csr = csr._replace(offsets=csr.offsets.astype(np.int32))
    matrix = csr.to_scipy()
    matrix.sum_duplicates()
    return matrix
