"""Choosing the back end, the thread count and the instruction set."""

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__
from support import TESTS
from support.models import P, T
from support.processes import python, script

import pykernels as pk

ISA_NEEDS = {
    "generic": [],
    "avx2": ["AVX2", "FMA3"],
    "avx512": ["AVX512F", "AVX512VL", "AVX512BW", "AVX512DQ"],
    "neon": ["ASIMD"],
}
PRESENT = [isa for isa, needs in ISA_NEEDS.items() if all(map(__cpu_features__.get, needs))]
ONES = np.ones(5)


def test_serial_and_openmp_are_usable():
    assert (pk.backends()["serial"], pk.backends()["openmp"]) == (None, None)


@pytest.mark.parametrize(
    "use",
    [
        lambda name: pk.cg(T(5), ONES, backend=name),
        lambda name: pk.dot(ONES, ONES, backend=name),
        lambda name: pk.Matrix(T(5), backend=name),
        lambda name: pk.Vector(ONES, backend=name),
    ],
    ids=["cg", "dot", "Matrix", "Vector"],
)
def test_never_falls_back(use):
    with pytest.raises((ValueError, pk.BackendError), match="abacus"):
        use("abacus")
    for name, why_absent in pk.backends().items():
        if why_absent is not None:
            with pytest.raises(pk.BackendError) as caught:
                use(name)
            assert why_absent in str(caught.value)


def test_backend_follows_the_arguments(backend):
    assert pk.cg(pk.Matrix(T(5), backend=backend), ONES).backend == backend
    assert pk.cg(T(5), pk.Vector(ONES, backend=backend)).backend == backend


@pytest.mark.parametrize("use", [pk.cg, pk.spmv])
def test_conflicting_backends(use):
    with pytest.raises((ValueError, pk.BackendError), match=r"serial.*openmp|openmp.*serial"):
        use(pk.Matrix(T(5), backend="serial"), pk.Vector(ONES, backend="openmp"))


def test_backend_from_the_environment():
    code = """
        print(pk.cg(T(5), np.ones(5)).backend)
        print(pk.cg(T(5), np.ones(5), backend="openmp").backend)
        print(pk.cg(pk.Matrix(T(5), backend="openmp"), np.ones(5)).backend)
    """
    assert script(code, PYKERNELS_BACKEND="serial") == ["serial", "openmp", "openmp"]


def test_set_threads(cpu_backend, threads):
    assert pk.get_threads() == threads
    result = pk.cg(P(300), np.ones(90_000), maxiter=2, backend=cpu_backend)
    assert result.threads == (1 if cpu_backend == "serial" else threads)


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_wrong_thread_count(count):
    before = pk.get_threads()
    with pytest.raises((TypeError, ValueError)):
        pk.set_threads(count)
    assert pk.get_threads() == before


def test_openmp_settings_are_obeyed():
    pytest.importorskip("threadpoolctl")
    code = """
        from threadpoolctl import threadpool_limits

        def show():
            result = pk.cg(P(300), np.ones(90_000), maxiter=2, backend="openmp")
            print(f"{pk.get_threads()}/{result.threads}")

        show()
        with threadpool_limits(1):
            show()
        show()
        pk.set_threads(2)
        show()
        with threadpool_limits(1):
            show()
    """
    assert script(code, OMP_NUM_THREADS="3") == ["3/3", "1/1", "3/3", "2/2", "1/1"]


@pytest.mark.parametrize("isa", PRESENT)
@pytest.mark.unsanitized
def test_each_instruction_set_passes_the_kernel_tests(isa):
    files = [next(TESTS.glob(f"*/test_{n}.py")) for n in ("products", "kernels", "vector", "solve")]
    options = ["-q", "-pno:cacheprovider", "-k", "openmp and not 1threads and not 3threads"]
    done = python("-m", "pytest", *options, *files, timeout=300, PYKERNELS_ISA=isa)
    assert " passed" in done.stdout


@pytest.mark.parametrize("isa", [*(isa for isa in ISA_NEEDS if isa not in PRESENT), "abacus"])
def test_absent_instruction_set(isa):
    done = python("-c", "import pykernels", check=False, PYKERNELS_ISA=isa)
    assert done.returncode == 1
    assert "PYKERNELS_ISA" in done.stderr.splitlines()[-1]


def test_import_is_silent():
    done = python("-c", "import pykernels")
    assert done.stdout + done.stderr == ""
