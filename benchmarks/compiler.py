"""Compile a peer's C file for this very processor."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path


def load_c(source: Path, *flags: str) -> ctypes.CDLL:
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O3", "-march=native"]
    with tempfile.TemporaryDirectory() as folder:
        binary = f"{folder}/{source.stem}.so"
        subprocess.run([*compiler, "-shared", "-fPIC", source, *flags, "-o", binary], check=True)
        return ctypes.CDLL(binary)
