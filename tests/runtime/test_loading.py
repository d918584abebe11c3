"""What the import does and says when a native library will not load."""

import sys

import pytest
from support.damage import BUNDLED, Installation

from pykernels._runtime.loading import explain

pytestmark = pytest.mark.unsanitized
linux = pytest.mark.skipif(sys.platform != "linux", reason="links an ELF library")


@pytest.fixture
def copy(tmp_path):
    return Installation(tmp_path)


def why_no_openmp(copy, **environment):
    code = """if True:
        import numpy as np, pykernels as pk
        result = pk.cg(np.eye(3), np.ones(3))
        assert result.converged and result.backend == "threads"
        print(pk.backends()["openmp"])"""
    done = copy.python("-c", code, PYKERNELS_BACKEND="", **environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def import_error(copy):
    done = copy.python("-c", "import pykernels")
    assert done.returncode == 1
    last = done.stderr.splitlines()[-1]
    assert last.startswith("ImportError: pykernels._core")
    return last


@linux
@pytest.mark.parametrize(
    ("module", "outcome"), [("_openmp", why_no_openmp), ("_core", import_error)]
)
def test_missing_bundled_library(copy, module, outcome):
    copy.link(module, BUNDLED).unlink()
    message = outcome(copy)
    assert f"{BUNDLED} is missing. It was looked for in {copy.bundle}." in message
    assert "--force-reinstall" in message


@linux
def test_damaged_bundled_library(copy):
    library = copy.link("_openmp", BUNDLED)
    library.write_text("not a library")
    message = why_no_openmp(copy)
    assert all(word in message for word in ("damaged", BUNDLED, "pykernels.libs", "Reinstall"))


@linux
def test_bundled_library_that_is_cut_short(copy):
    library = copy.link("_openmp", BUNDLED)
    library.write_bytes(library.read_bytes()[:5000])
    assert f"{library.name}: file too short" in why_no_openmp(copy)


def test_missing_system_library(copy):
    copy.link("_openmp", "libhelper.so.1").unlink()
    message = why_no_openmp(copy, LD_LIBRARY_PATH="/no/where")
    assert "libhelper.so.1, which this build does not bundle" in message
    assert "LD_LIBRARY_PATH (/no/where)" in message


def test_a_build_without_openmp_is_quoted(copy):
    copy.remove("_openmp")
    (copy.package / "_openmp_absent.txt").write_text("cc has\nno omp.h\n")
    assert "was not built: cc has no omp.h." in why_no_openmp(copy)


def test_missing_core(copy):
    copy.remove("_core")
    assert f"is missing from {copy.package}. Reinstall" in import_error(copy)


def test_another_module_is_not_mistaken_for_the_command(copy):
    copy.remove("_core")
    (copy.folder / "app").mkdir()
    (copy.folder / "app/__init__.py").write_text("import pykernels")
    (copy.folder / "app/__main__.py").touch()
    assert "ImportError: pykernels._core" in copy.python("-m", "app", "pykernels").stderr


# These imitate dyld's wording; they were not captured on a Mac.
DYLD = """dlopen(/site/pykernels/_openmp.abi3.so, 2): Library not loaded: \
@loader_path/.dylibs/libomp.dylib
  Referenced from: /site/pykernels/_openmp.abi3.so
  Reason: """


@pytest.mark.parametrize(
    ("complaint", "words"),
    [
        (DYLD + "image not found", "bundled library libomp.dylib is missing"),
        (DYLD + "tried: '/a/libomp.dylib' (no such file), '/b/x' (no such file)", "in /a, /b."),
        (DYLD + "tried: '/a/libomp.dylib' (incompatible architecture)", "does not suit"),
        ("/lib/libc.so.6: version `GLIBC_2.34' not found (required by x)", "from its sources"),
        ("libgomp.so.1: failed to map segment from shared object", "noexec"),
    ],
    ids=["old-dyld", "new-dyld", "architecture", "glibc", "noexec"],
)
def test_other_loaders_complaints(complaint, words):
    assert words in explain(complaint)
