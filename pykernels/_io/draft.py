"""Writing a file whole or not at all: under another name first, which is then changed."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pykernels._core import remove_if_terminated
from pykernels._io.opening import FilePath


class Draft:
    """An empty file beside the target. Unless it was finished, the `with` block removes it,
    and so does a signal that ends the process."""

    def __init__(self, target: FilePath) -> None:
        self.name, self.target = os.fsdecode(target), Path(os.path.realpath(target))
        self.path = self.target.with_name(f".{self.target.name[:50]}.{secrets.token_hex(4)}")
        with self._naming_the_target():
            if self.target.is_dir() or self.name.endswith(os.sep):
                raise OSError(errno.EISDIR, "it is a folder")
            if self.target.exists() and not (self.target.is_file() and os.access(target, os.W_OK)):
                raise OSError(errno.EACCES, "it is read-only, or not a plain file")
            remove_if_terminated(bytes(self.path), True)
            try:
                self.path.touch(exist_ok=False)
            except OSError:
                remove_if_terminated(bytes(self.path), False)
                raise

    def __enter__(self) -> Draft:
        return self

    def __exit__(self, *error: object) -> None:
        self.path.unlink(missing_ok=True)
        remove_if_terminated(bytes(self.path), False)

    def finish(self) -> None:
        with self._naming_the_target():
            if self.target.exists():
                shutil.copymode(self.target, self.path)
            self.path.replace(self.target)

    @contextmanager
    def writing(self) -> Iterator[Any]:
        with self._naming_the_target(), synced(self.path) as stream:
            yield stream

    @contextmanager
    def _naming_the_target(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise type(error)(f"cannot write {self.name}: {error.strerror or error}") from None


@contextmanager
def synced(path: Path) -> Iterator[Any]:
    """A stream to a file that exists. What was written is on the disk when the block ends."""
    with path.open("r+b") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def whole_or_nothing(target: FilePath) -> Iterator[Any]:
    with Draft(target) as draft:
        with draft.writing() as stream:
            yield stream
        draft.finish()
