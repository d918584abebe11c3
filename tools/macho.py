"""What a Mach-O file needs and offers, from its load commands and symbols."""

from __future__ import annotations

from pathlib import Path

from macholib import mach_o
from macholib.MachO import MachO, MachOHeader, lc_str_value
from macholib.SymbolTable import SymbolTable

from tools.binary import Binary

MACHO_MAGICS = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # one architecture, and several
FLAT_NAMESPACE, DYNAMIC_LOOKUP = 0, 0xFE  # the library ordinals that name no library


def _c_name(symbol: bytes) -> str:
    return symbol.decode().removeprefix("_")


def _read_architecture(macho: MachO, header: MachOHeader) -> Binary:
    binary = Binary(macho=True, cpu=mach_o.CPU_TYPE_NAMES[header.header.cputype])
    binary.needs = [library for _, _, library in header.walkRelocatables()]
    binary.lacks_signature = binary.cpu == "ARM64"
    for entry in header.commands:
        load, command, _ = entry
        if load.cmd == mach_o.LC_RPATH:
            binary.rpaths.append(lc_str_value(command.path, entry).decode())
        elif load.cmd == mach_o.LC_CODE_SIGNATURE:
            binary.lacks_signature = False

    symbols = SymbolTable(macho, header)
    for symbol, name in symbols.extdefsyms:
        if not symbol.n_type & mach_o.N_PEXT:
            binary.exports.add(_c_name(name))
    for symbol, name in symbols.undefsyms:
        if mach_o.GET_LIBRARY_ORDINAL(symbol.n_desc) in (FLAT_NAMESPACE, DYNAMIC_LOOKUP):
            binary.unbound.add(_c_name(name))
    return binary


def read_macho(path: Path) -> list[Binary]:
    """One binary for each architecture."""
    macho = MachO(path, allow_unknown_load_commands=True)
    return [_read_architecture(macho, header) for header in macho.headers]
