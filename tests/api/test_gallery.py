"""gallery.poisson against Kronecker sums."""

import functools

import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support.models import T

import pykernels as pk


def laplacian(grid):
    """Unknowns are numbered as in a C-ordered array of the grid's shape."""
    lines = [T(n) if n > 1 else sp.csr_array([[2.0]]) for n in reversed(grid)]
    return functools.reduce(sp.kronsum, lines).toarray()


@pytest.mark.parametrize(
    "grid", [(1,), (7,), (4, 4), (3, 5), (1, 4), (3, 3, 3), (2, 3, 4)], ids=str
)
def test_poisson(grid):
    A = pk.gallery.poisson(grid)
    assert A.format == "csr"
    assert A.has_canonical_format
    assert A.data.all()
    assert_array_equal(A.toarray(), laplacian(grid), strict=True)


@pytest.mark.parametrize("rows", [range(24), range(5), range(7, 24), range(9, 9)], ids=str)
def test_some_rows(rows):
    A = pk.gallery.poisson((2, 3, 4), rows=rows)
    assert_array_equal(A.toarray(), laplacian((2, 3, 4))[rows.start : rows.stop])


def test_a_few_rows_of_a_grid_too_large_to_build():
    row = 1000 * (2000**2 + 2000 + 1)
    A = pk.gallery.poisson((2000, 2000, 2000), rows=range(row, row + 1))
    assert A.shape == (1, 2000**3)
    assert_array_equal(A.indices - row, [-(2000**2), -2000, -1, 0, 1, 2000, 2000**2])
    assert_array_equal(A.data, [-1, -1, -1, 6, -1, -1, -1])


@pytest.mark.parametrize(
    ("grid", "rows"), [((), None), ((2, 2, 2, 2), None), ((3, -1), None), ((3,), range(4))]
)
def test_wrong_arguments(grid, rows):
    with pytest.raises(ValueError, match="rows" if rows else "shape|grid"):
        pk.gallery.poisson(grid, rows=rows)
