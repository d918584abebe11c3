"""Harwell-Boeing and Rutherford-Boeing files, through SciPy."""

from __future__ import annotations

import io
import re
from typing import Any

import scipy.sparse as sp

from pykernels._io.binary import as_solvable, blaming
from pykernels._io.opening import Input

# A title, the counts of lines, and then the matrix's type and sizes.
HEADER = re.compile(r"(.{0,99})\n[ \d]{9,99}\n([rcpi][suhzr][ae])((?: +\d+){3}).*\n(.*\n)", re.I)


def read_harwell(file: Input, text: str, header: re.Match[str]) -> Any:
    """SciPy reads only the unsymmetric type, so a triangle is given to it as that, and mirrored."""
    from scipy.io import hb_read

    kind, file.format = header[2].upper(), "Harwell-Boeing"
    if kind[0] not in "RI" or kind[1] not in "SUR" or kind[2] != "A":
        raise file.error(f"a Harwell-Boeing matrix must be real and assembled, not {kind}", 3)
    counts = text[header.end(1) + 1 : header.start(2) - 1].split()[:4]
    lines = [
        header[1].ljust(80),
        "".join(count.rjust(14) for count in counts),
        f"{kind[0]}UA".ljust(14) + "".join(size.rjust(14) for size in [*header[3].split(), "0"]),
        re.sub(r"\dP,?", "", header[4].upper()).replace("D", "E"),
    ]
    numbers = text[header.end() :].upper().replace("D", "E")
    file.require_memory(16 * max(map(int, header[3].split())), "the matrix", 3)
    with blaming(file):
        matrix = hb_read(io.StringIO("\n".join(lines) + numbers))
    matrix = as_solvable(file, matrix)
    if kind[1] == "S":
        if sp.tril(matrix, -1).nnz and sp.triu(matrix, 1).nnz:
            raise file.error("a symmetric matrix is given in both triangles", 3)
        matrix = matrix + matrix.T - sp.diags_array(matrix.diagonal())
    return sp.csr_array(matrix)
