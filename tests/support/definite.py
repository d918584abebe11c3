"""The built-in preconditioners, and the check that CG may use one."""

from functools import partial

import numpy as np

import pykernels as pk

BUILDERS = {
    "jacobi": pk.Jacobi,
    "blocks": partial(pk.Jacobi, block_size=3),
    "ic": pk.IC,
    "ic2": partial(pk.IC, fill=2),
    "amg": pk.AMG,
}


def assert_hermitian_and_positive(gram, within):
    """Of X^H M X, for some independent columns X."""
    sizes = np.sqrt(np.abs(gram.diagonal()))
    gram = gram / np.outer(sizes, sizes)
    assert np.abs(gram - gram.conj().T).max() <= within
    assert np.linalg.eigvalsh(gram).min() > within
