"""mpi.read_matrix and the command, across ranks."""

import gzip
import io
import json

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from support.checks import residual
from support.models import P, random, typed
from support.spread import RANK, SIZE, everyone

from pykernels import _core, mpi
from pykernels.cli import main

A = P(6)


def market(matrix, **options):
    stream = io.BytesIO()
    scipy.io.mmwrite(stream, matrix, **options)
    return stream.getvalue()


GENERAL = market(A, symmetry="general")
LINES = GENERAL.splitlines(keepends=True)


@pytest.fixture
def put(tmp_path):
    def write(data, name="A.mtx"):
        if RANK == 0:
            (tmp_path / name).write_bytes(data)
        return everyone(tmp_path)[0] / name

    return write


def assert_holds(D, matrix):
    x = random(matrix.shape[0])
    np.testing.assert_allclose((D @ x[D.rows]).to_numpy(), (matrix @ x)[D.rows], atol=1e-12)


FILES = {
    "general": (GENERAL.replace(b"\n", b"\r\n\n").rstrip(), A),
    "symmetric": (market(A, symmetry="symmetric"), A),
    "hermitian": (market(typed(A, complex), symmetry="hermitian"), typed(A, complex)),
    "pattern": (market(A, field="pattern"), A != 0),
    "both triangles": (GENERAL.replace(b"general", b"symmetric"), A),
    "one entry": (market(sp.eye_array(1)), np.eye(1)),
    "array": (market(A.toarray()), A),
    "compressed": (gzip.compress(GENERAL), A),
}


@pytest.mark.filterwarnings("ignore::pykernels.FileWarning")
@pytest.mark.parametrize("form", FILES)
def test_each_form(put, form):
    data, matrix = FILES[form]
    assert_holds(mpi.read_matrix(put(data)), matrix)


def test_each_rank_parses_only_its_part(put, monkeypatch):
    parsed, parse = [], _core.parse_entries

    def counting(call, text, **rest):
        parsed.append(len(text))
        return parse(call, text, **rest)

    monkeypatch.setattr(_core, "parse_entries", counting)
    like = mpi.distribute(A, block_size=3)
    D = mpi.read_matrix(put(GENERAL), like=like)
    assert 0 < sum(parsed) <= len(GENERAL) / SIZE + 20
    assert np.array_equal(D.rows, like.rows)
    assert_holds(D, A)


def test_every_rank_hears_of_a_fault_and_its_line(put):
    last = len(LINES)
    for lines, cause in [
        ([*LINES[:-9], b"1 1 x\n", *LINES[-8:]], f"line {last - 8}: 'x' is not a number"),
        ([*LINES, *LINES[9:]], f"line {last + 1}: .* after all the entries"),
        (LINES[:-1], f"line {last - 1}: the file ends after {A.nnz - 1} entries"),
        ([*LINES[:3], b"1 1 4.5\n", *LINES[4:-1], b"1 1 4,5\n"], f"line {last}: line 4 has a"),
        ([*LINES[:-1], b"36 36 nan\n"], "must be finite"),
        ([market(A[:5])], "must be square"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mpi.read_matrix(put(b"".join(lines)))
    with pytest.raises(FileNotFoundError):
        mpi.read_matrix("absent.mtx")


def test_the_command(put, capsys):
    b = random(36)
    matrix, rhs = put(GENERAL), put("\n".join(map(str, b)).encode(), "b.txt")
    output = matrix.with_name("x.csv")
    assert main(["solve", str(matrix), str(rhs), "-o", str(output), "--json"]) == 0
    assert residual(A, np.loadtxt(output), b) <= 1e-8
    report = capsys.readouterr().out
    assert json.loads(report)["ranks"] == SIZE if RANK == 0 else report == ""
    before = output.read_bytes()
    assert main(["solve", str(matrix), "--maxiter", "1", "-o", str(output)]) == 1
    assert output.read_bytes() == before
    assert main(["solve", str(matrix), "-o", str(output / "x.npy")]) == 2
    assert capsys.readouterr().err.count("cannot write") == (RANK == 0)
