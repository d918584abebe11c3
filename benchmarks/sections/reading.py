"""Reading a Matrix Market file of about 300 MB, against scipy.io.mmread."""

from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy as np
import scipy.io
import scipy.sparse as sp
import table
from timing import best_seconds
from worker import measure, measure_all
from workloads import load

from sections.memory import csr_bytes, extra_bytes_of

BYTES = 300e6


def scipy_ms(peer: ModuleType, path: str) -> float:
    """It gives coordinates, which a solver would still have to convert. It uses every core."""
    return 1e3 * best_seconds(lambda: scipy.io.mmread(path), repeat=5)


def our_ms_and_bytes(peer: ModuleType, path: str) -> list[float]:
    peak, A = extra_bytes_of(lambda: peer.pk.read_matrix(path)), peer.pk.read_matrix(path)
    size = csr_bytes(A)
    del A
    return [1e3 * best_seconds(lambda: peer.pk.read_matrix(path), repeat=5), peak / size]


def write(path: Path, A: sp.csr_array, form: str) -> None:
    entries = sp.coo_array(A.tocsc() if form == "symmetric" else A)
    if form == "shuffled":
        order = np.random.default_rng(0).permutation(entries.nnz)
        entries = sp.coo_array((entries.data[order], (entries.row[order], entries.col[order])))
    scipy.io.mmwrite(path, entries, symmetry="symmetric" if form == "symmetric" else "general")


def report(problems: list[str] | None) -> None:
    headings = "entries", "MB", "mmread", "ours", "speed-up", "memory"
    table.start("Reading, in ms; and peak memory over the CSR arrays'", *headings)
    A, _ = load(problems[0] if problems else "diffusion3d")
    for form in ("by rows", "symmetric", "shuffled"):
        with TemporaryDirectory() as folder:
            write(path := Path(folder, "A.mtx"), A, form)
            if not problems:
                copies = BYTES / path.stat().st_size
                rows, whole = int(copies * A.shape[0]), sp.block_diag([A] * int(copies + 1), "csr")
                write(path, whole[:rows, :rows], form)
            theirs = measure("scipy", scipy_ms, str(path))
            ours, memory = measure_all("pykernels", our_ms_and_bytes, str(path))
            ratios = table.ratio(theirs / ours), table.ratio(memory)
            table.row(form, path.stat().st_size / 1e6, theirs, ours, *ratios)
