"""Compiled GPU kernels on disk. A cache that cannot be read or written only costs time."""

from __future__ import annotations

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_DIGEST_BYTES = 32


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pykernels")


def _path(key: object, suffix: str) -> Path:
    return _cache_folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}{suffix}"


def fetch(key: object, suffix: str) -> bytes | None:
    """What was stored under this key, if it is whole."""
    with suppress(OSError, RuntimeError):
        stored = _path(key, suffix).read_bytes()
        compiled, digest = stored[:-_DIGEST_BYTES], stored[-_DIGEST_BYTES:]
        if hashlib.sha256(compiled).digest() == digest:
            return compiled
    return None


def store(key: object, suffix: str, compiled: bytes) -> None:
    """Many ranks may do so at once."""
    with suppress(OSError, RuntimeError):
        path = _path(key, suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(compiled + hashlib.sha256(compiled).digest())
        Path(draft.name).replace(path)
