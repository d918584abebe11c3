"""Columns of numbers in .txt and .csv files, as people and spreadsheets save them."""

from __future__ import annotations

import codecs
import csv
import re
from itertools import zip_longest

import numpy as np

from pykernels._arrays import COMPLEX128, Array
from pykernels._io.entries import Entries, Form, not_a_number, quoted
from pykernels._io.opening import Input, format_suffix

SPREADSHEET_ERROR = r"#(N/A|NV|[A-Z/0]+[!?]|#+$)"
SKIPPED = re.compile(rf'[\s,;]*$|(""[,;\t])+""$|(?!{SPREADSHEET_ERROR})[#%]')
# A bad first value must not pass for a heading.
STARTS_WITH_VALUE = re.compile(
    rf'[\s,;"(]*([-+$€£]?\.?\d|{SPREADSHEET_ERROR}|(?i:[-+]?(nan|inf|infinity|n/?a|null|none)\b))'
)
HAS_VALUE = re.compile(
    r'([,;\t][\s"]*[-+]?\d*\.?\d+| [-+]?\d+[.,]\d+)([eE][-+]?\d+)?["\s]*($|[,;\t])'
)
PANDAS_HEADING = re.compile(r"[,;\t]0([,;\t]\d+)*\n[^,;\t\n]")
DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?([eEdD][-+]?\d+)?")
NOT_TWO_INTEGERS = re.compile(r"-0,.*|.*,0\d.*|.*[eEdD].*|[^,]*")
COMPLEX = re.compile(r"\(?(?:(.+?)(?<![eEdD])(?=[-+]))?(.*[\d.fn])[ij]\)?")
INDEX_NAMES = {"", "i", "index", "idx", "id", "row", "node", "dof", "n", "no", "no.", "nr", "#"}

Lines = dict[int, str]  # by number


def _text(file: Input) -> str:
    data = file.stream.read()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text: str = data.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    if "\0" in text:
        raise file.error("it is neither text nor of a known format")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\u2212", "-") + "\n"


def _heading(file: Input, text: str) -> tuple[str, int, str]:
    """The last words before the numbers, if any; the count of lines before them; the rest."""
    heading = ""
    for before, found in enumerate(re.finditer(r"(.*)\n", text)):
        line = found[1]
        if SKIPPED.match(line.strip()):
            continue
        has_value = STARTS_WITH_VALUE.match(line) or HAS_VALUE.search(line)
        if has_value and not PANDAS_HEADING.match(text, found.start()):
            return heading, before, text[found.start() :]
        heading = line
    raise file.error("it holds no numbers")


def _commas_are_decimal(file: Input, heading: str, body: Lines) -> bool:
    """Is 1,5 one number or two?"""
    words = [word for line in body.values() for word in line.split()]
    if not all(map(DECIMAL_COMMA.fullmatch, words)):
        return False
    if len(words) > len(body) or any(map(NOT_TWO_INTEGERS.fullmatch, words)):
        return True
    if heading and ", " not in heading:
        return len(next(csv.reader([heading]))) == 1
    number = next(iter(body))
    if format_suffix(file.name) == ".csv":
        raise file.error(
            f"{quoted(words[0])} may be one number or two columns: use decimal points, or put a "
            "heading above, such as b or b1,b2",
            number,
        )
    file.remark("commas are read as decimal points", number)
    return True


def _delimiter(file: Input, heading: str, body: Lines) -> str:
    bare = re.sub(r'"[^"\n]*"', "0", "\n".join(line.strip() for line in body.values()))
    for delimiter in ";\t":
        if delimiter in bare:
            return delimiter
    return "," if "," in bare and not _commas_are_decimal(file, heading, body) else " "


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    if '"' in line:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(None if delimiter == " " else delimiter)
    cells = [cell.strip() for cell in cells]
    while cells[1:] and not cells[-1]:
        cells.pop()
    return cells


def _rows(file: Input, body: Lines, delimiter: str) -> dict[int, list[str]]:
    """Of one length, and without the delimited columns that hold no value, such as labels."""
    rows = {number: _cells(line, delimiter) for number, line in body.items()}
    columns = enumerate(zip_longest(*rows.values(), fillvalue=""))
    used = [
        k for k, cells in columns if delimiter == " " or any(map(STARTS_WITH_VALUE.match, cells))
    ] or [0]
    for number, row in rows.items():
        row[:] = [row[k] if k < len(row) else "" for k in used]
        for k, cell in zip(used, row, strict=True):
            if not cell:
                raise file.error(f"column {k + 1} has no value", number)
            if len(cell.split()) > 1 or not STARTS_WITH_VALUE.match(cell):
                raise file.error(not_a_number(cell), number)
    return rows


def _parts(cell: str) -> str:
    """From 1+2j, (1+2j), 2i or 1."""
    found = COMPLEX.fullmatch(cell)
    return f"{found[1] or 0} {found[2]}" if found else f"{cell} 0"


def _starts_with_index(names: list[str], table: Array) -> bool:
    """As pandas and R write it, or under a name such as "node"."""
    if table.shape[1] < 2 or names[0].lower() not in INDEX_NAMES:
        return False
    return any(np.array_equal(table[:, 0], np.arange(len(table)) + first) for first in (0, 1))


def _plain_table(file: Input, before: int, text: str) -> Array | None:
    """The quick way, for nothing but numbers and spaces. A fault is left for the other to name."""
    if (data := text.encode()).translate(None, b"0123456789+-.eE \n"):
        return None
    width, lines = len(data[: data.index(b"\n")].split()), data.count(b"\n")
    entries = Entries(file, Form(0, width), min(lines, len(data) // width), before)
    try:
        entries.parse(data)
    except ValueError:
        return None
    return entries.reals[: entries.count]


def _loose_table(file: Input, heading: str, body: Lines, delimiter: str) -> Array:
    rows = _rows(file, body, delimiter)
    first, width = next((number, len(row)) for number, row in rows.items())
    if heading and delimiter == "," and len(rows) > 1 and "," not in heading and width > 1:
        raise file.error(f"there are {width} columns under the heading {quoted(heading)}", first)
    is_complex = any(cell[-1] in "ij)" for row in rows.values() for cell in row)
    lines = [""] * (max(rows) + 1)
    for number, row in rows.items():
        lines[number - 1] = " ".join(map(_parts, row) if is_complex else row)
    entries = Entries(file, Form(0, width * (1 + is_complex)), len(rows))
    entries.parse("\n".join(lines).encode())
    entries.sights.require_one_separator(file, comma_is_decimal=delimiter == ";")
    return entries.reals.view(COMPLEX128) if is_complex else entries.reals


def read_table(file: Input) -> Array:
    """Two-dimensional."""
    heading, before, text = _heading(file, _text(file))
    table, delimiter = _plain_table(file, before, text), " "
    try:
        if table is None:
            lines = enumerate(text.split("\n"), before + 1)
            body = {
                k: line.partition(" # ")[0] for k, line in lines if not SKIPPED.match(line.strip())
            }
            delimiter = _delimiter(file, heading, body)
            table = _loose_table(file, heading, body, delimiter)
        has_index = heading and _starts_with_index(_cells(heading, delimiter), table)
    except csv.Error as error:
        raise file.error(str(error)) from None
    return table[:, 1:].copy() if has_index else table
