/* The solver, and the caller's view into it. */
#include "python/glue.h"

#include "solver/solver.h"

static const char CAPSULE[] = "pykernels.solver";

typedef struct {
    py_call *call;
    pk_space space;
    PyObject *make, *iterate, *progress;
    int column;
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
    Py_XDECREF(PyObject_CallFunction(self->progress, "iLd", self->column, (long long)iterations,
                                     residual));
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
    return Py_BuildValue("idNisLL", (int)outcome->reason, outcome->residual, history,
                         outcome->threads, outcome->layout, (long long)outcome->bytes,
                         (long long)outcome->shared);
}

static bool column_from(PyObject *columns, int k, pk_space space, void **data)
{
    py_view view;
    PyObject *column = PyList_GetItem(columns, k);
    if (!column || !py_view_from(column, &view) || !py_view_fits(&view, space))
        return false;
    *data = view.data;
    return true;
}

static PyObject *solve(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    PyObject *capsule, *bs, *xs;
    observer watcher = {.call = &call}, watchers[PK_PANEL];
    pk_request request = {0}, requests[PK_PANEL];
    pk_outcome outcomes[PK_PANEL];
    long long maxiter, patience;
    int has_guess, callers_maxiter;
    if (!PyArg_ParseTuple(arguments, "O&OO!O!pddLpLOOO", py_call_from, &call, &capsule,
                          &PyList_Type, &bs, &PyList_Type, &xs, &has_guess, &request.rtol,
                          &request.atol, &maxiter, &callers_maxiter, &patience, &watcher.make,
                          &watcher.iterate, &watcher.progress))
        return NULL;
    pk_solver *solver = PyCapsule_GetPointer(capsule, CAPSULE);
    int count = (int)PyList_Size(bs);
    if (!solver || !py_require(count >= 1 && count <= (watcher.iterate == Py_None ? PK_PANEL : 1)))
        return NULL;
    const pk_operator *A = pk_solver_system(solver)->A;
    watcher.space = (pk_space){&call.context, A->type, A->rows};
    request.has_guess = has_guess;
    request.maxiter = maxiter;
    request.patience = patience;
    request.callers_maxiter = callers_maxiter;
    request.observer.iterate = watcher.iterate == Py_None ? NULL : show_iterate;
    request.observer.progress = watcher.progress == Py_None ? NULL : show_progress;
    for (int k = 0; k < count; k++) {
        void *b;
        if (!column_from(bs, k, watcher.space, &b) ||
            !column_from(xs, k, watcher.space, &request.x))
            return NULL;
        watchers[k] = watcher;
        watchers[k].column = k;
        request.b = b;
        request.observer.state = &watchers[k];
        requests[k] = request;
    }
    py_call_begin(&call);
    pk_solver_solve(&call.context, solver, count, requests, outcomes);
    PyObject *results = py_call_end(&call) ? PyList_New(count) : NULL;
    for (int k = 0; results && k < count; k++) {
        PyObject *outcome = outcome_tuple(&outcomes[k]);
        if (!outcome || PyList_SetItem(results, k, outcome) < 0)
            Py_CLEAR(results);
    }
    return results;
}

PyMethodDef py_solver_methods[] = {
    {"solver", create, METH_VARARGS, NULL},
    {"solve", solve, METH_VARARGS, NULL},
    {0},
};
