"""The examples give the same answers under a launcher as alone."""

import re

import numpy as np
import pytest
from support import TESTS
from support.launch import TINY, hiding, launch

EXAMPLES = TESTS.parent / "examples"

pytestmark = [pytest.mark.unsanitized, pytest.mark.skipif(TINY, reason="not tiny problems")]


@pytest.mark.parametrize("ranks", [None, 2])
def test_solve(ranks, tmp_path):
    environment = {} if ranks else hiding("mpi4py", tmp_path)
    report = launch(ranks, EXAMPLES / "solve.py", **environment).stdout
    (error,) = re.findall(r"Relative error in x: (\S+)", report)
    assert float(error) < 1e-5
    assert ("2 ranks" in report) == bool(ranks)


@pytest.mark.parametrize("ranks", [None, 3])
def test_finite_elements(ranks, tmp_path):
    launch(ranks, EXAMPLES / "finite_elements.py", tmp_path / "u.npy", "--cells", 40)
    wave = np.sin(np.pi * np.arange(1, 40) / 40)
    assert np.load(tmp_path / "u.npy") == pytest.approx(np.outer(wave, wave).ravel(), abs=2e-3)


def test_partitioned_mesh():
    pytest.importorskip("pymetis")
    report = launch(2, EXAMPLES / "partitioned_mesh.py").stdout
    errors = list(map(float, re.findall(r"largest error (\S+)", report)))
    assert len(errors) == 2
    assert max(errors) < 1e-3
