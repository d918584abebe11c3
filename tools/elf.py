"""Read the dynamic section and symbols of an ELF file."""

from __future__ import annotations

import struct
from typing import Any

from tools.binary import Binary, string_at

SHT_DYNAMIC, SHT_DYNSYM, SHT_GNU_VERSYM = 6, 11, 0x6FFFFFFF
DT_NEEDED, DT_RPATH, DT_RUNPATH = 1, 15, 29
STB_LOCAL, STB_WEAK = 0, 2
UNVERSIONED = 1

# Only the fields in use, for 32 and for 64 bits.
HEADER = "18xH12xI12xH", "18xH20xQ12xH"  # machine, the sections' offset and count
SECTION = "4xI8xIII12x", "4xI16xQQI20x"  # type, offset, size, link
DYNAMIC = "iI", "qQ"  # tag, value
SYMBOL = "I8xBxH", "IBxH16x"  # name, info, section


def read_elf(data: bytes) -> list[Binary]:
    """One binary, or none if this is not ELF."""
    if not data.startswith(b"\x7fELF"):
        return []
    wide, order = data[4] == 2, "<" if data[5] == 1 else ">"
    cpu, start, count = struct.unpack_from(order + HEADER[wide], data)
    layout = struct.Struct(order + SECTION[wide])
    sections = list(layout.iter_unpack(data[start : start + count * layout.size]))

    def table(wanted: int, entry: str) -> tuple[list[tuple[Any, ...]], int]:
        """A section's entries, and where its strings start."""
        for kind, offset, size, link in sections:
            if kind == wanted:
                rows = struct.iter_unpack(order + entry, data[offset : offset + size])
                return list(rows), sections[link][1]
        return [], 0

    binary = Binary(macho=False, cpu=cpu)
    entries, strings = table(SHT_DYNAMIC, DYNAMIC[wide])
    for tag, value in entries:
        if tag == DT_NEEDED:
            binary.needs.append(string_at(data, strings + value))
        elif tag in (DT_RPATH, DT_RUNPATH):
            binary.rpaths += filter(None, string_at(data, strings + value).split(":"))

    symbols, strings = table(SHT_DYNSYM, SYMBOL[wide])
    versions = table(SHT_GNU_VERSYM, "H")[0] or [(UNVERSIONED,)] * len(symbols)
    for (name, info, section), (version,) in zip(symbols, versions, strict=True):
        binding = info >> 4
        if binding == STB_LOCAL:
            continue
        if section:
            binary.exports.add(string_at(data, strings + name))
        elif binding != STB_WEAK and version <= UNVERSIONED:  # a version names its library
            binary.unbound.add(string_at(data, strings + name))
    return [binary]
