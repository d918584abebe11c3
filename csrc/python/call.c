/* The GIL, signals and errors around one call. */
#include "python/glue.h"

#include <time.h>

/* Taking the GIL can cost a switch interval, so look for Ctrl-C only this often. */
static const double POLL_SECONDS = 0.1;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void py_hook_enter(py_call *call)
{
    PyEval_RestoreThread(call->thread);
}

int py_hook_leave(py_call *call)
{
    int raised = PyErr_Occurred() != NULL;
    if (raised && !call->error_type) {
        PyErr_Fetch(&call->error_type, &call->error_value, &call->error_traceback);
        /* A collective call inside the hook may have told the other ranks already. */
        if (PyErr_GivenExceptionMatches(call->error_type, py_other_rank_error) ||
            (call->error_value && PyObject_HasAttrString(call->error_value, "_on_every_rank")))
            call->context.failed = true;
    }
    PyErr_Clear();
    call->thread = PyEval_SaveThread();
    return raised;
}

static int check_signals(void *state)
{
    py_call *call = state;
    double time = now();
    if (time - call->last_poll < POLL_SECONDS)
        return 0;
    call->last_poll = time;
    py_hook_enter(call);
    (void)PyErr_CheckSignals();
    return py_hook_leave(call);
}

static int add_ranks(void *state, double *values, int count)
{
    py_call *call = state;
    size_t bytes = (size_t)(count - 1) * sizeof *values;
    memset(call->sums, 0, (1 + PK_MAX_SUMS) * sizeof *values);
    call->sums[0] = values[count - 1];
    memcpy(call->sums + 1, values, bytes);
    py_hook_enter(call);
    Py_XDECREF(PyObject_CallNoArgs(call->add_ranks));
    values[count - 1] = call->sums[0];
    memcpy(values, call->sums + 1, bytes);
    return py_hook_leave(call);
}

static int ranks_from(PyObject *pair, void *out)
{
    py_call *call = out;
    py_view sums;
    if (pair == Py_None)
        return 1;
    if (!PyArg_ParseTuple(pair, "O&O", py_view_from, &sums, &call->add_ranks))
        return 0;
    if (sums.type != PK_FLOAT64 || sums.size != 1 + PK_MAX_SUMS) {
        PyErr_SetString(PyExc_ValueError, "the buffer for sums has the wrong type or size");
        return 0;
    }
    call->sums = sums.data;
    call->context.ranks = (pk_ranks){add_ranks, call};
    return 1;
}

int py_call_from(PyObject *settings, void *out)
{
    py_call *call = out;
    PyObject *backend;
    *call = (py_call){.last_poll = now()};
    if (!PyArg_ParseTuple(settings, "OiO&", &backend, &call->context.threads, ranks_from, call))
        return 0;
    call->context.backend = PyCapsule_GetPointer(backend, "pykernels.backend");
    call->context.interrupt = (pk_hook){check_signals, call};
    return call->context.backend != NULL;
}

void py_call_begin(py_call *call)
{
    call->thread = PyEval_SaveThread();
}

bool py_call_end(py_call *call)
{
    PyEval_RestoreThread(call->thread);
    const char *message = call->context.message;
    if (call->error_type)
        PyErr_Restore(call->error_type, call->error_value, call->error_traceback);
    else if (call->context.status == PK_NO_MEMORY)
        PyErr_SetString(PyExc_MemoryError, message);
    else if (call->context.status == PK_INVALID)
        PyErr_SetString(PyExc_ValueError, message);
    else if (call->context.status == PK_UNAVAILABLE)
        PyErr_SetString(py_backend_error, message);
    else if (call->context.status != PK_OK)
        PyErr_SetString(py_other_rank_error, message);
    else
        return true;
    return false;
}

PyObject *py_end_with_none(py_call *call)
{
    return py_call_end(call) ? Py_NewRef(Py_None) : NULL;
}
