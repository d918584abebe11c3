/* The CUDA back end: devices and their streams. Addresses are Python integers. */
#include "python/glue.h"

#include "gpu/cuda/cuda.h"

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
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, py_address_from, &pointer))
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

static PyObject *order_streams(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "waiter", "stream", NULL};
    py_call call;
    void *waiter, *stream;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&O&", names, py_call_from, &call,
                                     py_address_from, &waiter, py_address_from, &stream))
        return NULL;
    py_call_begin(&call);
    pk_cuda_order_streams(&call.context, waiter, stream);
    return py_end_with_none(&call);
}

static PyObject *wait_for_every_stream(PyObject *Py_UNUSED(module), PyObject *settings)
{
    return py_call_with(settings, pk_cuda_wait_for_every_stream);
}

PyMethodDef py_cuda_methods[] = {
    {"cuda_start", start, METH_O, NULL},
    {"cuda_open", open_device, METH_VARARGS, NULL},
    {"cuda_device_of", device_of, METH_VARARGS, NULL},
    {"cuda_load", load, METH_VARARGS, NULL},
    PY_METHOD_WITH_KEYWORDS("cuda_order_streams", order_streams),
    {"cuda_wait_for_every_stream", wait_for_every_stream, METH_O, NULL},
    {0},
};
