/* NumPy's arrays and scalars, and device arrays, to and from C. */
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
    PyObject *fields = PyArray_Check(array) ? NULL : PyObject_GetAttrString(array, "view_for_c");
    if (!fields) {
        PyErr_SetString(PyExc_TypeError, "expected a contiguous, aligned array of a scalar type");
        return 0;
    }
    PyObject *address;
    long long size;
    int type;
    int parsed = PyArg_ParseTuple(fields, "OLi", &address, &size, &type);
    if (parsed)
        *(py_view *)view = (py_view){PyLong_AsVoidPtr(address), (pk_type)type, size, false};
    Py_DECREF(fields);
    return parsed && !PyErr_Occurred();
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

PyObject *py_copy_of(pk_space space, PyObject *make, const void *data)
{
    py_view view;
    PyObject *array = PyObject_CallNoArgs(make);
    if (array && py_view_from(array, &view) && py_view_fits(&view, space)) {
        pk_vector_copy(space, data, view.data);
        if (pk_ok(space.context))
            return array;
    }
    Py_XDECREF(array);
    return NULL;
}

PyObject *py_dtype(pk_type type)
{
    return (PyObject *)PyArray_DescrFromType(numpy_types[type]);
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
