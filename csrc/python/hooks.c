/* Running Python from inside a call: the GIL, the first exception, and the stack. */
#include "python/glue.h"

#include <pthread.h>

/* Of the stack, for a call that is made from inside two others. */
enum { LEAST_ROOM = 64 << 10 };
static _Thread_local int hooks_entered;

static uintptr_t end_of_stack(void)
{
#ifdef __APPLE__
    return (uintptr_t)pthread_get_stackaddr_np(pthread_self()) -
           pthread_get_stacksize_np(pthread_self());
#else
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    return (uintptr_t)lowest;
#endif
}

/* Python counts its own frames, and knows nothing of ours. */
bool py_has_stack_room(void)
{
    static _Thread_local uintptr_t end;
    if (hooks_entered < 2)
        return true;
    end = end ? end : end_of_stack();
    if ((uintptr_t)__builtin_frame_address(0) - end >= LEAST_ROOM)
        return true;
    PyErr_SetString(PyExc_RecursionError, "solves are nested too deeply for this thread's stack");
    return false;
}

void py_hook_enter(py_call *call)
{
    hooks_entered++;
    PyEval_RestoreThread(call->thread);
}

int py_hook_leave(py_call *call)
{
    hooks_entered--;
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
