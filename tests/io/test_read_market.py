"""Matrix Market files: against SciPy, Python's own float, and the shared spellings."""

import csv
import re
import warnings
from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support.collection import MATRICES
from support.models import P, random

import pykernels as pk
from pykernels import _core

CASES = MATRICES.parent / "matrix-market"
REAL = "%%MatrixMarket matrix coordinate real general\n"
SYMMETRIC = REAL.replace("general", "symmetric")


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "A.mtx").write_bytes(text if isinstance(text, bytes) else text.encode())
        return pk.read_matrix(tmp_path / "A.mtx")

    return read_text


def index(folder):
    if not (CASES / folder).is_dir():
        pytest.skip(f"{CASES / folder} is absent: it lies beside PYKERNELS_MATRICES")
    with (CASES / folder / "INDEX.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_each_written_spelling_gives_its_stated_result():
    for case in index("written"):
        path, expected = CASES / "written" / case["file"], case["right_result"]
        if "error" in expected:
            with pytest.raises(ValueError, match=rf"{path.name}, line \d: \S"):
                pk.read_matrix(path)
            continue
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = str(pk.read_matrix(path).toarray().tolist())
        assert found + ", with a warning" * len(caught) == expected, path


@pytest.mark.filterwarnings("ignore::pykernels.FileWarning")
def test_other_projects_files_and_the_collection():
    beyond_scipy = {"vector_array.mtx", "vector_coordinate.mtx", "lagraph_matrix_fp64.mtx"}
    paths = [CASES / "public" / case["file"] for case in index("public")]
    for path in [*paths, *MATRICES.glob("*.mtx")]:
        if path.name not in beyond_scipy:
            found, expected = pk.read_matrix(path), scipy.io.mmread(path)
            assert (sp.issparse(found), found.shape) == (sp.issparse(expected), expected.shape)
            assert (sp.csr_array(found) != sp.csr_array(expected)).nnz == 0, path
    for name in ("array", "coordinate"):
        assert pk.read_vector(CASES / f"public/vector_{name}.mtx").tolist() == [101, 202, 0, 404]
    assert pk.read_matrix(CASES / "public/lagraph_matrix_fp64.mtx")[3, 0] == -np.inf


@pytest.mark.parametrize("storage", [sp.coo_array, np.asarray])
@pytest.mark.parametrize("field", ["real", "integer", "complex"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_every_form_as_scipy_writes_it(tmp_path, storage, field, symmetry):
    A = 9 * random((7, 7), complex if field == "complex" else float) * (random((7, 7), seed=1) > 0)
    A = A.astype(int) if field == "integer" else A
    A = {"general": A[:5], "symmetric": A + A.T, "skew-symmetric": A - A.T}.get(
        symmetry, A + A.conj().T
    )
    scipy.io.mmwrite(tmp_path / "A.mtx", storage(A), field=field, symmetry=symmetry, precision=17)
    found = pk.read_matrix(tmp_path / "A.mtx")
    assert type(found) is (sp.csr_array if storage is sp.coo_array else np.ndarray)
    assert found.dtype == (complex if field == "complex" else float)
    assert_array_equal(dense(found), A)


def spellings_of_doubles():
    rng = np.random.default_rng(0)
    doubles = np.abs(rng.integers(2**63, size=3000).view(float))
    doubles = [*doubles[np.isfinite(doubles)].tolist(), *rng.random(1000).tolist()]
    doubles += [0.0, 5e-324, 2.2250738585072014e-308, 2.0**53, 1e22, 1e23, 1.7976931348623155e308]
    for x in doubles:
        yield from (repr(x), f"{-x:.18e}", f"{x:.6g}", f"{x:.30E}")
    with localcontext(prec=1200):
        for x in doubles[::8] + doubles[-7:]:
            tie = (Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2
            yield from (f"{each:e}" for each in (tie, tie.next_plus(), tie.next_minus()))
    yield from (f"{w}e{q}" for w in (1, 2**53 + 1, 10**19 - 1, 2**64) for q in range(-345, 289))
    yield from (
        "-0",
        "+.5",
        "5.",
        "1e-99999999999999999999",
        "0e999",
        "0" * 40 + "." + "0" * 30 + "7",
    )


def test_numbers_are_rounded_as_python_rounds_them(read):
    words = list(spellings_of_doubles())
    found = read(f"%%MatrixMarket matrix array real general\n{len(words)} 1\n" + "\n".join(words))
    assert_array_equal(
        found.ravel().view(np.int64), np.array(list(map(float, words))).view(np.int64)
    )


def test_loose_spellings(read):
    text = REAL + "2 2 4 % sizes\n1.0 1e0 1,5 % first\n+2 1 INF\n01 2 1,234\n2 2 -1,0-100\n"
    with pytest.warns(pk.FileWarning, match="line 3: commas") as caught:
        assert read(text).toarray().tolist() == [[1.5, 1.234], [np.inf, -1e-100]]
    assert caught[0].filename == __file__


def test_twins_count_once_and_other_entries_are_mirrored(read):
    with pytest.warns(pk.FileWarning, match="line 6: .* both triangles"):
        found = read(SYMMETRIC + "3 3 4\n2 1 0.3\n1 3 7\n\n1 2 0.1\n1 2 0.2\n")
    assert found.toarray().tolist() == [[0, 0.3, 7], [0.3, 0, 0], [7, 0, 0]]
    assert read(SYMMETRIC + "3 3 2\n2 1 5\n1 3 7\n").toarray()[0].tolist() == [0, 5, 7]


FAULTS = [
    ("", "the file is empty"),
    ("\n\n", "line 2: the file ends before"),
    ("1 1 1\n1 1 1\n", "line 1: expected a %%MatrixMarket banner"),
    (REAL.replace("real", "rael"), "line 1: the banner has 'rael' for one of real,"),
    (REAL.replace(" general", ""), "line 1: the banner has nothing for one of general,"),
    (REAL.replace("general", "general lower"), "line 1: the banner goes on with 'lower'"),
    ("%%MatrixMarket matrix array pattern general\n", "line 1: there is no such thing"),
    (REAL + "2 2\n", "line 2: expected the rows, columns, entries"),
    (REAL + "2 -2 1\n", "line 2: expected the rows"),
    (SYMMETRIC + "2 3 0\n", "line 2: a symmetric matrix must be square"),
    (REAL + "3000000000 3 0\n", "line 2: .* beyond the limit"),
    (REAL + "9 9 1000000000000\n1 1 1\n", "line 2: the header promises .* only 6 bytes"),
    (REAL + "2 2 1\n1 3 1.0\n", "line 3: column 3 is outside 1 to 2"),
    (REAL + "2 2 1\n-1 1 1.0\n", "line 3: row -1 is outside"),
    (REAL + "2 2 1\n18446744073709551617 1 1\n", "line 3: row 18446744073709551617 is outside"),
    (REAL + "2 2 1\n1.5 1 1.0\n", "line 3: '1.5' is not a row number"),
    (REAL + "2 2 1\n1,1,1.0\n", "line 3: '1,1,1.0' is not a row number"),
    (REAL + "2 2 1\n1 1     \n", "line 3: '1 1' has too few fields"),
    (REAL + "2 2 1\n1 1 1e\n", "line 3: '1e' is not a number"),
    (REAL + "2 2 1\n1 1 1-2\n", "line 3: '1-2' is not a number"),
    (REAL + "2 2 1\n1 1 \x1b[2J\0\n", re.escape(r"line 3: '\x1b[2J\x00' is not a number")),
    (REAL + "2 2 1\n1 1 1,234.5\n", "line 3: .* leave thousands unmarked"),
    (REAL + "2 2 1\n1 1 1.8e308\n", "line 3: '1.8e308' is too large"),
    (REAL + "2 2 2\n1 1 1\n2 2 1,234\n", "line 4: a comma before three digits"),
    (REAL + "2 2 2\n1 1 1.5\n2 2 1,2\n", "line 4: line 3 has a decimal point and line 4 a comma"),
    (REAL.replace("general", "skew-symmetric") + "2 2 1\n1 1 3\n", "line 3: the diagonal"),
    (SYMMETRIC + "2 2 2\n2 1 5\n%\n1 2 6\n", r"line 5: entries \(1, 2\) and \(2, 1\)"),
    (SYMMETRIC + "3 3 3\n1 1 1e30\n2 3 1\n3 2 5\n", r"line 4: entries \(2, 3\)"),
    (REAL + "2 2 1\n" + "1" * 6_000_000, "line 3: the line is longer than"),
]


@pytest.mark.parametrize(("text", "cause"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_named_with_its_file_and_line(read, text, cause):
    with pytest.raises(ValueError, match=r"A\.mtx[:,] " + cause):
        read(text)


def test_a_matrix_beyond_the_memory_is_refused_before_it_is_read(read, monkeypatch):
    monkeypatch.setattr("pykernels._io.opening.memory_limit", lambda: 4_000_000)
    with pytest.raises(ValueError, match=r"line 2: the matrix would take 24\.0 GB"):
        read(REAL + "2000000000 2000000000 1\nnot read\n")


@pytest.fixture(scope="module")
def long_body():
    """Of several blocks: shuffled, with repeats, a long row, blank lines and comments."""
    rng, n = np.random.default_rng(0), 20_000
    i, j = np.sort(rng.integers(n, size=(2, 280_000)), axis=0)[::-1]
    i[:500], (i[-50:], j[-50:]) = n - 1, (i[500:550], j[500:550])
    values = rng.integers(1, 2**20, i.size) / 64
    lines = [
        f"{a + 1} {b + 1} {v}"
        for a, b, v in zip(*(x.tolist() for x in (i, j, values)), strict=True)
    ]
    for place in (270_000, 100_000, 7):
        lines[place:place] = ["", "% note"]
    lower = sp.csr_array((values, (i, j)), (n, n))
    return [SYMMETRIC + f"{n} {n} {i.size}", *lines], lower + sp.tril(lower, -1).T


def test_threads_share_a_long_file(read, long_body, threads):
    lines, expected = long_body
    found = read("\r\n".join(lines))
    assert (found != expected).nnz == 0
    assert (found.nnz, found.indices.dtype) == (expected.nnz, np.int32)
    assert np.all(np.diff(found.tocoo().row * 20_000 + found.indices) > 0)
    for line in (5, 150_000, 280_008):
        with pytest.raises(ValueError, match=f"line {line}: 'x' is not a column"):
            read("\n".join([*lines[: line - 2], "1 x 1", *lines[line - 1 : -1], "y"]))


def test_each_allocation_may_fail(tmp_path):
    scipy.io.mmwrite(tmp_path / "A.mtx", P(5))
    before, found, refused = _core.live_allocations(), None, 0
    while found is None:
        _core.refuse_allocation(refused)
        try:
            found = pk.read_matrix(tmp_path / "A.mtx").toarray()
        except MemoryError:
            refused += 1
        finally:
            _core.refuse_allocation(-1)
    assert refused >= 4
    assert_array_equal(found, P(5).toarray())
    assert _core.live_allocations() <= before


@pytest.mark.parametrize(("end", "encoding"), [("\r", "ascii"), ("\r\n", "utf-16")])
def test_any_text_is_read_as_a_table_is(read, end, encoding):
    text = f"{SYMMETRIC}% note\n2 2 2\n1 1 4\n2 1 -1.5\n".replace("\n", end)
    assert read(text.encode(encoding)).toarray().tolist() == [[4, -1.5], [-1.5, 0]]
