"""Cutting the lines of a .txt or .csv file into cells. The hard part is what a comma means."""

from __future__ import annotations

import csv
import re
from itertools import zip_longest
from typing import NamedTuple

from pykernels._io.entries import not_a_number, quoted
from pykernels._io.heading import BLANK, LONGEST_CELL, VALUE, Parts
from pykernels._io.opening import Input, format_suffix

COMMENT = re.compile(r"\s*(#(\s|$)|%)")  # among the numbers, #N/A is none
DECIMAL_COMMA = re.compile(r"[-+]?\d++(,\d++)?([eEdD][-+]?\d++)?")
NOT_TWO_NUMBERS = re.compile(r"^-0,|,0\d|,\d\d++[eEdD]")
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}((,\d{3})++\.\d++|(\.\d{3})++,\d++)")

Lines = dict[int, str]  # by number


class Cells(NamedTuple):
    rows: dict[int, list[str]]  # by line number
    columns: list[int]  # those of the file that the rows hold


def _without_comment(line: str) -> str:
    """In `Load # 1;2.5`, the mark is part of a label."""
    before = line.partition(" # ")[0]
    return before if VALUE.match(before) or re.search(r"[,;\t]", before) else line


def lines_of(parts: Parts) -> Lines:
    numbered = enumerate(parts.numbers.split("\n"), parts.first_line)
    return {
        number: _without_comment(line) if " # " in line else line
        for number, line in numbered
        if not (BLANK.match(line) or COMMENT.match(line))
    }


def cells_of(line: str, delimiter: str) -> list[str]:
    """A space stands for any run of them."""
    line = line.strip() if delimiter == " " else line
    if '"' in line:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = re.split(" +" if delimiter == " " else delimiter, line)
    cells = [cell.strip() for cell in cells]
    while cells[1:] and not cells[-1]:
        cells.pop()
    return cells


def _commas_are_decimal(file: Input, heading: str, lines: Lines) -> bool:
    """Is 1,5 one number or two? The heading and the digits must not disagree."""
    words, first = [word for line in lines.values() for word in line.split()], min(lines)
    unclear = file.error(
        f"{quoted(words[0])} may be one number or two columns: write it with a decimal point and "
        "no other mark, or put a heading above, such as b or b1,b2",
        first,
    )
    if not heading and all(map(THOUSANDS.fullmatch, words)):
        raise unclear
    if not all(map(DECIMAL_COMMA.fullmatch, words)):
        return False
    digits_say_one = len(words) > len(lines) or any(map(NOT_TWO_NUMBERS.search, words))
    names = len(cells_of(heading, ",")) if heading else 0
    if names > 1 and ", " not in heading and not digits_say_one:
        return False
    if names == 1 or (digits_say_one and (not names or ", " in heading)):
        return True
    if names or (format_suffix(file.name) == ".csv" and all("," in word for word in words)):
        raise unclear
    file.remark("commas are read as decimal points", first)
    return True


def find_delimiter(file: Input, heading: str, lines: Lines) -> str:
    bare = re.sub(r'"[^"\n]*+"', "0", "\n".join(line.strip() for line in lines.values()))
    for delimiter in ";\t":
        if delimiter in bare:
            return delimiter
    return "," if "," in bare and not _commas_are_decimal(file, heading, lines) else " "


def _is_labels(column: tuple[str, ...]) -> bool:
    """Among other words, Na and None are labels too."""
    cells = [cell for cell in column if cell]
    if not all(cell[0].isalpha() for cell in cells):
        return False
    missing = sum(bool(VALUE.match(cell)) for cell in cells)
    return 2 * missing < len(cells) or not cells


def numeric_cells(file: Input, lines: Lines, delimiter: str) -> Cells:
    """Without the delimited columns that hold only labels."""
    rows = {number: cells_of(line, delimiter) for number, line in lines.items()}
    columns = enumerate(zip_longest(*rows.values(), fillvalue=""))
    kept = [k for k, column in columns if delimiter == " " or not _is_labels(column)] or [0]
    for number, row in rows.items():
        row[:] = [row[k] if k < len(row) else "" for k in kept]
        for cell in filter(None, row):
            if len(cell) > LONGEST_CELL or len(cell.split()) > 1 or not VALUE.match(cell):
                hint = "; if the line is a title, begin it with #" if number == min(rows) else ""
                raise file.error(not_a_number(cell) + hint, number)
    for number, row in rows.items():
        if "" in row:
            raise file.error(f"column {kept[row.index('')] + 1} has no value", number)
    return Cells(rows, columns=kept)
