/* What all the glue reads, and the module's start fills: NumPy's table, and the exceptions. */
#define PK_IMPORTS_NUMPY
#include "python/glue.h"

PyObject *py_backend_error, *py_other_rank_error, *py_not_finite_error;
pk_backend py_serial_backend;

bool py_import_globals(void)
{
    import_array1(false);
    PyObject *errors = PyImport_ImportModule("pykernels._errors");
    py_backend_error = errors ? PyObject_GetAttrString(errors, "BackendError") : NULL;
    py_other_rank_error =
        py_backend_error ? PyObject_GetAttrString(errors, "OtherRankError") : NULL;
    py_not_finite_error =
        py_other_rank_error ? PyObject_GetAttrString(errors, "NotFiniteError") : NULL;
    Py_XDECREF(errors);
    return py_not_finite_error != NULL;
}
