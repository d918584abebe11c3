"""Other libraries' sparse arrays as A. They are large to install, so .ci/libraries runs this."""

import jax
import numpy as np
import pytest
import scipy.sparse as sp
import sparse
import torch
from jax.experimental.sparse import BCOO, BCSR
from support.checks import error
from support.models import easy_system, random

import pykernels as pk

jax.config.update("jax_enable_x64", True)
pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")

FORMS = {
    "torch coo": lambda A: torch.tensor(A).to_sparse_coo(),
    "torch csr": lambda A: torch.tensor(A).to_sparse_csr(),
    "torch csc": lambda A: torch.tensor(A).to_sparse_csc(),
    "torch bsr": lambda A: torch.tensor(A).to_sparse_bsr((2, 2)),
    "torch dense rows": lambda A: torch.tensor(A).to_sparse(1),
    "torch with a gradient": lambda A: torch.tensor(A).to_sparse_csr().requires_grad_(),
    "jax bcoo": BCOO.fromdense,
    "jax padded": lambda A: BCOO.fromdense(A, nse=np.count_nonzero(A) + 9),
    "jax batched rows": lambda A: BCOO.fromdense(A, n_batch=1),
    "jax bcsr": BCSR.fromdense,
    "pydata coo": sparse.COO.from_numpy,
    "pydata gcxs": sparse.GCXS.from_numpy,
    "pydata dok": sparse.DOK.from_numpy,
}


@pytest.mark.parametrize("scalar", [float, complex])
@pytest.mark.parametrize("form", FORMS)
def test_as_A(form, scalar):
    A, b, expected = easy_system(30, scalar)
    given = FORMS[form](A.toarray())
    assert error(pk.solve(given, b), expected) < 1e-6
    assert error(pk.Solver(given, "amg").solve(b).x, expected) < 1e-6


@pytest.mark.parametrize("form", ["torch coo", "jax bcoo", "pydata coo"])
def test_as_A_and_b_of_spsolve(form):
    given = FORMS[form](easy_system(3)[0].toarray())
    x = pk.spsolve(given, given)
    assert type(x) is (sparse.COO if form == "pydata coo" else sp.csc_array)
    assert error(x.todense(), np.eye(9)) < 1e-14


def test_what_is_no_matrix_is_refused():
    with pytest.raises(ValueError, match="two dimensions"):
        pk.solve(torch.ones(2, 2, 2).to_sparse(), np.ones(2))
    with pytest.raises(ValueError, match="fill_value"):
        pk.solve(sparse.COO.from_numpy(np.eye(2), fill_value=1), np.ones(2))


def test_a_tensor_on_the_cpu_gives_an_array():
    x = pk.solve(sp.eye_array(3), torch.ones(3))
    assert type(x) is np.ndarray


@pytest.mark.parametrize("convert", [torch.tensor, jax.numpy.asarray])
def test_a_stack_in_a_batch(convert):
    roots, b = random((5, 4, 4)), random((5, 4))
    A = roots @ roots.transpose(0, 2, 1) + np.eye(4)
    results = pk.cg_batch(convert(A), convert(b), rtol=1e-12)
    expected = np.linalg.solve(A, b[..., None])[..., 0]
    assert error(np.array([result.x for result in results]), expected) < 1e-9
