"""The manual's snippets run, and what it names exists. .ci/manual adds PETSc and Open MPI."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import standin
from support.manual.pages import PATHS, Page
from support.manual.references import CHECKS, MODULES
from support.manual.running import run_page
from support.standin.arrays import DlpackArray

import pykernels as pk

pytestmark = pytest.mark.unsanitized
each_page = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)


@each_page
@pytest.mark.slow
def test_blocks_run(path, tmp_path, monkeypatch):
    page = Page(path)
    if standin.state():
        cupy = SimpleNamespace(asarray=DlpackArray.of, ones=lambda n: DlpackArray.of(np.ones(n)))
        monkeypatch.setitem(sys.modules, "cupy", cupy)
    elif page.tagged("gpu") and not pk.backends()["cuda"]:
        pytest.importorskip("cupy", reason="the mock arrays need the stand-in driver")
    run_page(page, tmp_path, ["gpu"] if sys.platform == "linux" else [])


@pytest.mark.opencl
@pytest.mark.skipif(pk.backends()["opencl"] is not None, reason="needs an OpenCL device")
def test_opencl_blocks_run(tmp_path):
    pages = [page for page in map(Page, PATHS) if page.tagged("opencl")]
    assert pages
    for page in pages:
        run_page(page, tmp_path, ["opencl"])


@each_page
def test_references_hold(path):
    for check in CHECKS:
        check(Page(path))


def test_every_public_name_is_in_the_manual():
    named = set(re.findall(r"\b(?:pk|mpi)\.\w+", "".join(path.read_text() for path in PATHS)))
    public = {f"{short}.{name}" for short, module in MODULES.items() for name in module.__all__}
    assert public - named <= {"pk.mpi"}


def fenced(kind, code):
    return f"```{kind}\n{code}\n```\n"


UNSOLVABLE = "import pykernels as pk; pk.cg(pk.gallery.poisson(9), [0.1] * 8 + [3], rtol=1e-30)"
ONE_RANK_ONLY = "import pykernels as pk; assert pk.world().rank == 0"
FAULTS = {
    "name its language": fenced("", "x = 1"),
    "its tags may be": fenced("python skip", "x = 1"),
    "a stray fence": "```python\nx = 1\n",
    "tag it ranks": fenced("python", "pk.world()"),
    "tag it gpu": fenced("python", 'pk.solve(A, b, backend="cuda")'),
    "division by zero": fenced("python", "x = 0") + fenced("python", "1 / x"),
    "Rounding": fenced("python", UNSOLVABLE),
    "exited with 1": fenced("sh", "false\ntrue"),
    "on 2 ranks exited": fenced("python ranks", ONE_RANK_ONLY),
    "syntax error": fenced("sh hardware", "if true; then"),
    "pk.norm takes": fenced("python signatures", "pk.norm(x, backend=None)"),
    "pk.IC takes": fenced("python signatures", "pk.backends()\npk.IC(A, *,\n  fill=1)"),
    "no file for": "[a](absent.md)",
    "no heading for": "# Here\n[a](#here) [b](#there)",
    "'cuda11'": fenced("sh install", 'pip install ".[mpi,cuda11]"'),
    "'check'": "`make check`",
    "'examples/absent.py'": fenced("sh hardware", "srun python examples/absent.py"),
    "'.ci/absent'": "`bash .ci/absent`",
    "'PYKERNELS_ABSENT'": "`PYKERNELS_ABSENT=1`",
    "'pk.qmr'": "`pk.qmr(A, b)`",
}


@pytest.mark.parametrize("complaint", FAULTS)
def test_a_planted_fault_is_caught(complaint, tmp_path):
    path = tmp_path / "page.md"
    path.write_text(FAULTS[complaint])
    failures = AssertionError, ZeroDivisionError, pk.ConvergenceWarning
    with pytest.raises(failures, match=re.escape(complaint)):
        for check in CHECKS:
            check(Page(path))
        run_page(Page(path), tmp_path)
