/* DLPack's unversioned capsule, which every producer and consumer speaks. */
#include "python/glue.h"

#include "python/dlpack.h"

#include <stdlib.h>

static const char CAPSULE[] = "dltensor";

/* DLManagedTensor */
typedef struct tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
    void *manager;
    void (*deleter)(struct tensor *);
} tensor;

typedef struct {
    tensor tensor;
    int64_t size, stride;
} exported;

static PyObject *tuple_of(const int64_t *values, int count)
{
    PyObject *tuple = values || count == 0 ? PyTuple_New(count) : Py_NewRef(Py_None);
    for (int k = 0; tuple && values && k < count; k++)
        if (PyTuple_SetItem(tuple, k, PyLong_FromLongLong(values[k])) < 0)
            Py_CLEAR(tuple);
    return tuple;
}

static PyStructSequence_Field tensor_fields[] = {{"address", NULL},
                                                 {"code", NULL},
                                                 {"bits", NULL},
                                                 {"lanes", NULL},
                                                 {"shape", NULL},
                                                 {"strides", NULL},
                                                 {0}};
py_record py_dlpack_tensor = {.name = "pykernels._core.DlpackTensor", .fields = tensor_fields};

/* The capsule is not consumed: while it lives, so does the memory. */
static PyObject *read_capsule(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const tensor *t = PyCapsule_GetPointer(capsule, CAPSULE);
    if (!t)
        return NULL;
    return py_record_new(&py_dlpack_tensor, "KiiiNN",
                         (unsigned long long)(uintptr_t)t->data + t->byte_offset, t->code, t->bits,
                         t->lanes, tuple_of(t->shape, t->ndim), tuple_of(t->strides, t->ndim));
}

/* A consumer may call this from any thread, and after Python has ended. */
static void delete_tensor(tensor *t)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF((PyObject *)t->manager);
        PyGILState_Release(state);
    }
    free(t);
}

static void destroy_unconsumed(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, CAPSULE))
        delete_tensor(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *make_capsule(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *array;
    py_view view;
    int device;
    if (!PyArg_ParseTuple(arguments, "Oi", &array, &device) || !py_view_from(array, &view))
        return NULL;
    exported *out = malloc(sizeof *out);
    if (!out)
        return PyErr_NoMemory();
    *out = (exported){.size = view.size, .stride = 1};
    out->tensor = (tensor){.data = view.data,
                           .device_type = DLPACK_CUDA,
                           .device_id = device,
                           .ndim = 1,
                           .code = pk_is_complex(view.type) ? DLPACK_COMPLEX : DLPACK_FLOAT,
                           .bits = (uint8_t)(8 * pk_sizeof(view.type)),
                           .lanes = 1,
                           .shape = &out->size,
                           .strides = &out->stride,
                           .manager = Py_NewRef(array),
                           .deleter = delete_tensor};
    PyObject *capsule = PyCapsule_New(out, CAPSULE, destroy_unconsumed);
    if (!capsule)
        delete_tensor(&out->tensor);
    return capsule;
}

PyMethodDef py_dlpack_methods[] = {
    {"dlpack_read", read_capsule, METH_O, NULL},
    {"dlpack_make", make_capsule, METH_VARARGS, NULL},
    {0},
};
