"""Small files that promise, or expand to, more than can be read; and a write that is cut off."""

import gzip
import os
import signal
import sys

import pytest
from support.processes import PRELUDE, python

pytestmark = pytest.mark.unsanitized

BANNER = b"%%MatrixMarket matrix coordinate real general\n"
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from pykernels.cli import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize(
    ("name", "start", "filling", "cause"),
    [
        ("b.csv.gz", b"", b"\0", "neither text nor"),
        ("b.csv.gz", b"b\n", b"\n", "without a number"),
        ("b.csv.gz", b"", b"1,1\n", "its text would take"),
        ("A.mtx.gz", BANNER, b"\n", "no sizes come within"),
        ("A.mtx.gz", BANNER + b"2 2 2\n1 1 1\n", b"\n", "hold no entry"),
        ("A.mtx.gz", BANNER + b"2 2 2\n", b"\0", "longer than"),
        ("A.mat.gz", b"", b"\0", "reading it whole would take"),
        ("A.mtx.gz", BANNER + b"300000000 300000000 1\n1 1 1\n", b"", "rows are empty"),
    ],
)
def test_what_is_past_a_limit_is_refused(tmp_path, name, start, filling, cause):
    member = gzip.compress(filling * ((16 << 20) // max(1, len(filling))))
    (tmp_path / name).write_bytes(gzip.compress(start) + 256 * member)
    done = python("-c", CAPPED, "solve", tmp_path / name, check=False, OMP_NUM_THREADS="1")
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_write_that_is_terminated_leaves_nothing(tmp_path, number):
    code = f"""
import os, signal, sys
signal.signal({int(number)}, signal.SIG_DFL)
pk.write_vector(sys.argv[1], [1.0])
os.fsync = lambda _: signal.raise_signal({int(number)})
pk.write_vector(sys.argv[1], [2.0])
"""
    assert python("-c", PRELUDE + code, tmp_path / "x.txt", check=False).returncode == -number
    assert os.listdir(tmp_path) == ["x.txt"]
    assert (tmp_path / "x.txt").read_text() == "1.0\n"
