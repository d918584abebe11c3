/* What C returns to Python: named tuples, and lists. */
#include "python/glue.h"

#include <stdarg.h>

int py_add_record(PyObject *module, py_record *record)
{
    PyStructSequence_Desc description = {.name = record->name, .fields = record->fields};
    while (record->fields[description.n_in_sequence].name)
        description.n_in_sequence++;
    record->type = PyStructSequence_NewType(&description);
    return record->type ? PyModule_AddType(module, record->type) : -1;
}

PyObject *py_record_new(const py_record *record, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PyObject *values = Py_VaBuildValue(format, arguments);
    va_end(arguments);
    PyObject *named = values ? PyStructSequence_New(record->type) : NULL;
    for (Py_ssize_t k = 0; named && record->fields[k].name; k++)
        PyStructSequence_SetItem(named, k, Py_NewRef(PyTuple_GetItem(values, k)));
    Py_XDECREF(values);
    return named;
}

void py_append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}
