/* What belongs to the whole process: its memory limit, its threads' CPUs, and unfinished files. */
#include "python/glue.h"

#include "core/control_group.h"
#include "core/memory_limit.h"
#include "cpu/cpu.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

enum { MOST_DRAFTS = 16 }; /* at one time; any more would stay behind */

static struct {
    char path[PATH_MAX];
    _Atomic pid_t writer; /* 0 for a free place */
} drafts[MOST_DRAFTS];

static PyObject *memory_limit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    return PyLong_FromDouble(pk_memory_limit());
}

static PyObject *cpu_quota(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *membership = PK_OWN_GROUPS, *root = PK_GROUP_ROOT;
    if (!PyArg_ParseTuple(arguments, "|ss", &membership, &root))
        return NULL;
    return PyFloat_FromDouble(pk_group_cpu_quota(membership, root));
}

static PyObject *unpin_workers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    pk_threads_keep_cpus();
    Py_RETURN_NONE;
}

/* In C, since a handler in Python would wait for a long write, or for MPI, to return. */
static void remove_drafts_and_end(int number)
{
    for (int k = 0; k < MOST_DRAFTS; k++)
        if (drafts[k].writer == getpid())
            unlink(drafts[k].path);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

/* Take a signal only where it would end the process unasked, and give only that back. */
static void replace_handlers(void (*old)(int), void (*new)(int))
{
    static const int numbers[] = {SIGTERM, SIGHUP};
    for (size_t k = 0; k < sizeof numbers / sizeof *numbers; k++) {
        struct sigaction present;
        if (sigaction(numbers[k], NULL, &present) == 0 && present.sa_handler == old)
            (void)signal(numbers[k], new);
    }
}

static PyObject *remove_if_terminated(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    int is_draft;
    if (!PyArg_ParseTuple(arguments, "yp", &path, &is_draft))
        return NULL;
    bool any = false, needs_place = is_draft && strlen(path) < PATH_MAX;
    for (int k = 0; k < MOST_DRAFTS; k++) {
        if (needs_place && !drafts[k].writer) {
            memcpy(drafts[k].path, path, strlen(path) + 1);
            drafts[k].writer = getpid();
            needs_place = false;
        } else if (!is_draft && strcmp(drafts[k].path, path) == 0) {
            drafts[k].writer = 0;
        }
        any |= drafts[k].writer != 0;
    }
    replace_handlers(any ? SIG_DFL : remove_drafts_and_end, any ? remove_drafts_and_end : SIG_DFL);
    Py_RETURN_NONE;
}

PyMethodDef py_process_methods[] = {
    {"memory_limit", memory_limit, METH_NOARGS, NULL},
    {"cpu_quota", cpu_quota, METH_VARARGS, NULL},
    {"unpin_workers", unpin_workers, METH_NOARGS, NULL},
    {"remove_if_terminated", remove_if_terminated, METH_VARARGS, NULL},
    {0},
};
