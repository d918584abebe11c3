/* The solver, and the caller's view into it. */
#include "python/glue.h"

#include "solver/solver.h"

static const char CAPSULE[] = "pykernels.solver";

typedef struct {
    py_call *call;
    pk_space space;
    PyObject *make, *iterate, *progress;
} observer;

static void destroy_capsule(PyObject *capsule)
{
    pk_solver_destroy(PyCapsule_GetPointer(capsule, CAPSULE));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

static PyObject *create(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *A, *M;
    py_view nullspace;
    long long nullity;
    int reused;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&Lp", py_call_from, &call, py_operator_from, &A,
                          py_operator_from, &M, py_optional_view_from, &nullspace, &nullity,
                          &reused))
        return NULL;
    if (!A || A->rows != A->cols || (M && (M->type != A->type || M->rows != A->rows)))
        return PyErr_Format(PyExc_ValueError, "A and M must be square, and alike");
    if (nullity && !py_view_fits(&nullspace, (pk_space){&call.context, A->type, nullity * A->rows}))
        return NULL;
    py_call_begin(&call);
    pk_solver *solver =
        pk_solver_create(&call.context, &(pk_system){A, M, nullspace.data, nullity, reused});
    PyObject *capsule = py_call_end(&call) ? PyCapsule_New(solver, CAPSULE, destroy_capsule) : NULL;
    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(arguments));
    else
        pk_solver_destroy(solver);
    return capsule;
}

static int show_iterate(void *state, const void *x)
{
    const observer *self = state;
    py_hook_enter(self->call);
    PyObject *copy = py_copy_of(self->space, self->make, x);
    Py_XDECREF(copy ? PyObject_CallFunctionObjArgs(self->iterate, copy, NULL) : NULL);
    Py_XDECREF(copy);
    int stop = PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_StopIteration);
    if (stop)
        PyErr_Clear();
    return py_hook_leave(self->call) ? -1 : stop;
}

static int show_progress(void *state, int64_t iterations, double residual)
{
    const observer *self = state;
    py_hook_enter(self->call);
    Py_XDECREF(PyObject_CallFunction(self->progress, "Ld", (long long)iterations, residual));
    return py_hook_leave(self->call) ? -1 : 0;
}

static PyObject *outcome_tuple(const pk_outcome *outcome)
{
    npy_intp shape[2] = {outcome->iterations + 1, 3};
    PyObject *history = PyArray_SimpleNew(2, shape, NPY_DOUBLE);
    if (!history)
        return NULL;
    memcpy(PyArray_DATA((PyArrayObject *)history), outcome->history,
           (size_t)shape[0] * sizeof *outcome->history);
    return Py_BuildValue("idNisL", (int)outcome->reason, outcome->residual, history,
                         outcome->threads, outcome->layout, (long long)outcome->bytes);
}

static PyObject *solve(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    PyObject *capsule;
    py_view b, x;
    observer watcher = {.call = &call};
    pk_request request = {0};
    long long maxiter, patience;
    int has_guess, callers_maxiter;
    if (!PyArg_ParseTuple(arguments, "O&OO&O&pddLpLOOO", py_call_from, &call, &capsule,
                          py_view_from, &b, py_view_from, &x, &has_guess, &request.rtol,
                          &request.atol, &maxiter, &callers_maxiter, &patience, &watcher.make,
                          &watcher.iterate, &watcher.progress))
        return NULL;
    pk_solver *solver = PyCapsule_GetPointer(capsule, CAPSULE);
    if (!solver)
        return NULL;
    const pk_operator *A = pk_solver_system(solver)->A;
    watcher.space = (pk_space){&call.context, A->type, A->rows};
    if (!py_view_fits(&b, watcher.space) || !py_view_fits(&x, watcher.space))
        return NULL;
    request.b = b.data;
    request.x = x.data;
    request.has_guess = has_guess;
    request.maxiter = maxiter;
    request.patience = patience;
    request.callers_maxiter = callers_maxiter;
    request.observer = (pk_observer){watcher.iterate == Py_None ? NULL : show_iterate,
                                     watcher.progress == Py_None ? NULL : show_progress, &watcher};
    py_call_begin(&call);
    pk_outcome outcome = pk_solver_solve(&call.context, solver, &request);
    return py_call_end(&call) ? outcome_tuple(&outcome) : NULL;
}

PyMethodDef py_solver_methods[] = {
    {"solver", create, METH_VARARGS, NULL},
    {"solve", solve, METH_VARARGS, NULL},
    {0},
};
