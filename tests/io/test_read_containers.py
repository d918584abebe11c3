"""Compressed files, archives, pipes, and NumPy's and MATLAB's formats."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import tarfile
import warnings
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support.models import P, random

import pykernels as pk

A, B = P(4), random(16)


def saved(save, *arguments, **options):
    stream = io.BytesIO()
    save(stream, *arguments, **options)
    return stream.getvalue()


def archive(members, compress=gzip.compress):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return compress(stream.getvalue())


MARKET, MARKET_B = saved(scipy.io.mmwrite, A), saved(scipy.io.mmwrite, B[:, None], precision=17)
COLLECTION = {"p/p_coord.mtx": b"junk", "p/._p.mtx": b"", "p/p_b.mtx": MARKET_B, "p/p.mtx": MARKET}
MATRICES = {
    "A.mtx": MARKET,
    "A.mtx.gz": gzip.compress(MARKET),
    "A.mtx.bz2": bz2.compress(MARKET),
    "A.mtx.xz": lzma.compress(MARKET),
    "unpacked by the browser.mtx.gz": MARKET,
    "no suffix": MARKET,
    "renamed.tar.gz": archive(COLLECTION),
    "one.tar": archive({"../K.mtx": MARKET, "notes.txt": b"1"}, bytes),
    "csr.npz": saved(sp.save_npz, A),
    "csc.npz": saved(sp.save_npz, A.tocsc(), compressed=False),
    "integers.npz": saved(sp.save_npz, A.tocoo().astype(np.int8)),
    "dense.npz": saved(np.savez, K=A.toarray(), f=B, dt=0.1),
    "A.npy": saved(np.save, A.toarray().astype(">f8")),
    "A.mat": saved(scipy.io.savemat, {"A": A, "mass": 2 * A, "f": B}),
    "version 4.mat": saved(scipy.io.savemat, {"K": sp.csc_matrix(A)}, format="4"),
    "Problem.mat": saved(
        scipy.io.savemat, {"Problem": {"name": "p", "A": A, "b": B, "id": 1}}, do_compression=True
    ),
}


@pytest.fixture
def put(tmp_path):
    def write(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", MATRICES)
def test_each_container_gives_the_matrix_and_unpacks_nothing(put, tmp_path, name):
    found = pk.read_matrix(put(name, MATRICES[name]))
    assert found.dtype == np.float64
    assert type(found) is (np.ndarray if name in ("dense.npz", "A.npy") else sp.csr_array)
    assert_array_equal(sp.csr_array(found).toarray(), A.toarray())
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("name", ["renamed.tar.gz", "dense.npz", "A.mat", "Problem.mat"])
def test_the_right_hand_side_beside_a_matrix(put, name):
    assert_array_equal(pk.read_vector(put(name, MATRICES[name])), B)


def test_a_pipe_and_a_banner_under_another_name(put):
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(MARKET))
    os.close(writing)
    assert (pk.read_matrix(f"/dev/fd/{reading}") != A).nnz == 0
    os.close(reading)
    assert_array_equal(pk.read_vector(str(put("b.txt", MARKET_B))), B)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header)


def with_wrong_checksum(data):
    return data[:-8] + bytes([data[-8] ^ 1]) + data[-7:]


def with_unknown_type(data):
    """Of the numbers in a .mat file's only array. SciPy looks it up unchecked."""
    return data[:176] + b"\0" + data[177:]


BAD_CSR = {"format": "csr", "shape": (2, 2), "data": [1.0], "indices": [7], "indptr": [0, 1, 1]}
HUGE = b"%%MatrixMarket matrix array real general\n2000000000 2000000000\n1\n"
FAULTS = {
    "cut.mtx.gz": (gzip.compress(MARKET)[:-30], "damaged or cut short"),
    "cut.mtx.bz2": (bz2.compress(MARKET)[:-30], "damaged or cut short"),
    "altered.tar.gz": (with_wrong_checksum(archive(COLLECTION)), "damaged.*CRC"),
    "huge.mtx.gz": (gzip.compress(HUGE), "line 2: the matrix would take"),
    "two.tar.gz": (archive({"K.mtx": MARKET, "M.mtx": MARKET}), "has 'K.mtx', 'M.mtx'"),
    "none.tar.gz": (archive({"p/p.rb": b"1"}), "no .mtx file"),
    "bad.tar.gz": (archive({"p/p.mtx": MARKET + b"?"}), r"\('p/p.mtx'\), line \d+: '\?'"),
    "pickle.npy": (pickle.dumps(Trap()), "nothing is ever unpickled"),
    "objects.npy": (saved(np.save, np.array([Trap()])), "nothing is ever unpickled"),
    "objects.npz": (saved(np.savez, A=np.array([Trap()])), "nothing is ever unpickled"),
    "promise.npy": (npy_header((10**7, 10**7)), "promises more than"),
    "cut.npy": (npy_header((9, 9)) + bytes(80), "cannot be read as a .npy"),
    "cube.npy": (saved(np.save, np.ones((2, 2, 2))), r"shape \(2, 2, 2\), not a matrix"),
    "words.npy": (saved(np.save, np.array([["a"]])), "no array of numbers"),
    "outside.npz": (saved(np.savez, **BAD_CSR), "malformed in row 0: column index 7"),
    "two.mat": (saved(scipy.io.savemat, {"K": A, "M": A}), "holds 'K', 'M': .* as A"),
    "crash.mat": (with_unknown_type(saved(scipy.io.savemat, {"A": np.eye(2)})), "as a .mat"),
    "text.mat": (b"# Created by Octave\n1 2\n", "it is text"),
    "files.zip": (saved(lambda stream: zipfile.ZipFile(stream, "w").close()), "unpack it"),
    "new.mat": (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "-v7"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_the_file_and_the_cause(put, name):
    data, cause = FAULTS[name]
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        pk.read_matrix(put(name, data))


def test_a_matrix_is_not_taken_for_a_vector(put):
    with pytest.raises(ValueError, match="sparse 16 x 16 matrix, not a vector"):
        pk.read_vector(put("A.mtx", MARKET))
    with pytest.raises(ValueError, match=r"expected NAME/NAME_b\.mtx"):
        pk.read_vector(put("p.tar.gz", archive({"p/p.mtx": MARKET})))
    with pytest.raises(FileNotFoundError, match="absent"):
        pk.read_vector("absent.csv")


@pytest.mark.parametrize("name", [name for name in MATRICES if not name.endswith(".mat")])
def test_damage_gives_a_sound_matrix_or_a_value_error(put, name):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(40):
        data = bytearray(MATRICES[name])
        place = rng.integers(min(len(data), 1500))
        data[place : place + rng.choice([1, 1, 1, 9, 9999])] = rng.bytes(1)
        try:
            with warnings.catch_warnings(action="ignore"):
                found = pk.read_matrix(put(name, data))
            assert found.ndim == 2
            if sp.issparse(found):
                found.check_format()
        except ValueError as error:
            assert name in str(error)
            refused += 1
    assert refused
