"""Where the words at the top of a text file end, and its numbers begin."""

from __future__ import annotations

import re
from typing import NamedTuple

from pykernels._io.entries import quoted
from pykernels._io.header import MOST_LINES
from pykernels._io.opening import Input

LONGEST_CELL = 1000
BLANK = re.compile(r'[\s,;]*$|(""[,;\t])+""$')
# A bad first value must not pass for a heading: so these are values too.
NO_VALUE = r"#NV\b|#[^\s,;a-z]*[/!?]|\*+\s*($|[,;\d])|Err:\d|(?i:n/?a|null|none)\b"
VALUE = re.compile(rf'[\s,;"[]*([^\w\s#%]{{0,3}}\d|\(?(?i:[-+]?(nan|inf|infinity)j?\b)|{NO_VALUE})')
VALUE_AFTER_WORDS = re.compile(
    r'([,;\t][ "]*[-+]?\d*\.?\d+| [-+]?\d+[.,]\d+)([eE][-+]?\d+)?[" ]*($|[,;\t])'
)
NUMBERED_LABEL = re.compile(r"#\d+[,;\t]")
UNDERLINE = re.compile(r"[-=_]{3}[-=_\s|+]*$|sep=.$")
PANDAS_HEADING = re.compile(r"[,;\t]0([,;\t]\d+)*\n[^,;\t\n]")


class Parts(NamedTuple):
    heading: str  # the last line of words, if there is any
    comment: str  # the last one before the numbers, where np.savetxt puts its header
    first_line: int
    numbers: str  # lines that end in a newline


def split_heading(file: Input, text: str) -> Parts:
    """A line of words or marks just above the numbers may be a value that has gone wrong."""
    if re.search(r"\n# type: .*(sparse|range|diagonal|struct)", text) or text.count("# name: ") > 1:
        raise file.error("it is in Octave's own format: save it with -v7")
    text = text.replace("\u2212", "-")
    heading, comment, doubt, above = "", "", None, ""
    for number, found in zip(range(1, MOST_LINES + 1), re.finditer(r"(.*)\n", text), strict=False):
        line = found[1][:LONGEST_CELL]
        is_comment = line.lstrip().startswith(("#", "%")) and not NUMBERED_LABEL.match(line)
        has_value = VALUE.match(line) or (not is_comment and VALUE_AFTER_WORDS.search(line))
        if has_value and not PANDAS_HEADING.match(text, found.start()):
            if doubt:
                file.remark(*doubt)
            return Parts(heading, comment, first_line=number, numbers=text[found.start() :])
        is_overflow = re.fullmatch(r'[\s"]*##+[\s",;#]*', line) and not comment
        if is_comment and not is_overflow:
            comment, doubt, above = line.strip().removeprefix("# ").removeprefix("% "), None, ""
        elif BLANK.match(line) or UNDERLINE.match(line.strip()):
            above = ""
        else:
            has_words = bool(re.search(r"\w", line))
            is_doubtful = above or not has_words
            doubt = (
                (f"{quoted(line)} is no number, and is skipped", number) if is_doubtful else None
            )
            heading, above = line if has_words else heading, line
    raise file.error(f"it holds no numbers, in its first {MOST_LINES:,} lines")
