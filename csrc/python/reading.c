/* Parsing a file's entries, and compressing them into rows. */
#include "python/glue.h"

#include "io/compress.h"
#include "io/entries.h"

static int form_from(PyObject *tuple, void *out)
{
    pk_entry_form *form = out;
    int integers, skew;
    if (!PyArg_ParseTuple(tuple, "ii(ii)pp", &form->indices, &form->reals, &form->sizes[0],
                          &form->sizes[1], &integers, &skew))
        return 0;
    form->integers = integers;
    form->skew = skew;
    return py_require(form->indices >= 0 && form->indices <= 2 && form->reals >= 0);
}

static PyObject *parse_entries(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    Py_buffer text;
    pk_entry_form form;
    long long room;
    py_indices i, j;
    py_view reals;
    if (!PyArg_ParseTuple(arguments, "O&y*O&LO&O&O&", py_call_from, &call, &text, form_from, &form,
                          &room, py_indices_from, &i, py_indices_from, &j, py_view_from, &reals))
        return NULL;
    pk_entries_report found = {0};
    if (py_require((text.len == 0 || ((const char *)text.buf)[text.len - 1] == '\n') &&
                   (form.indices < 1 || i.size == room) && (form.indices < 2 || j.size == room) &&
                   py_holds_doubles(&reals, room * form.reals))) {
        py_call_begin(&call);
        found = pk_entries_parse(&call.context, text.buf, text.len, &form,
                                 (pk_entries){room, {i.data, j.data}, reals.data});
        py_call_end(&call);
    }
    PyBuffer_Release(&text);
    PyObject *first_lines = PyErr_Occurred() ? NULL : PyList_New(PK_SIGHTS);
    for (int k = 0; first_lines && k < PK_SIGHTS; k++)
        PyList_SetItem(first_lines, k, PyLong_FromLongLong(found.first_line[k]));
    return Py_BuildValue("LLNiiL", (long long)found.entries, (long long)found.lines, first_lines,
                         (int)found.fault, found.field, (long long)found.line_start);
}

static PyObject *compress(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    long long rows, cols;
    py_indices i, j;
    py_view values;
    double re, im;
    if (!PyArg_ParseTuple(arguments, "O&(LL)O&O&O&(dd)", py_call_from, &call, &rows, &cols,
                          py_indices_from, &i, py_indices_from, &j, py_view_from, &values, &re,
                          &im) ||
        !py_require(i.size == values.size && j.size == values.size && values.on_host &&
                    !pk_is_single(values.type) && rows >= 0))
        return NULL;
    pk_triplets entries = {values.type, rows,   cols,        values.size,
                           i.data,      j.data, values.data, {re, im}};
    py_call_begin(&call);
    return py_end_with_matrix(&call, pk_compress(&call.context, &entries));
}

PyMethodDef py_reading_methods[] = {
    {"parse_entries", parse_entries, METH_VARARGS, NULL},
    {"compress", compress, METH_VARARGS, NULL},
    {0},
};
