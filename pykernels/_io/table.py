"""Columns of numbers in .txt and .csv files, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pykernels._arrays import COMPLEX128, Array
from pykernels._io.cells import Cells, cells_of, find_delimiter, lines_of, numeric_cells
from pykernels._io.entries import Entries, Form, quoted
from pykernels._io.heading import Parts, split_heading
from pykernels._io.opening import Input

COMPLEX = re.compile(r"\(?(?:(.+?)(?<![eEdD])(?=[-+]))?(.*[\d.fn])[ij]\)?")
EMPTY_ROW = re.compile(r"\n[,;]+\n")
SAMPLE = 20_000  # characters, that show how the lines are cut
MEMORY_PER_LINE, MEMORY_PER_CELL = 400, 100  # bytes, while they are cut one by one


class Table(NamedTuple):
    values: Array
    delimiter: str
    columns: list[int]  # those of the file that it holds
    first_cell: str


def _real_and_imaginary(cell: str) -> str:
    """From 1+2j, (1+2j), 2i or 1."""
    found = COMPLEX.fullmatch(cell)
    return f"{found[1] or 0} {found[2]}" if found else f"{cell} 0"


def _settle_commas(file: Input, entries: Entries, delimiter: str) -> None:
    lines = entries.first_lines
    if delimiter == ";" and lines.ambiguous_comma and not lines.comma:  # where commas are decimal
        file.remark("commas are read as decimal points", lines.ambiguous_comma)
        lines = lines._replace(comma=lines.ambiguous_comma)
    lines.require_one_separator(file)


def _parsed(file: Input, cells: Cells, delimiter: str) -> Array:
    rows, width = cells.rows, len(cells.columns)
    is_complex = any(cell[-1] in "ij)" for row in rows.values() for cell in row)
    lines = [""] * (max(rows) + 1)
    for number, row in rows.items():
        lines[number - 1] = " ".join(map(_real_and_imaginary, row) if is_complex else row)
    entries = Entries(file, Form(indices=0, reals=width * (1 + is_complex)), len(rows))
    entries.parse("\n".join(lines).encode())
    _settle_commas(file, entries, delimiter)
    return entries.reals.view(COMPLEX128) if is_complex else entries.reals


def _line_by_line(file: Input, parts: Parts) -> Table:
    size = MEMORY_PER_LINE * parts.numbers.count("\n")
    size += MEMORY_PER_CELL * sum(map(parts.numbers.count, ",;\t"))
    file.require_memory(size, "text with more than numbers in its lines")
    lines = lines_of(parts)
    delimiter = find_delimiter(file, parts.heading, lines)
    cells = numeric_cells(file, lines, delimiter)
    first_cell = next(iter(cells.rows.values()))[0]
    return Table(_parsed(file, cells, delimiter), delimiter, cells.columns, first_cell)


def _has_full_cells(data: bytes, delimiter: bytes, count: int) -> bool:
    """Are there so many delimiters, each between two values?"""
    bare = data.translate(None, b' "')
    gaps = delimiter * 2, delimiter + b"\n", b"\n" + delimiter
    return bare.count(delimiter) == count and not any(gap in bare for gap in gaps)


def _at_once(file: Input, parts: Parts) -> Table | None:
    """The quick way, for lines of bare numbers that are all like the first ones. A fault is left
    for the other way to name."""
    sample = parts.numbers[: parts.numbers.find("\n", SAMPLE) + 1 or None]
    trial = replace(file, remarks=[])
    with suppress(ValueError):
        start = _line_by_line(trial, parts._replace(numbers=sample))
        delimiter, width, data = (
            start.delimiter.encode(),
            len(start.columns),
            parts.numbers.encode(),
        )
        has_decimal_commas = start.delimiter != "," and "," in sample
        marks = b'0123456789+-.eE \n"' + delimiter + b"," * has_decimal_commas
        if trial.remarks or data.translate(None, marks) or (b'"' in data and b'""' in data):
            return None
        room = min(data.count(b"\n"), len(data) // width)
        entries = Entries(file, Form(indices=0, reals=width), room, parts.first_line - 1)
        entries.parse(data.translate(bytes.maketrans(delimiter + b'"', b"  ")))
        if delimiter == b" " or _has_full_cells(data, delimiter, (width - 1) * entries.count):
            _settle_commas(file, entries, start.delimiter)
            return start._replace(values=entries.reals[: entries.count])
    return None


def _names(file: Input, parts: Parts, table: Table) -> list[str]:
    """Of the table's columns; or none. R leaves out that of the rows' numbers."""
    names = cells_of(parts.heading or parts.comment, table.delimiter)
    is_r = parts.heading.startswith('"') or (parts.heading and table.delimiter in " \t")
    if len(names) == table.columns[-1] and is_r and _counts(table.values):
        names = ["", *names]
    if len(names) > table.columns[-1]:
        return [names[k] for k in table.columns]
    if parts.heading and 1 not in table.values.shape:
        raise file.error(
            f"there are more columns than the heading {quoted(parts.heading)} names: leave "
            "thousands unmarked, or if it is a title, begin it with #",
            parts.first_line,
        )
    return []


def _counts(values: Array) -> bool:
    """Does the first column count the rows, from 0 or 1?"""
    first = values[:, 0]
    return first[0] in (0, 1) and np.array_equal(first, first[0] + np.arange(len(first)))


def _report_empty_columns(file: Input, parts: Parts, table: Table) -> None:
    """Those that the heading names, and the first line leaves empty."""
    line = parts.numbers[: parts.numbers.index("\n")]
    delimiter = table.delimiter
    if delimiter == " ":  # the first line may have lost its delimiters with its values
        delimiter = next((mark for mark in ";\t," if mark in parts.heading), " ")
        if delimiter == " " or ", " in parts.heading:
            return
    cells, names = cells_of(line, delimiter), cells_of(parts.heading, delimiter)
    for k, name in enumerate(names):
        if name and k not in table.columns and not "".join(cells[k : k + 1]):
            if table.values.shape[1] == 1 and _counts(table.values):
                raise file.error(f"{quoted(name)} has no values", parts.first_line)
            file.remark(f"{quoted(name)} has no values, and is skipped", parts.first_line)


def _report_lost_values(file: Input, parts: Parts, table: Table) -> None:
    """What is left may be the rows' numbers alone, or begin with a heading, or lack a row."""
    values, delimiter = table.values, table.delimiter
    first, second = (cells_of(line, delimiter) for line in parts.numbers.split("\n", 2)[:2])
    words = [cell for k, cell in enumerate(first) if cell and k not in table.columns]
    if words and table.columns == [0] and len(values) > 1 and _counts(values):
        cause = f"{quoted(words[0])} is not a number, and the first column only counts the rows"
        raise file.error(cause, parts.first_line)
    is_labelled = table.columns[0] > 0 and second[0]
    if is_labelled and not parts.heading and table.first_cell.isdecimal():
        has_fractions = np.any(values[1:] != values[1:].round())
        if has_fractions and (not first[0] or np.array_equal(values[0], range(values.shape[1]))):
            file.remark("the first row may be a heading, but is kept", parts.first_line)
    if values.shape[1] > 1 and delimiter in ",;":
        numbers = parts.numbers.rstrip(",;\n ")
        if (at := numbers.find(f"\n{delimiter}")) >= 0 and (gap := EMPTY_ROW.search(numbers, at)):
            line = parts.first_line + numbers.count("\n", 0, gap.end() - 1)
            file.remark("a row without values is skipped", line)


