"""What a shared library needs and offers, in the same terms for ELF and Mach-O."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Binary:
    macho: bool
    cpu: str
    needs: list[str] = field(default_factory=list)
    rpaths: list[str] = field(default_factory=list)
    exports: set[str] = field(default_factory=set)
    # Symbols that must be found at load time, and that the linker tied to no library.
    unbound: set[str] = field(default_factory=set)
    lacks_signature: bool = False
