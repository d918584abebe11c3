"""What an ELF file needs and offers, from its dynamic section and symbols."""

from __future__ import annotations

from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerSymSection
from elftools.elf.sections import SymbolTableSection

from tools.binary import Binary

ELF_MAGIC = b"\x7fELF"
UNVERSIONED = ("VER_NDX_LOCAL", "VER_NDX_GLOBAL")


def _strings(section: DynamicSection, name: str) -> list[str]:
    return [getattr(tag, name) for tag in section.iter_tags(f"DT_{name.upper()}")]


def _read_dynamic(section: DynamicSection, binary: Binary) -> None:
    binary.needs = _strings(section, "needed")
    for rpaths in _strings(section, "rpath") + _strings(section, "runpath"):
        binary.rpaths += filter(None, rpaths.split(":"))


def _read_symbols(section: SymbolTableSection, versioned: set[int], binary: Binary) -> None:
    for index, symbol in enumerate(section.iter_symbols()):
        binding = symbol["st_info"]["bind"]
        if binding == "STB_LOCAL":
            continue
        if symbol["st_shndx"] != "SHN_UNDEF":
            binary.exports.add(symbol.name)
        elif binding != "STB_WEAK" and index not in versioned:  # a version names its library
            binary.unbound.add(symbol.name)


def _versioned(elf: ELFFile) -> set[int]:
    """The indices of the dynamic symbols that carry a version."""
    section = elf.get_section_by_name(".gnu.version")
    versions = section.iter_symbols() if isinstance(section, GNUVerSymSection) else []
    return {index for index, version in enumerate(versions) if version["ndx"] not in UNVERSIONED}


def read_elf(path: Path) -> Binary:
    with path.open("rb") as file:
        elf = ELFFile(file)
        binary = Binary(macho=False, cpu=elf["e_machine"])
        for section in elf.iter_sections():
            if isinstance(section, DynamicSection):
                _read_dynamic(section, binary)
            elif isinstance(section, SymbolTableSection) and section["sh_type"] == "SHT_DYNSYM":
                _read_symbols(section, _versioned(elf), binary)
    return binary
