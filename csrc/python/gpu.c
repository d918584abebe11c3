/* A GPU's memory and queue, through CUDA or OpenCL. Addresses are Python integers. */
#include "python/glue.h"

#include "gpu/gpu.h"

int py_address_from(PyObject *number, void *out)
{
    *(void **)out = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static void free_device_block(PyObject *capsule)
{
    pk_backend_free(PyCapsule_GetContext(capsule), PyCapsule_GetPointer(capsule, NULL));
}

static void free_pinned_block(PyObject *capsule)
{
    pk_gpu_free_pinned(PyCapsule_GetContext(capsule), PyCapsule_GetPointer(capsule, NULL));
}

static PyStructSequence_Field block_fields[] = {{"owner", NULL}, {"address", NULL}, {0}};
py_record py_gpu_block = {.name = "pykernels._core.GpuBlock", .fields = block_fields};

static PyObject *alloc(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "", "pinned", NULL};
    py_call call;
    long long bytes;
    int pinned;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&Lp", names, py_call_from, &call,
                                     &bytes, &pinned))
        return NULL;
    pk_context *context = &call.context;
    py_call_begin(&call);
    void *block =
        pinned ? pk_gpu_alloc_pinned(context, bytes) : pk_backend_alloc(context, bytes, 1);
    PyObject *owner = NULL;
    if (py_call_end(&call))
        owner = PyCapsule_New(block, NULL, pinned ? free_pinned_block : free_device_block);
    if (!owner) {
        (pinned ? pk_gpu_free_pinned : pk_backend_free)(context->backend, block);
        return NULL;
    }
    PyCapsule_SetContext(owner, (void *)context->backend);
    return py_record_new(&py_gpu_block, "NN", owner, PyLong_FromVoidPtr(block));
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "to", "source", "size", "to_device", NULL};
    py_call call;
    void *to, *from;
    long long bytes;
    int to_device;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&O&Lp", names, py_call_from, &call,
                                     py_address_from, &to, py_address_from, &from, &bytes,
                                     &to_device))
        return NULL;
    const pk_backend *backend = call.context.backend;
    py_call_begin(&call);
    (to_device ? backend->upload : backend->download)(&call.context, to, from, bytes);
    return py_end_with_none(&call);
}

static PyObject *wait_for_queue(PyObject *Py_UNUSED(module), PyObject *settings)
{
    return py_call_with(settings, pk_gpu_wait);
}

static PyObject *trim(PyObject *Py_UNUSED(module), PyObject *settings)
{
    return py_call_with(settings, pk_gpu_trim);
}

PyMethodDef py_gpu_methods[] = {
    PY_METHOD_WITH_KEYWORDS("gpu_alloc", alloc),
    PY_METHOD_WITH_KEYWORDS("gpu_copy", copy),
    {"gpu_wait", wait_for_queue, METH_O, NULL},
    {"gpu_trim", trim, METH_O, NULL},
    {0},
};
