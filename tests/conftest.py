"""Fixtures that run one test body on each back end, scalar type and thread count, in pairs."""

import gc
import os
from collections import defaultdict

# Before NumPy loads it. Its idle threads spin, on the cores that the code under test needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from support import pairs, standin
from support.collection import MATRICES

import pykernels as pk
from pykernels._runtime.backends import GPUS

standin.install()
USABLE = [name for name, why_absent in pk.backends().items() if why_absent is None]
MARKED = [pytest.param(name, marks=[pytest.mark.opencl] * (name == "opencl")) for name in USABLE]


def pytest_addoption(parser):
    parser.addoption(
        "--every-case", action="store_true", help="all combinations of parameters, not only pairs"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out by `make test`, and run by CI")
    config.addinivalue_line("markers", "cpu_only: a parameter that is not combined with a GPU")
    config.addinivalue_line("markers", "opencl: left out by `make test`, and run by .ci/opencl")
    for name in ("fail_slow", "skip_xp_backends", "xfail_xp_backends", "uses_xp_capabilities"):
        config.addinivalue_line("markers", f"{name}: used by SciPy's own tests; no effect here")
    # A warning that a test does not ask for is a failure.
    config.addinivalue_line("filterwarnings", "error::pykernels.ConvergenceWarning")
    config.addinivalue_line("filterwarnings", "error::pykernels.AccuracyWarning")
    config.addinivalue_line("filterwarnings", "error::RuntimeWarning")


def is_on_gpu(item):
    return any(name in item.callspec.id for name in GPUS)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """After -k and -m, so that the pairs are covered among the cases that were asked for."""
    kept, cases = set(), defaultdict(list)
    for item in items:
        if not hasattr(item, "callspec"):
            kept.add(item)
        elif not (item.get_closest_marker("cpu_only") and is_on_gpu(item)):
            cases[item.function].append(item)
    for group in cases.values():
        kept.update(group if config.getoption("--every-case") else pairs.cover(group))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks the thousands of test items again


@pytest.fixture(params=MARKED)
def backend(request):
    """Each usable back end. One may be emulated, so keep the problem tiny."""
    return request.param


@pytest.fixture(params=[case for case in MARKED if case.values[0] in GPUS])
def gpu(request):
    return request.param


@pytest.fixture(params=[name for name in USABLE if name not in GPUS])
def cpu_backend(request):
    """Each usable CPU back end, for problems large enough to be threaded."""
    return request.param


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(params=[1, 2, 3], ids="{}threads".format)
def threads(request):
    before = pk.get_threads()
    pk.set_threads(request.param)
    yield request.param
    pk.set_threads(before)


@pytest.fixture(
    params=[
        None,
        "jacobi",
        pytest.param("ic", marks=pytest.mark.cpu_only),
        "amg",
        "cholesky",
        "auto",
    ]
)
def builtin_M(request):
    """No preconditioner, and each one that can be asked for by name."""
    return request.param


@pytest.fixture
def collection():
    """A reader of SuiteSparse matrices by name, which skips the test where one is absent."""

    def read(name):
        path = MATRICES / f"{name}.mtx"
        if not path.exists():
            pytest.skip(f"{path} is absent: set PYKERNELS_MATRICES to a folder that holds it")
        return sp.csr_array(scipy.io.mmread(path)) * 1.0

    return read
