"""Lines of numbers into arrays, by the C parser; and what it finds wrong, into words."""

from __future__ import annotations

import re
import sys
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pykernels import _core
from pykernels._io.opening import BLOCK, Input
from pykernels._runtime.cpu import BEST_CPU
from pykernels._runtime.space import Space

LONGEST_LINE = 1 << 20
HOST = Space(BEST_CPU)


class Form(NamedTuple):
    """As pk_entry_form."""

    indices: int
    reals: int
    sizes: tuple[int, int] = (0, 0)
    integers: bool = False
    skew: bool = False


class Fault(IntEnum):
    """As pk_entry_fault."""

    NOT_AN_INDEX = _core.NOT_AN_INDEX
    INDEX_OUTSIDE = _core.INDEX_OUTSIDE
    NOT_A_NUMBER = _core.NOT_A_NUMBER
    NUMBER_TOO_LARGE = _core.NUMBER_TOO_LARGE
    FIELD_MISSING = _core.FIELD_MISSING
    FIELD_TOO_MANY = _core.FIELD_TOO_MANY
    SKEW_DIAGONAL = _core.SKEW_DIAGONAL
    NO_ROOM = _core.NO_ROOM


class FirstLines(NamedTuple):
    """The first line that has each pk_line_feature, or 0."""

    point: int = 0
    comma: int = 0
    ambiguous_comma: int = 0
    fraction: int = 0
    lower: int = 0
    upper: int = 0

    def followed_by(self, later: FirstLines) -> FirstLines:
        return FirstLines(*(first or second for first, second in zip(self, later, strict=True)))

    @property
    def any_comma(self) -> int:
        return min(filter(None, (self.comma, self.ambiguous_comma)), default=0)

    @property
    def in_both_triangles(self) -> bool:
        return bool(self.lower and self.upper)

    def require_one_separator(self, file: Input) -> None:
        if self.point and self.any_comma:
            raise file.error(
                f"line {self.point} has a decimal point and line {self.any_comma} a comma, so one "
                "may set off thousands: write all the numbers with points alone",
                max(self.point, self.any_comma),
            )
        if self.ambiguous_comma and not self.comma:
            raise file.error(
                "a comma before three digits may be decimal or may set off thousands, and no "
                "other number tells which: write the numbers with points alone",
                self.ambiguous_comma,
            )


def quoted(text: str | bytes) -> str:
    """Short, and with no control character."""
    text = text if isinstance(text, str) else text.decode(errors="replace")
    return repr(text if len(text) <= 40 else text[:40] + "...")


def not_a_number(text: str | bytes) -> str:
    start = (text if isinstance(text, str) else text.decode(errors="replace"))[:40]
    grouped = re.search(r"\d[.,]\d{3}[.,]\d|\d['\s]\d{3}", start)
    cure = ": leave thousands unmarked" if grouped else ""
    cure = ": leave out the brackets" if re.match(r"[\[{]|.*[]}]$", start) else cure
    return f"{quoted(text)} is not a number{cure}"


class Entries:
    """Room for entries, and those parsed so far. `line` is the number of the last line read."""

    def __init__(self, file: Input, form: Form, room: int, line: int = 0) -> None:
        self.file, self.form, self.room, self.line = file, form, room, line
        self.count, self.first_lines = 0, FirstLines()
        self.indices = np.empty((form.indices, room), np.int32)
        self.reals = np.empty((room, form.reals))

    def parse(self, text: bytes | memoryview) -> None:
        """Whole lines."""
        i, j = (*self.indices[:, self.count :], None, None)[:2]
        report = _core.parse_entries(
            HOST.call(),
            text,
            **self.form._asdict(),
            room=self.room - self.count,
            i=i,
            j=j,
            values=self.reals[self.count :].reshape(-1),
        )
        found = {feature: self.line + line for feature, line in report.first_lines.items()}
        self.first_lines = self.first_lines.followed_by(FirstLines(**found))
        self.count += report.entries
        self.line += report.lines
        if report.fault:
            line = bytes(text[report.line_start :]).partition(b"\n")[0].strip(b" \t\r")
            cause = self._explain(Fault(report.fault), report.field, line)
            raise self.file.error(cause, self.line + 1)

    def read(self, length: int = sys.maxsize) -> None:
        """Whole lines from the stream's place: to its end, or for so many bytes."""
        stream, block = self.file.stream, bytearray(min(BLOCK, self.file.size or BLOCK))
        view = memoryview(block)
        while length > 0 and (filled := stream.readinto(view[:length])):
            cut = block.rfind(b"\n", 0, filled) + 1
            before = self.count
            self.parse(view[:cut])
            if filled == BLOCK and cut > 0 and self.count == before:
                raise self.file.error(f"over {BLOCK >> 20} MB of lines hold no entry", self.line)
            length -= filled
            if cut < filled:
                rest = read_line(self.file, self.line + 1)
                self.parse(bytes(view[cut:filled]) + rest.rstrip(b"\n") + b"\n")
                length -= len(rest)

    def _explain(self, fault: Fault, field: int, line: bytes) -> str:
        fields, form = re.split(rb"[ \t\r]+", line), self.form
        axis = "column" if field else "row"
        match fault:
            case Fault.NOT_AN_INDEX:
                return f"{quoted(fields[field])} is not a {axis} number"
            case Fault.INDEX_OUTSIDE:
                hint = ": Matrix Market counts from 1" if fields[field] == b"0" else ""
                index = quoted(fields[field])[1:-1]
                return f"{axis} {index} is outside 1 to {form.sizes[field]}{hint}"
            case Fault.NOT_A_NUMBER:
                return not_a_number(fields[field])
            case Fault.NUMBER_TOO_LARGE:
                return f"{quoted(fields[field])} is too large for double precision"
            case Fault.FIELD_MISSING | Fault.FIELD_TOO_MANY:
                parts = ["row", "column"][: form.indices]
                parts += {0: [], 1: ["value"]}.get(form.reals, ["real part", "imaginary part"])
                amount = "few" if fault is Fault.FIELD_MISSING else "many"
                return f"{quoted(line)} has too {amount} fields: expected {', '.join(parts)}"
            case Fault.SKEW_DIAGONAL:
                return "the diagonal of a skew-symmetric matrix must be zero"
            case Fault.NO_ROOM:
                return f"{quoted(line)} comes after all the entries that the header promises"


def read_line(file: Input, number: int) -> bytes:
    line: bytes = file.stream.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise file.error(f"the line is longer than {LONGEST_LINE >> 20} MB", number)
    return line
