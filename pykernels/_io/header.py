"""The header of a Matrix Market file: a banner, comments, and a line of sizes."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from pykernels._io.entries import Form, quoted, read_line
from pykernels._io.opening import BLOCK, Input

BANNER = rb"(?i)\s*%+\s*Matrix ?Market"
MOST_ROWS = 2**31 - 1
MOST_LINES = 100_000  # before the sizes
REALS = {"real": 1, "double": 1, "integer": 1, "unsigned-integer": 1, "complex": 2, "pattern": 0}
# What an entry's real and imaginary parts are multiplied by, across the diagonal.
MIRRORS = {"general": (0, 0), "symmetric": (1, 1), "hermitian": (1, -1), "skew-symmetric": (-1, -1)}
WORDS = ("matrix", "vector"), ("coordinate", "array"), tuple(REALS), tuple(MIRRORS)


class Header(NamedTuple):
    shape: tuple[int, int]
    entries: int
    form: Form
    symmetry: str
    line: int  # of the sizes
    body: int  # its offset

    @property
    def mirror(self) -> tuple[int, int]:
        return MIRRORS[self.symmetry]

    def bytes_to_read(self) -> int:
        """The entries as they are parsed, and the matrix made of them."""
        value = 8 * max(1, self.form.reals)
        if not self.form.indices:
            return value * (self.entries + any(self.mirror) * self.shape[0] ** 2)
        stored = self.entries * (1 + any(self.mirror))
        return (8 + value) * self.entries + (4 + value) * stored + 12 * self.shape[0]


def _lines(file: Input) -> Iterator[tuple[int, bytes]]:
    """Those that are not blank."""
    for number in range(1, MOST_LINES + 1):
        if file.stream.tell() > 16 * BLOCK:
            break
        if not (line := read_line(file, number)):
            raise file.error("the file ends before the line with the sizes", number - 1)
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line
    raise file.error(f"no sizes come within {MOST_LINES:,} lines and {BLOCK >> 16} MB", number)


def _banner(file: Input, number: int, line: bytes) -> list[str]:
    if not (start := re.match(BANNER, line)):
        raise file.error(f"expected a %%MatrixMarket banner, not {quoted(line)}", number)
    words = line[start.end() :].decode(errors="replace").lower().split()
    for word, choices in zip([*words, *[""] * 4], WORDS, strict=False):
        if word not in choices:
            found = quoted(word) if word else "nothing"
            raise file.error(f"the banner has {found} for one of {', '.join(choices)}", number)
    if words[4:]:
        raise file.error(f"the banner goes on with {quoted(words[4])}", number)
    if words[1:3] == ["array", "pattern"] or (words[0] == "vector" and words[3] != "general"):
        raise file.error(f"there is no such thing as a {' '.join(words)}", number)
    return words


def read_header(file: Input) -> Header:
    """Leaves the stream at the body. A promise that the file's size belies is refused."""
    lines = _lines(file)
    kind, storage, field, symmetry = _banner(file, *next(lines))
    number, line = next(each for each in lines if not each[1].startswith(b"%"))
    axes, is_sparse = 2 if kind == "matrix" else 1, storage == "coordinate"
    names = ["rows", "columns"][:axes] + ["entries"] * is_sparse
    fields = line.partition(b"%")[0].split()
    if len(fields) != len(names) or not all(each.isdigit() and len(each) < 40 for each in fields):
        raise file.error(f"expected the {', '.join(names)}, not {quoted(line)}", number)
    sizes = list(map(int, fields))
    rows, cols = sizes[0], sizes[1] if axes == 2 else 1
    if max(rows, cols) > MOST_ROWS:
        raise file.error(f"{rows:,} x {cols:,} is beyond the limit of {MOST_ROWS:,}", number)
    if symmetry != "general" and rows != cols:
        raise file.error(f"a {symmetry} matrix must be square, not {rows} x {cols}", number)

    skew = symmetry == "skew-symmetric"
    in_array = rows * cols if symmetry == "general" else rows * (rows + 1) // 2 - skew * rows
    entries = sizes[-1] if is_sparse else in_array
    file.require_entries(rows, entries, number)
    form = Form(
        indices=axes * is_sparse,
        reals=REALS[field],
        sizes=(rows, cols),
        integers="integer" in field,
        skew=skew,
    )
    body = file.stream.tell()
    shortest = 2 * (form.indices + form.reals)
    if file.size is not None and entries > (file.size - body + 1) // shortest:
        raise file.error(
            f"the header promises {entries:,} entries, but only {file.size - body:,} bytes follow",
            number,
        )
    return Header(
        shape=(rows, cols), entries=entries, form=form, symmetry=symmetry, line=number, body=body
    )
