"""Other libraries' GPU arrays, in and out, on the stand-in driver."""

import numpy as np
import pytest
from support import standin
from support.checks import error, tight
from support.models import P, easy_system, whole
from support.standin.arrays import SIDE_STREAM, DlpackArray, InterfaceArray, from_dlpack

import pykernels as pk

DRIVER = standin.require()


@pytest.fixture(params=[DlpackArray, InterfaceArray])
def on_gpu(request):
    return request.param.of


def test_kernels_use_the_callers_memory(on_gpu, dtype):
    x, y = whole((2, 400), dtype)
    A, d_x, d_y, d_out = pk.Matrix(P(20).astype(dtype), "cuda"), *map(on_gpu, (x, y, y))
    pk.norm(d_x)  # the first call takes scratch space
    A.vector(x)._space.backend.trim()
    allocations, copied = DRIVER.allocations, DRIVER.copied_bytes
    assert pk.vdot(d_x, d_y) == np.vdot(x, y)
    assert pk.axpy(2, d_x, d_y) is d_y
    assert pk.spmv(A, d_x, out=d_out) is d_out
    assert DRIVER.allocations == allocations
    assert DRIVER.copied_bytes - copied < 400
    assert np.array_equal(d_y.get(), y + 2 * x)
    assert np.array_equal(d_out.get(), P(20) @ x)


def test_we_wait_for_the_producers_stream(on_gpu):
    x = whole(40)
    assert pk.dot(on_gpu(x, SIDE_STREAM), on_gpu(x, SIDE_STREAM + 1)) == x @ x


def test_the_consumers_stream_waits_for_us():
    x = whole(40)
    assert np.array_equal(from_dlpack(3 * pk.Vector(x, "cuda"), SIDE_STREAM).get(), 3 * x)


def test_a_vector_exports_its_own_memory(dtype):
    x = whole(40, dtype)
    v = pk.Vector(x, "cuda")
    described = v.__cuda_array_interface__
    views = from_dlpack(v), InterfaceArray(described, v, described["stream"])
    v *= 2
    for view in views:
        assert np.array_equal(view.get(), 2 * x)


def test_an_export_outlives_its_vector():
    view = from_dlpack(pk.Vector(np.ones(40), "cuda"))
    pk.Vector(np.zeros(40), "cuda")  # would take the freed block
    assert np.array_equal(view.get(), np.ones(40))


@pytest.mark.parametrize("part", [np.s_[::2], np.s_[::-1], np.s_[3:17], np.s_[30:2:-3]], ids=str)
@pytest.mark.parametrize("kind", ["float64", "complex64", "int32", "float16"])
def test_views_and_other_types_are_read(on_gpu, part, kind):
    x = whole(40, kind)
    assert np.array_equal(pk.Vector(on_gpu(x)[part]).to_numpy(), x[part])


def test_an_overlapping_target_gets_numpys_answer(on_gpu):
    x = whole(1000)
    d_x = on_gpu(x)
    pk.axpy(2, d_x[:-1], d_x[1:])
    x[1:] += 2 * x[:-1]
    assert np.array_equal(d_x.get(), x)


def test_targets_that_cannot_be_written_are_refused(on_gpu):
    x = on_gpu(np.ones(4))
    with pytest.raises(ValueError, match="contiguous"):
        pk.axpy(1, x, on_gpu(np.ones(8))[::2])
    with pytest.raises(TypeError, match="in place"):
        pk.axpy(1, x, on_gpu(np.ones(4, int)))
    with pytest.raises(ValueError, match="writeable"):
        pk.axpy(1, x, InterfaceArray(x.layout | {"data": (x.address, True)}, x))


def test_a_solve_returns_the_kind_that_it_was_given():
    A, b, x = easy_system(4)
    d_b = DlpackArray.of(b, SIDE_STREAM)
    result = pk.cg(A, d_b, rtol=1e-10)
    assert (result.backend, type(result.x)) == ("cuda", DlpackArray)
    assert error(result.x.get(), x) < 1e-8
    assert np.array_equal(d_b.get(), b)
    assert error(pk.solve(A, DlpackArray.of(b[:, None])).get(), x[:, None]) < 1e-6
    assert error(pk.solve(A, InterfaceArray.of(b)).to_numpy(), x) < 1e-6  # it has no from_dlpack
    assert type(pk.solve(A, b, backend="cuda")) is np.ndarray


def test_a_dense_matrix_and_several_columns():
    A, b, x = easy_system(4)
    assert error(pk.solve(DlpackArray.of(A.toarray()), b), x) < 1e-6
    columns = whole((16, 3))
    assert np.array_equal(pk.spmv(P(4), DlpackArray.of(columns)).get(), P(4) @ columns)
    X = pk.solve(A.toarray(), DlpackArray.of(columns), rtol=1e-12)
    assert type(X) is DlpackArray
    assert error(A @ X.get(), columns) < 1e-11


def test_an_operator_and_a_callback_get_device_arrays(dtype):
    A, b, x = easy_system(4, dtype)
    seen = []
    operator = pk.operator(lambda v: DlpackArray.of(A @ v.get(), SIDE_STREAM), 16, dtype)
    result = pk.cg(
        operator, DlpackArray.of(b), rtol=tight(dtype), callback=lambda v: seen.append(v.get())
    )
    assert error(result.x.get(), x) < 20 * tight(dtype)
    assert len(seen) == result.iterations
    assert error(seen[-1], x) < 20 * tight(dtype)


def test_a_read_only_array_is_known_though_it_comes_by_dlpack():
    class Immutable(DlpackArray):
        __cuda_array_interface__ = property(lambda self: {"data": (self.address, True)})

    y = Immutable.of(np.ones(4))
    with pytest.raises(ValueError, match="writeable"):
        pk.axpy(1, y, y)


def test_an_array_is_exported_while_its_own_device_is_current():
    class Device:
        is_current = False

        def __enter__(self):
            self.is_current = True

        def __exit__(self, *error):
            self.is_current = False

    class Particular(DlpackArray):
        device = Device()

        def __dlpack__(self, *, stream):
            if not self.device.is_current:
                raise BufferError("another device is current")
            return super().__dlpack__(stream=stream)

    assert pk.norm(Particular.of(np.ones(4))) == 2
