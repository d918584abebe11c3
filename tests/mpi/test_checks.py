"""The check_*.py files, in one launch for each rank count. PYKERNELS_TINY=1 drops the large."""

import json
from pathlib import Path

import pytest
from support.launch import LIMIT, TINY, hiding, launch

HERE = Path(__file__).parent
FILES = sorted(path.stem for path in HERE.glob("check_*.py"))
NEED_SEVERAL = {"check_communicators", "check_errors"}

pytestmark = pytest.mark.timeout(LIMIT + 20)


def run_checks(ranks, *options, **environment):
    options = ["-m", "not large", *options] if TINY else options
    lines = launch(ranks, HERE / "inside.py", *options, **environment).stdout.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


@pytest.mark.parametrize(
    "ranks",
    [
        3,
        *(pytest.param(n, marks=pytest.mark.unsanitized) for n in (1, 2)),
        *(pytest.param(n, marks=[pytest.mark.unsanitized, pytest.mark.slow]) for n in (4, 7)),
    ],
    ids="{}ranks".format,
)
def test_under_a_launcher(ranks):
    records = run_checks(ranks)
    ran = {record["file"] for record in records if not record["skipped"]}
    assert ran >= set(FILES) - {"check_collection"} - (NEED_SEVERAL if ranks == 1 else set())
    for record in records:
        if record["skipped"] and record["file"] == "check_collection":
            pytest.skip(f"the other checks passed, but {record['skipped']}")


@pytest.mark.unsanitized
def test_with_no_launcher_and_no_mpi4py(tmp_path):
    records = run_checks(None, "-k", "not collection", **hiding("mpi4py", tmp_path))
    ran = {record["file"] for record in records if not record["skipped"]}
    assert ran == set(FILES) - NEED_SEVERAL - {"check_collection"}
