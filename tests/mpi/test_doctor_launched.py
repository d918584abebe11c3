"""`pykernels doctor` under a launcher. Output that parses as JSON is exactly one report."""

import json
import os

import pytest
from support.launch import hiding, installed_launchers, is_open_mpi, launch, mpirun

pytestmark = pytest.mark.unsanitized


def doctor(ranks, **options):
    done = launch(ranks, "-Pm", "pykernels", "doctor", "--json", check=False, **options)
    report = json.loads(done.stdout)
    assert (done.returncode == 0) == report["ok"]
    return report


@pytest.fixture
def foreign():
    """The launcher of another MPI than mpi4py's."""
    for launcher in installed_launchers():
        if is_open_mpi(launcher) != is_open_mpi(mpirun()):
            return launcher
    pytest.skip("needs the launchers of both MPICH and Open MPI")


def test_every_rank_is_listed():
    report = doctor(2)
    assert report["problems"] == []
    assert [facts["rank"] for facts in report["mpi"]["ranks"]] == [0, 1]
    assert report["mpi"]["solve"]["ok"]
    assert report["backends"]["cuda"]["absent"] or report["mpi"]["gpu_solve"]["ok"]


def test_a_foreign_launcher_is_a_problem(foreign):
    (problem,) = doctor(2, launcher=foreign)["problems"]
    assert all(words in problem for words in ("Open MPI", "MPICH", "MPI4PY_LIBMPI"))


def test_a_foreign_launcher_on_the_path_is_a_warning(foreign):
    report = doctor(None, PATH=os.path.dirname(foreign[0]))
    assert report["ok"]
    assert any(foreign[0] in warning for warning in report["warnings"])


def test_without_mpi4py(tmp_path):
    assert "pykernels[mpi]" in doctor(2, **hiding("mpi4py", tmp_path))["problems"][0]


def test_when_the_import_fails():
    assert "PYKERNELS_ISA" in doctor(2, PYKERNELS_ISA="abacus")["problems"][0]
