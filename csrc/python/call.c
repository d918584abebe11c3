/* The GIL, signals and errors around one call. */
#include "python/glue.h"

#include "core/clock.h"

/* Taking the GIL can cost a switch interval, so look for Ctrl-C only this often. */
static const double POLL_SECONDS = 0.1;

static int check_signals(void *state)
{
    py_call *call = state;
    double time = pk_seconds();
    if (time - call->last_poll < POLL_SECONDS)
        return 0;
    call->last_poll = time;
    py_hook_enter(call);
    (void)PyErr_CheckSignals();
    return py_hook_leave(call);
}

static void load_kernels(pk_context *context, pk_type type)
{
    py_call *call = (py_call *)context;
    py_hook_enter(call);
    Py_XDECREF(PyObject_CallFunction(call->load_kernels, "N", py_dtype(type)));
    if (py_hook_leave(call))
        pk_fail(context, PK_CALLER, "the kernels could not be loaded");
}

int py_call_from(PyObject *settings, void *out)
{
    py_call *call = out;
    PyObject *backend;
    *call = (py_call){.last_poll = pk_seconds(), .load_kernels = Py_None};
    if (!PyArg_ParseTuple(settings, "OiO&|O", &backend, &call->context.threads, py_ranks_from, call,
                          &call->load_kernels))
        return 0;
    call->context.backend = PyCapsule_GetPointer(backend, "pykernels.backend");
    call->context.interrupt = (pk_hook){check_signals, call};
    call->context.load_kernels = call->load_kernels == Py_None ? NULL : load_kernels;
    return call->context.backend && py_has_stack_room();
}

pk_space py_call_place(py_call *call, pk_type type, int64_t n)
{
    call->context.backend = pk_backend_for(call->context.backend, type);
    return (pk_space){&call->context, type, n};
}

void py_call_begin(py_call *call)
{
    call->thread = PyEval_SaveThread();
}

void py_call_begin_for(py_call *call, pk_type type)
{
    py_call_place(call, type, 0);
    py_call_begin(call);
}

static void raise_linalg_error(const char *message)
{
    PyObject *module = PyImport_ImportModule("numpy.linalg");
    PyObject *type = module ? PyObject_GetAttrString(module, "LinAlgError") : NULL;
    if (type)
        PyErr_SetString(type, message);
    Py_XDECREF(type);
    Py_XDECREF(module);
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
    else if (call->context.status == PK_NAN_OR_INFINITY)
        PyErr_SetString(py_not_finite_error, message);
    else if (call->context.status == PK_NOT_DEFINITE)
        raise_linalg_error(message);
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

PyObject *py_call_with(PyObject *settings, void (*function)(pk_context *))
{
    py_call call;
    if (!py_call_from(settings, &call))
        return NULL;
    py_call_begin(&call);
    function(&call.context);
    return py_end_with_none(&call);
}