def _without_index(file: Input, parts: Parts, table: Table, is_matrix: bool) -> Array:
    """A first column that counts the rows is skipped, unless it is written as fractions are."""
    values, names = table.values, _names(file, parts, table)
    if 1 in values.shape or (is_matrix and len(values) == values.shape[1]):
        return values
    column = f"the first column, {quoted(names[0])}," if names and names[0] else "the first column"
    is_whole, first = table.first_cell.isdecimal(), values[:, 0]
    if _counts(values):
        fate = "is skipped" if is_whole else "is kept, since it is not written in whole numbers"
        file.remark(f"{column} counts the rows, and {fate}", parts.first_line)
        return values[:, 1:].copy() if is_whole else values
    if is_whole and names and np.array_equal(first, first.round()):
        if not names[0]:
            cause = "is an index, but does not count up from 0 or 1: sort or remove it"
            raise file.error(f"{column} {cause}", parts.first_line)
        if np.any(values != values.round()) and len(np.unique(first)) == len(first):
            file.remark(f"{column} may be an index, but is kept", parts.first_line)
    elif names and not names[0] and any(names):
        file.remark(f"{column} may be an index, but is kept", parts.first_line)
    return values


def read_table(file: Input, text: str, is_matrix: bool) -> Array:
    """Two-dimensional."""
    try:
        parts = split_heading(file, text)
        table = _at_once(file, parts) or _line_by_line(file, parts)
        _report_empty_columns(file, parts, table)
        _report_lost_values(file, parts, table)
        return _without_index(file, parts, table, is_matrix)
    except csv.Error as error:
        raise file.error(str(error)) from None
