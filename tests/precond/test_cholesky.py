"""The Cholesky factor against dense LAPACK, as an object and as a name for M."""

import pickle
import re
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import LinAlgError
from numpy.testing import assert_array_equal
from scipy.sparse.linalg import splu
from support import chance, graphs
from support.checks import assert_solved, error, failed_solve, residual, tight
from support.drawn import on_threads
from support.models import N, P, T, diagonal, islands, penalised, random, typed
from support.pdes import elasticity, floating, jumping, poisson, with_fixed
from support.processes import script
from support.structures import grid, shuffled, with_blocks, with_holes

import pykernels as pk
from pykernels._solve.once import solve_once
from pykernels._solve.options import Options


def work_of(F):
    return float(re.search(r"(\S+) Gflop", repr(F))[1]) * 1e9


def with_nodes(rng, n, dtype):
    """Nodes of 1 to 7 unknowns, in no order."""
    nodes = abs(graphs.anywhere(rng, 1 + n // 4, np.dtype(float))).toarray() > 0
    of_row = rng.integers(len(nodes), size=n)
    return graphs.on_edges(rng, n, *np.nonzero(np.triu(nodes[of_row][:, of_row])), dtype)


def with_hubs(rng, n, dtype):
    i, j = np.append(rng.integers(n, size=(2, n)), [np.arange(n), np.full(n, n // 2)], axis=1)
    return graphs.on_edges(rng, n, i, j, dtype)


def with_stray_zeros(rng, n, dtype):
    """Stored on one side of the diagonal alone."""
    A = graphs.anywhere(rng, n, dtype).tocoo()
    i, j = np.append([A.row, A.col], rng.integers(n, size=(2, n)), axis=1)
    return sp.csr_array((np.append(A.data, np.zeros(n, dtype)), (i, j)), A.shape)


def dense(rng, n, dtype):
    root = chance.normal(rng, (n, n), dtype)
    A = root @ root.conj().T / n + np.eye(n, dtype=dtype)
    return (A + A.conj().T) / 2


PATTERNS = [graphs.anywhere, graphs.diffusion, with_nodes, with_hubs, with_stray_zeros, dense]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_random_patterns_against_lapack(pattern):
    for case in range(chance.how_many(24)):
        rng = np.random.default_rng([chance.SEED, case])
        dtype, n = chance.TYPES[case % 4], int(2 ** rng.uniform(0, 9.6))
        A = chance.pick(rng, 1, -1) * pattern(rng, n, dtype)
        B = chance.normal(rng, (n, *chance.pick(rng, (), (2,), (11,))), dtype)
        with on_threads(int(rng.integers(1, 5))):
            F = pk.Cholesky(A)
            X = F @ B
        whole = sp.csr_array(A).toarray().astype(complex)
        assert (X.dtype, F.dtype) == (dtype, dtype)
        assert error(X, np.linalg.solve(whole, B)) < 1000 * np.finfo(dtype).eps, case
        assert F.logdet == pytest.approx(np.linalg.slogdet(whole)[1], abs=n * tight(dtype)), case


LARGE = {
    "plane": lambda: jumping(150, 2, 20, 1e4),
    "scattered": lambda: shuffled(grid((200, 201))),
    "blocks with holes": lambda: with_holes(with_blocks(grid((11, 12, 13)), 3)),
    "solid": lambda: elasticity(12),
    "islands": lambda: islands(40_000, 5000)[0] + 0.1 * sp.eye_array(40_000),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_on_threads(name, threads, cpu_backend):
    A = LARGE[name]()
    B, F = random((A.shape[0], 3)), pk.Cholesky(pk.Matrix(A, cpu_backend))
    assert residual(A, F @ B, B) < 1e-9
    assert residual(A, F @ B[:, 0], B[:, 0]) < 1e-9
    assert_array_equal(pk.Cholesky(pk.Matrix(A, cpu_backend)) @ B, F @ B)


PLANES = {
    "five points": lambda: P(230),
    "nodes of two": lambda: with_blocks(grid((1200, 30)), 2),
    "scattered": lambda: shuffled(grid((600, 250))),
}


@pytest.mark.parametrize("name", PLANES)
def test_a_plane_is_ordered_in_parts_whatever_the_threads(name):
    A = PLANES[name]()
    b, found = random(A.shape[0]), set()
    for threads in 1, 2, 5:
        with on_threads(threads):
            F = pk.Cholesky(A)
            assert residual(A, F @ b, b) < 1e-10
        found.add((F.nnz, work_of(F)))
    assert len(found) == 1


def test_a_scattered_matrix_with_hubs_islands_and_stray_zeros():
    """The search that numbers its nodes must meet each once."""
    rng, n = np.random.default_rng(chance.SEED), 60_000
    plane = sp.block_diag([grid((200, 200)), grid((100, 100)), sp.eye_array(10_000)]).tocoo()
    hub = rng.choice(40_000, 3000, replace=False)
    i = np.concatenate([plane.row, hub, 0 * hub, hub[:50]])
    j = np.concatenate([plane.col, 0 * hub, hub, hub[50:100]])
    values = np.concatenate([plane.data, np.full(6000, 1e-7), np.zeros(50)])
    place = rng.permutation(n)
    A, b = sp.csr_array((values, (place[i], place[j])), (n, n)), random(n)
    assert residual(A, pk.Cholesky(A) @ b, b) < 1e-10


@pytest.mark.parametrize("width", [1, 7])
def test_a_long_band_hardly_fills(width):
    n, offsets = 50_000, range(-width, width + 1)
    A = sp.diags_array([99.0 if k == 0 else 1.0 for k in offsets], offsets=offsets, shape=(n, n))
    assert pk.Cholesky(A).nnz < 1.2 * sp.tril(A).nnz


@pytest.mark.parametrize("columns", [3, 8, 29, 64, 203])
@pytest.mark.parametrize("pattern", [dense, graphs.diffusion])
def test_many_columns_against_lapack(pattern, columns, threads):
    rng = np.random.default_rng([chance.SEED, columns])
    A = chance.pick(rng, 1, -1) * pattern(rng, 701, np.dtype(float))
    B, F = rng.standard_normal((701, columns)), pk.Cholesky(A)
    X = F @ B
    assert error(X, np.linalg.solve(sp.csr_array(A).toarray(), B)) < 1e-12
    assert_array_equal(F @ np.asfortranarray(B), X)
    assert_array_equal(F @ B[:, -3:], X[:, -3:])


def test_a_solid_is_dissected(threads):
    line = sp.diags_array([1.0, 4.0, 1.0], offsets=[-1, 0, 1], shape=(19, 19))
    A = with_blocks(shuffled(sp.kron(sp.kron(line, line), line, "csr")), 3)
    F, b = pk.Cholesky(A), random(3 * 19**3)
    assert "nested dissection" in repr(F)
    assert work_of(F) < 27 * 14 * 19**6
    assert residual(A, F @ b, b) < 1e-13
    of_line, of_node = np.linalg.slogdet(line.toarray())[1], np.log(2 * 2 * 2.9)
    assert F.logdet == pytest.approx(9 * 19**2 * of_line + 19**3 * of_node)


def test_the_entries_are_counted(dtype):
    assert pk.Cholesky(typed(T(50), dtype)).nnz == 99
    assert pk.Cholesky(np.eye(20, dtype=dtype) + 1).nnz == 210


@pytest.mark.parametrize("A", [P(70), elasticity(8)], ids=["plane", "solid"])
def test_the_fill_is_near_superlus(A):
    theirs = splu(sp.csc_array(A), "MMD_AT_PLUS_A", diag_pivot_thresh=0).L.nnz
    assert pk.Cholesky(A).nnz < 1.25 * theirs


@pytest.mark.parametrize("m", [100, 316])
def test_size_and_work_grow_as_a_dissections_do(m):
    """George's takes 31/4 m^2 log m entries and 829/42 m^3 flops."""
    F = pk.Cholesky(P(m))
    assert F.nnz < 4.2 * m**2 * np.log2(m)
    assert work_of(F) < 829 / 42 * m**3


@pytest.mark.parametrize("hub", [0, 200_000, 399_999])
def test_a_full_row_goes_last(hub):
    """If the ordering were quadratic, this would run out of time."""
    n = 400_000
    star = sp.csr_array((np.full(n, 1e-6), (np.full(n, hub), np.arange(n))), (n, n))
    assert pk.Cholesky(T(n) + sp.eye_array(n) + star + star.T).nnz < 3 * n


def test_tiny_entries_of_a_solution_keep_their_digits():
    A, b = sp.csc_array(P(60) + sp.eye_array(3600)), np.eye(3600)[0]
    expected = splu(A).solve(b)
    assert expected.min() < 1e-30
    assert pk.Cholesky(A) @ b == pytest.approx(expected, rel=1e-10, abs=0)


def test_ill_conditioned_is_backward_stable():
    points = np.linspace(0, 1, 300)
    A = np.exp(-((points[:, None] - points) ** 2) / 0.02) + 1e-11 * np.eye(300)
    b = random(300)
    x = pk.Cholesky(A) @ b
    assert np.linalg.norm(b - A @ x) < 1e-15 * np.linalg.norm(A, 2) * np.linalg.norm(x)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_any_scale(scale):
    F = pk.Cholesky(scale * T(30))
    assert F.logdet == pytest.approx(np.log(31) + 30 * np.log(scale))
    assert error(F @ (scale * T(30) @ np.ones(30)), np.ones(30)) < 1e-12


def test_no_rows():
    F = pk.Cholesky(sp.csr_array((0, 0)))
    assert (F.nnz, F.logdet, (F @ np.empty(0)).shape) == (0, 0, (0,))


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
def test_an_unfit_matrix_raises_with_its_row(form, dtype):
    def refused(A, words):
        with pytest.raises(LinAlgError, match=words):
            pk.Cholesky(form(typed(A, dtype)))

    refused(diagonal([1, 2, -3, 4]), "row 2")
    refused(diagonal([1, 2, 3, 0]), "row 3")
    refused(sp.block_diag([T(20), [[1, 2], [2, 1]]]), "not definite.*row 2[01]")
    refused(sp.block_diag([T(20), 0.1 * N(7)]), "singular.*row 2[0-6]")
    refused(0.3 * floating(20), "singular")
    refused(sp.tril(T(9)), "not (symmetric|Hermitian)")


@pytest.mark.parametrize("seed", range(4))
def test_singular_whatever_the_sign_of_the_last_pivot(seed):
    with pytest.raises(LinAlgError, match="singular"):
        pk.Cholesky(islands(20_000, 1, seed)[0])


def test_the_same_row_on_any_threads():
    A, said = P(150) - diagonal(3.9 * (np.arange(150**2) % 1000 == 7)), set()
    for _ in range(5):
        with on_threads(3), pytest.raises(LinAlgError) as caught:
            pk.Cholesky(A)
        said.add(str(caught.value))
    assert len(said) == 1


def test_as_an_object(backend, dtype):
    A, X = typed(jumping(12, 2, 4, 30), dtype), random((144, 4), dtype)
    F = pk.Cholesky(pk.Matrix(A, backend))
    assert residual(A, F @ X, X) < 100 * tight(dtype)
    assert pk.cg(A, X[:, 0], rtol=1e-3, M=F).iterations == 1
    assert re.search(r"minimum degree order, [\d,]+ entries in .* MB, .* Gflop", repr(F))
    copy = pickle.loads(pickle.dumps(F))
    assert copy.logdet == F.logdet
    assert_array_equal(copy @ X, F @ X)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
def test_by_name(backend, dtype, form):
    A, x = typed(P(12), dtype), random(144, dtype)
    result = pk.cg(form(A), A @ x, rtol=tight(dtype), M="cholesky", backend=backend)
    assert_solved(result, x)
    assert (result.preconditioner, result.iterations) == ("cholesky", 1)


@pytest.mark.parametrize(
    "A",
    [floating(150), islands(20_000, 900)[0], sp.block_diag([P(9), sp.csr_array((4, 4))]), -N(500)],
    ids=["grid", "islands", "empty rows", "negative"],
)
def test_semidefinite_by_name(A):
    b = A @ random(A.shape[0])
    result = pk.cg(A, b, rtol=1e-10, M="cholesky")
    assert residual(A, result.x, b) <= 1e-10
    assert (result.preconditioner, result.iterations <= 2) == ("cholesky", True)


def gram(seed):
    B = sp.random(600, 400, 0.01, random_state=seed)
    return sp.csr_array(B @ B.T)


def kernel(seed):
    points = np.random.default_rng(seed).random((300, 2))
    return np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 0.1)


@pytest.mark.parametrize("M", ["cholesky", "auto"])
@pytest.mark.parametrize("make", [gram, kernel])
@pytest.mark.filterwarnings("ignore:x is as good as a direct")  # a kernel determines no x
def test_a_large_null_space_stays_out_of_x(make, M):
    for seed in range(8):
        A = make(seed)
        x = random(A.shape[0], seed=seed)
        found = pk.solve(A, A @ x, M=M)
        assert residual(A, found, A @ x) <= 1e-8
        weights = np.sqrt(A.diagonal())  # CG finds the least x in this norm
        assert np.linalg.norm(weights * found) < 2 * np.linalg.norm(weights * x)


@pytest.mark.parametrize("seed", range(4))
def test_outside_the_range(seed):
    edges = sp.triu(floating(30), 1, "csr")
    edges.data = 10 ** np.random.default_rng(seed).uniform(-4, 4, edges.nnz)
    jumps = diagonal((edges + edges.T).sum(axis=1)) - edges - edges.T
    for A in (gram(seed), jumps):
        b = 1 + random(A.shape[0])
        assert residual(A, failed_solve("inconsistent", A, b, M="cholesky").x, b) <= 1 + 1e-12


def test_many_long_rows_keep_the_ordering_quick():
    n, hubs, each = 300_000, 300, 4000
    leaves = np.random.default_rng(0).integers(hubs, n, hubs * each)
    edges = sp.csr_array((np.ones(leaves.size), (np.arange(hubs).repeat(each), leaves)), (n, n))
    edges = edges + edges.T
    assert pk.Cholesky(diagonal(1 + edges.sum(axis=1)) - edges).nnz < n + edges.nnz


def bundle(points_each):
    """Shuffled cameras in a row, points that 4 of them see, and 3 unknowns that all share."""
    cameras = len(points_each)
    first = np.arange(cameras).repeat(points_each // 4)
    n = cameras + first.size + 3
    seen_by = np.random.default_rng(0).permutation(cameras + 3)[first[:, None] + np.arange(4)]
    seen_by = np.column_stack([seen_by, np.tile(n + np.arange(3), (first.size, 1))])
    points = (cameras + 3 + np.arange(first.size)).repeat(7)
    edges = sp.csr_array((np.ones(points.size), (points, seen_by.ravel())), (n + 3, n + 3))
    edges = edges + edges.T
    return diagonal(1 + edges.sum(axis=1)) - edges


@pytest.mark.parametrize(("fewest", "most"), [(800, 800), (400, 1000)])
def test_dense_rows_are_ordered_too(fewest, most):
    A = bundle(np.linspace(fewest, most, 400).astype(int)[np.arange(400) * 37 % 400])
    F, b = pk.Cholesky(A), random(A.shape[0])
    assert work_of(F) < 80 * A.shape[0]  # a point alone takes 7 * 8 flops
    assert residual(A, F @ b, b) < 1e-8


def test_a_penalty_takes_few_steps():
    A, b, ramp = penalised(100, 1e30)
    result = pk.Solver(A, "cholesky").solve(b)
    assert_solved(result, ramp, within=1e-9)
    assert result.iterations <= 3


def test_columns_that_were_kept_beside_identity_rows():
    fixed = np.arange(1600) % 11 == 0
    A, b = with_fixed(P(40), fixed, columns_too=False), random(1600) * ~fixed
    result = pk.cg(A, b, rtol=1e-10, M="cholesky")
    assert residual(A, result.x, b) <= 1e-10
    assert result.iterations == 1


def gaussian_process(n, noise):
    points = np.random.default_rng(0).random((n, 2))
    return np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 0.1) + noise * np.eye(n)


@pytest.mark.parametrize(("noise", "is_single"), [(1, True), (1e-7, False)])
def test_single_precision_where_it_serves(noise, is_single):
    A, x = gaussian_process(1000, noise), random(1000)
    result = pk.cg(A, A @ x, rtol=1e-12, M="cholesky")
    assert residual(A, result.x, A @ x) <= 1e-12
    assert 1 < result.iterations < 5 if is_single else result.iterations == 1


def test_a_slow_factor_in_single_precision_gives_way_to_one_in_double():
    """Its pivots are all near 1, yet it is ill conditioned."""
    rng = np.random.default_rng(0)
    blocks = [np.eye(20) - rng.uniform(0.54, 0.57) * np.tri(20, k=-1) for _ in range(50)]
    L = sp.block_diag(blocks).toarray()
    A, B = L @ L.T, L @ random((1000, 2))
    options = Options(1e-15, 0.0, 30)
    result = solve_once(A, B, None, options, M="cholesky", backend=None, nullspace=None, flat=False)
    assert residual(A, result.x, B) <= 1e-8
    assert re.search(r"stages +cholesky \(\d+ iterations\), cholesky \(\d iter", repr(result))


def turned(A):
    """A Hermitian matrix with the same eigenvalues."""
    phases = diagonal(np.exp(1j * np.arange(A.shape[0])))
    H = phases @ A @ phases.conj()
    return (H + H.conj().T) / 2


@pytest.mark.parametrize(
    ("A", "steps"),
    [
        (floating(60), [1, 2]),
        (islands(5000, 200)[0], [1, 2]),
        (gram(0), [1, 2, 3]),
        (-N(500), [1, 2]),
        (gaussian_process(1000, 1), [2, 3, 4]),
    ],
    ids=["grid", "islands", "shifted", "negative", "single precision"],
)
def test_complex_by_name(A, steps, threads):
    H = turned(A)
    B = H @ random((H.shape[0], 3), np.dtype(complex))
    assert pk.cg(H, B[:, 0], rtol=1e-10, M="cholesky").iterations in steps
    assert residual(H, pk.solve(H, B, M="cholesky"), B) <= 1e-8


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
def test_imaginary_parts_must_mirror_too(form):
    H, b = sp.csr_array(turned(P(9))), random(81, np.dtype(complex))
    for j in 7, 8:
        entry = sp.csr_array(([1j], ([7], [j])), H.shape)
        with pytest.raises(LinAlgError, match=f"not Hermitian: see row [7{j}], column [7{j}]"):
            pk.Cholesky(form(H + 0.1 * (entry + entry.T)))
        assert residual(H, pk.Cholesky(form(H + 1e-13 * entry)) @ b, b) < 1e-12


def test_an_update_keeps_the_old_factor_while_that_is_cheaper():
    A, b = poisson(16, 3), random(4096)
    solver, made = pk.Solver(A, "cholesky"), []
    assert solver.solve(b).iterations == 1
    for step in range(1, 25):
        new = A + diagonal(1e-4 * step * np.linspace(1, 2, 4096))
        solver.update(new)
        result = solver.solve(b)
        assert residual(new, result.x, b) <= 1e-8
        made.append(result.iterations)
    assert made[0] > 1
    assert 1 in made
    assert max(made) < 8


def test_an_old_factor_that_is_far_off_is_left_during_the_solve():
    A, b = P(80), random(6400)
    solver, new = pk.Solver(A, "cholesky"), jumping(80, 2, 7, 1e6)
    solver.update(new)
    result = solver.solve(b)
    assert residual(new, result.x, b) <= 1e-8
    assert result.iterations < 12
    assert solver.solve(b).iterations <= 2


def test_an_object_follows_an_update_on_another_pattern():
    A, b = P(12), random(144)
    solver = pk.Solver(A, pk.Cholesky(T(144)))
    solver.update(2 * A)
    assert solver.solve(b).iterations == 1


@pytest.mark.unsanitized
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_factor_that_would_not_fit():
    code = """
        import resource
        from support.pdes import elasticity
        from support.processes import memory

        A = elasticity(32)
        b = np.ones(A.shape[0])
        pk.solve(P(300), np.ones(90_000), M="jacobi")
        limit = memory("VmSize") + 560e6
        resource.setrlimit(resource.RLIMIT_AS, (int(limit), -1))
        try:
            pk.Cholesky(A)
        except MemoryError as error:
            print(error)
        solver = pk.Solver(A, "auto")
        print(*{solver.solve(b, rtol=1e-6).preconditioner for _ in range(8)} & {"cholesky"}, "end")
    """
    said = " ".join(script(code, MALLOC_ARENA_MAX="1"))
    assert re.fullmatch(r"the Cholesky factor would have .* and take 0\.\d+ GB.*\" end", said)


def test_ctrl_c(cpu_backend):
    code = f"""
        from support.processes import interrupt

        A = pk.Matrix(pk.gallery.poisson((56, 56, 56)), {cpu_backend!r})
        for after in (0.03, 0.3, 1):
            print(interrupt(lambda: [pk.Cholesky(A) for _ in range(9)], after))
    """
    assert max(map(float, script(code))) < 0.5
