"""A file's bytes as text, for every text format."""

from __future__ import annotations

import io
import json
import re

from pykernels._io.opening import BLOCK, Input

MEMORY_PER_CHARACTER = 10  # bytes, on the way to the numbers


def read_text(file: Input) -> str:
    """With a newline at the end of each line. What could not be numbers is refused on sight."""
    encoding = json.detect_encoding(file.stream.read(4))
    file.stream.seek(0)
    stream, blocks, length = io.TextIOWrapper(file.stream, encoding, "replace"), [], 0
    try:
        while block := stream.read(BLOCK):
            if "\0" in block or re.search(r"[\x01-\x08]", block[:1000]):
                raise file.error("it is neither text nor of a known format")
            if len(block) == BLOCK and not re.search(r"[0-9]|(?i:nan|inf)", block):
                raise file.error(f"it goes on for over {BLOCK >> 20} MB without a number")
            blocks.append(block)
            length += len(block)
            file.require_memory(MEMORY_PER_CHARACTER * length, "its text")
    finally:
        stream.detach()
    return "".join([*blocks, "\n"])
