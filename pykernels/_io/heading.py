"""Where the words at the top of a text file end, and its numbers begin."""

from __future__ import annotations

import codecs
import re
from typing import NamedTuple

from pykernels._io.opening import Input

LONGEST_CELL = 1000
BLANK = re.compile(r'[\s,;]*$|(""[,;\t])+""$')
# A bad first value must not pass for a heading: so these are values too.
NO_VALUE = r"#NV\b|#[^\s,;a-z]*[/!?]|\*+\s*($|[,;\d])|Err:\d|(?i:n/?a|null|none)\b"
VALUE = re.compile(rf'[\s,;"]*([^\w\s#%]{{0,3}}\d|\(?(?i:[-+]?(nan|inf|infinity)j?\b)|{NO_VALUE})')
VALUE_AFTER_WORDS = re.compile(
    r'([,;\t][ "]*[-+]?\d*\.?\d+| [-+]?\d+[.,]\d+)([eE][-+]?\d+)?[" ]*($|[,;\t])'
)
PANDAS_HEADING = re.compile(r"[,;\t]0([,;\t]\d+)*\n[^,;\t\n]")


class Parts(NamedTuple):
    heading: str  # the last line of words, if there is any
    comment: str  # the last one before the numbers, where np.savetxt puts its header
    first_line: int
    numbers: str  # lines that end in a newline


def _text(file: Input) -> str:
    data = file.stream.read()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text: str = data.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    if "\0" in text:
        raise file.error("it is neither text nor of a known format")
    if text.count("# name: ") > 1 or re.search(r"\n# type: .*(sparse|range|diagonal|struct)", text):
        raise file.error("it is in Octave's own format: save it with -v7")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\u2212", "-") + "\n"


def split_heading(file: Input) -> Parts:
    text, heading, comment = _text(file), "", ""
    for number, found in enumerate(re.finditer(r"(.*)\n", text), 1):
        line = found[1][:LONGEST_CELL]
        is_comment = line.lstrip().startswith(("#", "%"))
        has_value = VALUE.match(line) or (not is_comment and VALUE_AFTER_WORDS.search(line))
        if has_value and not PANDAS_HEADING.match(text, found.start()):
            return Parts(heading, comment, first_line=number, numbers=text[found.start() :])
        if is_comment:
            comment = line.strip().removeprefix("# ").removeprefix("% ")
        elif re.search(r"\w", line):
            heading = line
    raise file.error("it holds no numbers")
