/* What the files of the extension module share. Python checks and converts the arguments; the
 * glue only makes sure that a mistake there cannot become a crash. */
#ifndef PK_GLUE_H
#define PK_GLUE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL pk_numpy_api
#ifndef PK_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "core/operator.h"
#include "core/vector.h"
#include "sparse/csr.h"

#include <string.h>

/* One call into the library. */
typedef struct {
    pk_context context; /* first, so that a hook finds the call from its context */
    PyThreadState *thread;
    double *sums;        /* whether a rank has failed, then PK_MAX_SUMS values */
    PyObject *add_ranks; /* totals them over the ranks */
    PyObject *error_type, *error_value, *error_traceback; /* the first that a hook raised */
    double last_poll;
} py_call;

/* A contiguous array of scalars, on the host or on a device. */
typedef struct {
    void *data;
    pk_type type;
    int64_t size;
    bool on_host;
} py_view;

/* call.c. py_call_from is an "O&" converter for (backend, threads, None or (sums, add_ranks)). */
int py_call_from(PyObject *settings, void *out);
void py_call_begin(py_call *call); /* releases the GIL */
bool py_call_end(py_call *call);   /* takes it back, and raises any error */
void py_hook_enter(py_call *call); /* takes the GIL, inside a call */
int py_hook_leave(py_call *call);  /* nonzero if the hook raised */

/* py_call_end, and then None. */
PyObject *py_end_with_none(py_call *call);

/* views.c. The first two are "O&" converters; the second takes None. */
int py_view_from(PyObject *array, void *view);
int py_optional_view_from(PyObject *array, void *view);
bool py_is_plain_array(PyObject *object, py_view *view);
bool py_view_fits(const py_view *view, pk_space space);
/* A copy that Python may keep, in the array that make() returns. */
PyObject *py_copy_of(pk_space space, PyObject *make, const void *data);
PyObject *py_scalar(pk_type type, pk_number value);
int py_number_from(PyObject *number, void *out);

static inline bool py_require(bool condition)
{
    if (!condition)
        PyErr_SetString(PyExc_ValueError, "the arrays have the wrong types or sizes");
    return condition;
}

static inline bool py_holds_doubles(const py_view *view, int64_t count)
{
    return view->on_host && view->type == PK_FLOAT64 && view->size == count;
}

typedef struct {
    int32_t *data;
    int64_t size;
} py_indices;

/* indices.c: "O&" converters. A matrix is (rows, cols, offsets, columns, values). */
int py_raw_csr_from(PyObject *tuple, void *out);
int py_csr_from(PyObject *tuple, void *out);      /* checked already, with pk_csr's widths */
int py_real_csr_from(PyObject *tuple, void *out); /* and in double */
int py_indices_from(PyObject *object, void *out); /* or None */
/* py_call_end, and then a tuple that owns the arrays of a new matrix in double precision. */
PyObject *py_end_with_matrix(py_call *call, pk_csr A);

/* constants.c */
int py_add_constants(PyObject *module);

/* operators.c */
int py_operator_from(PyObject *capsule, void *op);
PyObject *py_operator_capsule(pk_operator *op, PyObject *keep_alive);

extern PyObject *py_backend_error, *py_other_rank_error;
extern pk_backend py_serial_backend;
extern PyMethodDef py_vector_methods[], py_operator_methods[], py_distributed_methods[],
    py_solver_methods[], py_cuda_methods[], py_dlpack_methods[], py_setup_methods[],
    py_preconditioner_methods[], py_batch_methods[], py_function_methods[], py_reading_methods[];

#endif
