/* Matrices, preconditioners and Python's functions, as capsules that own a pk_operator. */
#include "python/glue.h"

#include "core/memory.h"
#include "precond/jacobi.h"
#include "sparse/dense.h"
#include "sparse/matrix.h"

static const char CAPSULE[] = "pykernels.operator";

typedef struct {
    pk_operator op;
    PyObject *function, *make;
    const void *diagonal;
} python_operator;

int py_operator_from(PyObject *capsule, void *op)
{
    *(pk_operator **)op = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, CAPSULE);
    return !PyErr_Occurred();
}

static void destroy_capsule(PyObject *capsule)
{
    pk_operator_destroy(PyCapsule_GetPointer(capsule, CAPSULE));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *py_operator_capsule(pk_operator *op, PyObject *keep_alive)
{
    PyObject *capsule = PyErr_Occurred() ? NULL : PyCapsule_New(op, CAPSULE, destroy_capsule);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_XNewRef(keep_alive));
    else
        pk_operator_destroy(op);
    return capsule;
}

static PyObject *check_csr(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_raw_csr raw;
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, py_raw_csr_from, &raw))
        return NULL;
    py_call_begin(&call);
    pk_csr_report report = pk_csr_check(&call.context, &raw);
    if (!py_call_end(&call))
        return NULL;
    return Py_BuildValue("iLLNd", (int)report.fault, (long long)report.row, (long long)report.entry,
                         PyBool_FromLong(report.sorted), report.magnitude);
}

static PyObject *sparse(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_raw_csr raw;
    double magnitude;
    int reused;
    if (!PyArg_ParseTuple(arguments, "O&O&dp", py_call_from, &call, py_raw_csr_from, &raw,
                          &magnitude, &reused))
        return NULL;
    py_call_begin(&call);
    pk_operator *op = pk_sparse_matrix(&call.context, &raw, magnitude, reused);
    py_call_end(&call);
    return py_operator_capsule(op, arguments);
}

static PyObject *dense(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    py_view values;
    long long rows, cols;
    if (!PyArg_ParseTuple(arguments, "O&LLO&", py_call_from, &call, &rows, &cols, py_view_from,
                          &values))
        return NULL;
    if (values.size != rows * cols || !values.on_host)
        return PyErr_Format(PyExc_ValueError, "expected %lld x %lld host values", rows, cols);
    py_call_begin(&call);
    pk_operator *op =
        pk_dense_matrix(&call.context, &(pk_dense){values.type, rows, cols, values.data});
    py_call_end(&call);
    return py_operator_capsule(op, arguments);
}

static PyObject *jacobi(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *A;
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, py_operator_from, &A))
        return NULL;
    if (!A || !A->diagonal || A->rows != A->cols)
        return PyErr_Format(PyExc_ValueError, "Jacobi needs a square matrix with a diagonal");
    py_call_begin(&call);
    pk_operator *op = pk_jacobi(&call.context, A);
    py_call_end(&call);
    return py_operator_capsule(op, NULL);
}

/* The function gets a copy of x, so it may keep it, change it or return it. */
static void apply_function(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    py_call *call = (py_call *)team->context;
    pk_space space = {team->context, op->type, op->rows};
    py_view view;
    py_hook_enter(call);
    PyObject *input = py_copy_of(space, ((const python_operator *)op)->make, x);
    PyObject *function = ((const python_operator *)op)->function;
    PyObject *output = input ? PyObject_CallFunctionObjArgs(function, input, NULL) : NULL;
    if (output && py_view_from(output, &view) && py_view_fits(&view, space))
        pk_kernels_of(team, op->type)
            ->map(team, (pk_range){0, op->rows}, PK_COPY, pk_vector_operand(view.data),
                  pk_constant_operand(0, 0), y);
    Py_XDECREF(input);
    Py_XDECREF(output);
    if (py_hook_leave(call))
        pk_fail(team->context, PK_CALLER, "an operator raised");
}

static void given_diagonal(const pk_operator *op, pk_context *Py_UNUSED(context), void *out)
{
    memcpy(out, ((const python_operator *)op)->diagonal, (size_t)(op->rows * pk_sizeof(op->type)));
}

static void destroy_function(pk_operator *op)
{
    pk_free(op);
}

static PyObject *function(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *callable, *make;
    py_view like, diagonal;
    long long rows;
    if (!PyArg_ParseTuple(arguments, "OOLO&O&", &callable, &make, &rows, py_view_from, &like,
                          py_optional_view_from, &diagonal))
        return NULL;
    pk_context context = {.backend = &py_serial_backend};
    if (diagonal.data && !py_view_fits(&diagonal, (pk_space){&context, like.type, rows}))
        return NULL;
    python_operator *self = pk_alloc(&context, 1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    *self = (python_operator){.function = callable, .make = make, .diagonal = diagonal.data};
    self->op = (pk_operator){.type = like.type,
                             .rows = rows,
                             .cols = rows,
                             .name = "operator",
                             .foreign = true,
                             .apply = apply_function,
                             .diagonal = diagonal.data ? given_diagonal : NULL,
                             .destroy = destroy_function};
    return py_operator_capsule(&self->op, arguments);
}

static PyObject *multiply(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *A;
    py_view x, y;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", py_call_from, &call, py_operator_from, &A,
                          py_view_from, &x, py_view_from, &y) ||
        !py_view_fits(&x, (pk_space){&call.context, A->type, A->cols}) ||
        !py_view_fits(&y, (pk_space){&call.context, A->type, A->rows}))
        return NULL;
    py_call_begin(&call);
    pk_operator_multiply(&call.context, A, x.data, y.data);
    return py_call_end(&call) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const pk_operator *op = PyCapsule_GetPointer(capsule, CAPSULE);
    return op ? Py_BuildValue("sLd", op->name, (long long)op->bytes, op->magnitude) : NULL;
}

PyMethodDef py_operator_methods[] = {
    {"check_csr", check_csr, METH_VARARGS, NULL}, {"sparse", sparse, METH_VARARGS, NULL},
    {"dense", dense, METH_VARARGS, NULL},         {"jacobi", jacobi, METH_VARARGS, NULL},
    {"function", function, METH_VARARGS, NULL},   {"multiply", multiply, METH_VARARGS, NULL},
    {"describe", describe, METH_O, NULL},         {0},
};
