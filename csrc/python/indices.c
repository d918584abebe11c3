/* Index arrays and compressed rows, from NumPy. */
#include "python/glue.h"

static bool is_index_array(PyArrayObject *array)
{
    return PyArray_ISSIGNED(array) && PyArray_ISCARRAY_RO(array) &&
           (PyArray_ITEMSIZE(array) == 4 || PyArray_ITEMSIZE(array) == 8);
}

/* From (rows, cols, offsets, columns, values). */
int py_raw_csr_from(PyObject *tuple, void *out)
{
    long long rows, cols;
    PyArrayObject *offsets, *columns;
    py_view values;
    if (!PyArg_ParseTuple(tuple, "LLO!O!O&", &rows, &cols, &PyArray_Type, &offsets, &PyArray_Type,
                          &columns, py_view_from, &values))
        return 0;
    if (!is_index_array(offsets) || !is_index_array(columns) || PyArray_SIZE(offsets) != rows + 1) {
        PyErr_SetString(PyExc_ValueError, "the index arrays have the wrong type or size");
        return 0;
    }
    *(pk_raw_csr *)out = (pk_raw_csr){.type = values.type,
                                      .rows = rows,
                                      .cols = cols,
                                      .capacity = pk_min(values.size, PyArray_SIZE(columns)),
                                      .offsets = PyArray_DATA(offsets),
                                      .columns = PyArray_DATA(columns),
                                      .values = values.data,
                                      .offset_size = (int)PyArray_ITEMSIZE(offsets),
                                      .column_size = (int)PyArray_ITEMSIZE(columns)};
    return 1;
}

int py_csr_from(PyObject *tuple, void *out)
{
    pk_raw_csr raw;
    if (!py_raw_csr_from(tuple, &raw))
        return 0;
    *(pk_csr *)out = (pk_csr){raw.type, raw.rows, raw.cols, raw.offsets, raw.columns, raw.values};
    return py_require(raw.offset_size == 8 && raw.column_size == 4);
}

int py_real_csr_from(PyObject *tuple, void *out)
{
    return py_csr_from(tuple, out) && py_require(((pk_csr *)out)->type == PK_FLOAT64);
}

int py_indices_from(PyObject *object, void *out)
{
    PyArrayObject *array = (PyArrayObject *)object;
    *(py_indices *)out = (py_indices){0};
    if (object == Py_None)
        return 1;
    if (!py_require(PyArray_Check(object) && is_index_array(array) && PyArray_ITEMSIZE(array) == 4))
        return 0;
    *(py_indices *)out = (py_indices){PyArray_DATA(array), PyArray_SIZE(array)};
    return 1;
}
