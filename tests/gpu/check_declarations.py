"""Our declarations of the driver against cuda.h, which is under CUDA_HOME. Run by .ci/cuda."""

import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
COMPARISON = HERE / "declarations.cpp"
OURS = (HERE.parents[1] / "csrc/gpu/cuda/driver.h").read_text()


def complaints(header, folder):
    symbols = re.findall(r"\bX\(\w+, (cu\w+),", header)
    assert len(symbols) == header.count(" X(")
    names = (f'SAME_NAME({symbol.partition("_v")[0]}, "{symbol}")\n' for symbol in symbols)
    (folder / "names.h").write_text("".join(names))
    (folder / "driver.h").write_text(header)
    command = [os.environ.get("CXX", "g++"), "-std=c++17", "-fsyntax-only", COMPARISON]
    command += ["-I", folder, "-isystem", Path(os.environ["CUDA_HOME"], "include")]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_they_agree(tmp_path):
    assert complaints(OURS, tmp_path) == ""


def test_every_constant_is_compared():
    compared = re.findall(r"^SAME_VALUE\((\w+),", COMPARISON.read_text(), re.M)
    assert set(re.findall(r"\b(CU_\w+) =", OURS)) == set(compared)


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("cuMemFree_v2", "cuMemFree", "cuMemFree"),
        ("(cu_address *, size_t)", "(cu_address *, unsigned)", "cuMemAlloc"),
        ("CU_NO_DEVICE = 100", "CU_NO_DEVICE = 101", "CU_NO_DEVICE"),
    ],
)
def test_a_planted_mistake_is_named(right, wrong, named, tmp_path):
    assert re.search(f"static.assert.*{named}", complaints(OURS.replace(right, wrong), tmp_path))
