"""Write a wheel from its unpacked files."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import stat
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo


def _add(archive: ZipFile, name: str, data: bytes) -> None:
    entry = ZipInfo(name)  # with a fixed date, so that equal files give an equal wheel
    entry.external_attr = (stat.S_IFREG | (0o755 if name.endswith(".so") else 0o644)) << 16
    archive.writestr(entry, data, ZIP_DEFLATED)


def pack(tree: Path, wheel: Path) -> None:
    """The metadata goes last, and ends with a new RECORD of every file's hash."""
    (metadata,) = tree.glob("*.dist-info")
    files = [path for path in tree.rglob("*") if path.is_file() and path != metadata / "RECORD"]
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with ZipFile(wheel, "w") as archive:
        for path in sorted(files, key=lambda path: (metadata in path.parents, path)):
            name, data = path.relative_to(tree).as_posix(), path.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            rows.writerow([name, f"sha256={digest}", len(data)])
            _add(archive, name, data)
        rows.writerow([f"{metadata.name}/RECORD", "", ""])
        _add(archive, f"{metadata.name}/RECORD", record.getvalue().encode())
