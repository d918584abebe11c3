/* NumPy's arrays and scalars, to and from C. */
#include "python/glue.h"

static const int numpy_types[PK_TYPE_COUNT] = {NPY_FLOAT, NPY_DOUBLE, NPY_CFLOAT, NPY_CDOUBLE};

bool py_is_plain_array(PyObject *object, py_view *view)
{
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_CheckExact(object) || !PyArray_ISCARRAY_RO(array))
        return false;
    for (pk_type type = 0; type < PK_TYPE_COUNT; type++)
        if (PyArray_TYPE(array) == numpy_types[type]) {
            *view = (py_view){PyArray_DATA(array), type, PyArray_SIZE(array), true};
            return true;
        }
    return false;
}

int py_view_from(PyObject *array, void *view)
{
    if (py_is_plain_array(array, view))
        return 1;
    PyErr_SetString(PyExc_TypeError, "expected a contiguous, aligned array of a scalar type");
    return 0;
}

int py_optional_view_from(PyObject *array, void *view)
{
    *(py_view *)view = (py_view){0};
    return array == Py_None || py_view_from(array, view);
}

bool py_view_fits(const py_view *view, pk_space space)
{
    if (view->type == space.type && view->size == space.n &&
        view->on_host == pk_on_host(space.context))
        return true;
    PyErr_SetString(PyExc_ValueError, "an array has the wrong type, size or place");
    return false;
}

PyObject *py_copy_of(pk_space space, const void *data)
{
    npy_intp size = space.n;
    PyObject *array = PyArray_SimpleNew(1, &size, numpy_types[space.type]);
    if (array)
        memcpy(PyArray_DATA((PyArrayObject *)array), data, (size_t)(size * pk_sizeof(space.type)));
    return array;
}

PyObject *py_scalar(pk_type type, pk_number value)
{
    double storage[2];
    pk_set(type, storage, 0, value);
    PyArray_Descr *dtype = PyArray_DescrFromType(numpy_types[type]);
    PyObject *scalar = PyArray_Scalar(storage, dtype, NULL);
    Py_DECREF((PyObject *)dtype);
    return scalar;
}

int py_number_from(PyObject *number, void *out)
{
    *(pk_number *)out = (pk_number){PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number)};
    return !PyErr_Occurred();
}
