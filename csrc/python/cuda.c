/* The CUDA back end: devices, their memory and their streams. Addresses are Python integers. */
#include "python/glue.h"

#include "gpu/cuda/cuda.h"

static int address_from(PyObject *number, void *out)
{
    *(void **)out = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static PyStructSequence_Field system_fields[] = {{"devices", NULL}, {"version", NULL}, {0}};
py_record py_cuda_system = {.name = "pykernels._core.CudaSystem", .fields = system_fields};

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *settings)
{
    py_call call;
    if (!py_call_from(settings, &call))
        return NULL;
    py_call_begin(&call);
    pk_cuda_system system = pk_cuda_start(&call.context);
    if (!py_call_end(&call))
        return NULL;
    return py_record_new(&py_cuda_system, "ii", system.devices, system.version);
}

static PyStructSequence_Field device_fields[] = {
    {"handle", NULL}, {"model", NULL}, {"capability", NULL}, {"memory", NULL}, {0}};
py_record py_cuda_device = {.name = "pykernels._core.CudaDevice", .fields = device_fields};

static PyObject *open_device(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    int ordinal;
    pk_cuda_properties properties = {0};
    if (!PyArg_ParseTuple(arguments, "O&i", py_call_from, &call, &ordinal))
        return NULL;
    py_call_begin(&call);
    pk_backend *backend = pk_cuda_open(&call.context, ordinal, &properties);
    if (!py_call_end(&call))
        return NULL;
    return py_record_new(&py_cuda_device, "NsiL", PyCapsule_New(backend, "pykernels.backend", NULL),
                         properties.name, properties.capability, (long long)properties.memory);
}

static PyObject *device_of(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    void *pointer;
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, address_from, &pointer))
        return NULL;
    py_call_begin(&call);
    int ordinal = pk_cuda_device_of(&call.context, pointer);
    return py_call_end(&call) ? PyLong_FromLong(ordinal) : NULL;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    int type;
    const char *cubin;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O&iy#", py_call_from, &call, &type, &cubin, &size))
        return NULL;
    py_call_begin(&call);
    pk_cuda_load(&call.context, (pk_type)type, cubin);
    return py_end_with_none(&call);
}

static void free_device_block(PyObject *capsule)
{
    pk_backend_free(PyCapsule_GetContext(capsule), PyCapsule_GetPointer(capsule, NULL));
}

static void free_pinned_block(PyObject *capsule)
{
    pk_cuda_free_pinned(PyCapsule_GetContext(capsule), PyCapsule_GetPointer(capsule, NULL));
}

static PyStructSequence_Field block_fields[] = {{"owner", NULL}, {"address", NULL}, {0}};
py_record py_cuda_block = {.name = "pykernels._core.CudaBlock", .fields = block_fields};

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
        pinned ? pk_cuda_alloc_pinned(context, bytes) : pk_backend_alloc(context, bytes, 1);
    PyObject *owner = NULL;
    if (py_call_end(&call))
        owner = PyCapsule_New(block, NULL, pinned ? free_pinned_block : free_device_block);
    if (!owner) {
        (pinned ? pk_cuda_free_pinned : pk_backend_free)(context->backend, block);
        return NULL;
    }
    PyCapsule_SetContext(owner, (void *)context->backend);
    return py_record_new(&py_cuda_block, "NN", owner, PyLong_FromVoidPtr(block));
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "to", "source", "size", "to_device", NULL};
    py_call call;
    void *to, *from;
    long long bytes;
    int to_device;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&O&Lp", names, py_call_from, &call,
                                     address_from, &to, address_from, &from, &bytes, &to_device))
        return NULL;
    const pk_backend *backend = call.context.backend;
    py_call_begin(&call);
    (to_device ? backend->upload : backend->download)(&call.context, to, from, bytes);
    return py_end_with_none(&call);
}

static PyObject *order_streams(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "waiter", "stream", NULL};
    py_call call;
    void *waiter, *stream;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&O&", names, py_call_from, &call,
                                     address_from, &waiter, address_from, &stream))
        return NULL;
    py_call_begin(&call);
    pk_cuda_order_streams(&call.context, waiter, stream);
    return py_end_with_none(&call);
}

static PyObject *wait_for(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "every_stream", NULL};
    py_call call;
    int every_stream;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&p", names, py_call_from, &call,
                                     &every_stream))
        return NULL;
    py_call_begin(&call);
    pk_cuda_wait(&call.context, every_stream);
    return py_end_with_none(&call);
}

static PyObject *trim(PyObject *Py_UNUSED(module), PyObject *settings)
{
    py_call call;
    if (!py_call_from(settings, &call))
        return NULL;
    py_call_begin(&call);
    pk_cuda_trim(&call.context);
    return py_end_with_none(&call);
}

PyMethodDef py_cuda_methods[] = {
    {"cuda_start", start, METH_O, NULL},
    {"cuda_open", open_device, METH_VARARGS, NULL},
    {"cuda_device_of", device_of, METH_VARARGS, NULL},
    {"cuda_load", load, METH_VARARGS, NULL},
    PY_METHOD_WITH_KEYWORDS("cuda_alloc", alloc),
    PY_METHOD_WITH_KEYWORDS("cuda_copy", copy),
    PY_METHOD_WITH_KEYWORDS("cuda_order_streams", order_streams),
    PY_METHOD_WITH_KEYWORDS("cuda_wait", wait_for),
    {"cuda_trim", trim, METH_O, NULL},
    {0},
};
