"""Read the load commands and symbols of a 64-bit Mach-O file."""

from __future__ import annotations

import struct

from tools.binary import Binary, string_at

THIN, FAT = b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"
CPU_TYPE_ARM64 = 0x0100000C
LC_SYMTAB, LC_CODE_SIGNATURE, LC_RPATH = 0x2, 0x1D, 0x8000001C
LC_DYLIBS = 0xC, 0x80000018, 0x8000001F, 0x80000023  # plain, weak, re-exported, upward
N_STAB, N_PEXT, N_TYPE, N_EXT = 0xE0, 0x10, 0x0E, 0x01
DYNAMIC_LOOKUP_ORDINAL = 0xFE


def _read_symbols(data: bytes, command: int, binary: Binary) -> None:
    start, count, strings = struct.unpack_from("<8xIII", data, command)
    for name, kind, description in struct.iter_unpack("<IBxH8x", data[start : start + 16 * count]):
        if kind & (N_STAB | N_PEXT | N_EXT) != N_EXT:
            continue
        symbol = string_at(data, strings + name).removeprefix("_")
        if kind & N_TYPE:
            binary.exports.add(symbol)
        elif description >> 8 in (0, DYNAMIC_LOOKUP_ORDINAL):  # 0 in a flat namespace
            binary.unbound.add(symbol)


def _read_thin(data: bytes) -> Binary:
    cpu, commands = struct.unpack_from("<4xI8xI", data)
    binary = Binary(macho=True, cpu=cpu, lacks_signature=cpu == CPU_TYPE_ARM64)
    offset = 32
    for _ in range(commands):
        kind, size, name = struct.unpack_from("<III", data, offset)
        if kind in LC_DYLIBS:
            binary.needs.append(string_at(data, offset + name))
        elif kind == LC_RPATH:
            binary.rpaths.append(string_at(data, offset + name))
        elif kind == LC_CODE_SIGNATURE:
            binary.lacks_signature = False
        elif kind == LC_SYMTAB:
            _read_symbols(data, offset, binary)
        offset += size
    return binary


def read_macho(data: bytes) -> list[Binary]:
    """One binary for each architecture, or none if this is not Mach-O."""
    if not data.startswith(FAT):
        return [_read_thin(data)] if data.startswith(THIN) else []
    (count,) = struct.unpack_from(">4xI", data)
    slices = struct.iter_unpack(">8xII4x", data[8 : 8 + 20 * count])
    return [binary for start, size in slices for binary in read_macho(data[start : start + size])]
