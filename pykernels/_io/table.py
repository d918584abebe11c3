"""Columns of numbers in .txt and .csv files, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import re

import numpy as np

from pykernels._arrays import COMPLEX128, Array
from pykernels._io.cells import Cells, cells_of, find_delimiter, lines_of, numeric_cells
from pykernels._io.entries import Entries, Form, quoted
from pykernels._io.heading import Parts, split_heading
from pykernels._io.opening import Input

COMPLEX = re.compile(r"\(?(?:(.+?)(?<![eEdD])(?=[-+]))?(.*[\d.fn])[ij]\)?")
INDEX_NAMES = {"", "i", "index", "idx", "id", "row", "node", "dof", "no", "no.", "nr", "#"}


def _plain(file: Input, parts: Parts) -> Array | None:
    """The quick way, for nothing but numbers and spaces. A fault is left for the other to name."""
    if (data := parts.numbers.encode()).translate(None, b"0123456789+-.eE \n"):
        return None
    width, lines = len(data[: data.index(b"\n")].split()), data.count(b"\n")
    entries = Entries(file, Form(indices=0, reals=width), min(lines, len(data) // width))
    try:
        entries.parse(data)
    except ValueError:
        return None
    return entries.reals[: entries.count]


def _real_and_imaginary(cell: str) -> str:
    """From 1+2j, (1+2j), 2i or 1."""
    found = COMPLEX.fullmatch(cell)
    return f"{found[1] or 0} {found[2]}" if found else f"{cell} 0"


def _parsed(file: Input, cells: Cells, delimiter: str) -> Array:
    rows, width = cells.rows, len(cells.columns)
    is_complex = any(cell[-1] in "ij)" for row in rows.values() for cell in row)
    lines = [""] * (max(rows) + 1)
    for number, row in rows.items():
        lines[number - 1] = " ".join(map(_real_and_imaginary, row) if is_complex else row)
    entries = Entries(file, Form(indices=0, reals=width * (1 + is_complex)), len(rows))
    entries.parse("\n".join(lines).encode())
    first_lines = entries.first_lines
    if (
        delimiter == ";" and first_lines.ambiguous_comma and not first_lines.comma
    ):  # where commas are decimal
        file.remark("commas are read as decimal points", first_lines.ambiguous_comma)
        first_lines = first_lines._replace(comma=first_lines.ambiguous_comma)
    first_lines.require_one_separator(file)
    return entries.reals.view(COMPLEX128) if is_complex else entries.reals


def _without_index(
    file: Input, parts: Parts, delimiter: str, columns: list[int], table: Array
) -> Array:
    """A first column that numbers the rows is known by its name, which R leaves out."""
    if 1 in table.shape:
        return table
    names, first = cells_of(parts.heading or parts.comment, delimiter), table[:, 0]
    counts_rows = any(np.array_equal(first, np.arange(len(table)) + start) for start in (0, 1))
    if len(names) <= columns[-1]:
        if not parts.heading:
            return table
        if counts_rows and len(names) == columns[-1] and parts.heading.startswith('"'):
            return table[:, 1:].copy()
        raise file.error(
            f"there are more columns than the heading {quoted(parts.heading)} names: leave "
            "thousands unmarked, or if it is a title, begin it with #",
            parts.first_line,
        )
    if names[columns[0]].lower() not in INDEX_NAMES or np.any(first != first.round()):
        return table
    if not counts_rows:
        cause = "the first column is an index, but does not count up from 0 or 1: sort or remove it"
        raise file.error(cause, parts.first_line)
    return table[:, 1:].copy()


def read_table(file: Input) -> Array:
    """Two-dimensional."""
    parts = split_heading(file)
    try:
        if (table := _plain(file, parts)) is not None:
            return _without_index(file, parts, " ", list(range(table.shape[1])), table)
        lines = lines_of(parts)
        delimiter = find_delimiter(file, parts.heading, lines)
        cells = numeric_cells(file, lines, delimiter)
        table = _parsed(file, cells, delimiter)
        return _without_index(file, parts, delimiter, cells.columns, table)
    except csv.Error as error:
        raise file.error(str(error)) from None
