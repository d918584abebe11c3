"""Fixtures that run one test body on every back end, scalar type and thread count."""

import gc

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from support import standin
from support.collection import MATRICES

import pykernels as pk

standin.install()
USABLE = [name for name, why_absent in pk.backends().items() if why_absent is None]


def pytest_configure(config):
    config.addinivalue_line("markers", "fail_slow: used by SciPy's own tests; no effect here")
    # A warning that a test does not ask for is a failure.
    config.addinivalue_line("filterwarnings", "error::pykernels.ConvergenceWarning")
    config.addinivalue_line("filterwarnings", "error::RuntimeWarning")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks the thousands of test items again


@pytest.fixture(params=USABLE)
def backend(request):
    """Each usable back end. One may be emulated, so keep the problem tiny."""
    return request.param


@pytest.fixture(params=[name for name in USABLE if name != "cuda"])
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


@pytest.fixture(params=[None, "jacobi", "ic", "amg", "auto"])
def builtin_M(request):
    """No preconditioner, and each one that can be asked for by name."""
    if request.param == "ic" and request.node.callspec.params.get("backend") == "cuda":
        pytest.skip("incomplete Cholesky is for CPUs")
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
