/* Capsules that own a pk_nullspace. */
#include "python/glue.h"

#include "solver/nullspace.h"

static const char CAPSULE[] = "pykernels.nullspace";

static void destroy_capsule(PyObject *capsule)
{
    pk_nullspace_destroy(PyCapsule_GetPointer(capsule, CAPSULE));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

int py_nullspace_from(PyObject *capsule, void *out)
{
    *(void **)out = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, CAPSULE);
    return !PyErr_Occurred();
}

static PyObject *end_with(py_call *call, pk_nullspace *nullspace, PyObject *keep_alive)
{
    PyObject *capsule =
        py_call_end(call) ? PyCapsule_New(nullspace, CAPSULE, destroy_capsule) : NULL;
    if (capsule)
        PyCapsule_SetContext(capsule, Py_XNewRef(keep_alive));
    else
        pk_nullspace_destroy(nullspace);
    return capsule;
}

/* With a projector, the one vector is a sample. */
static PyObject *of_vectors(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *A, *projector;
    py_view vectors;
    long long count;
    double epsilon;
    if (!PyArg_ParseTuple(arguments, "O&O&O&LdO&", py_call_from, &call, py_operator_from, &A,
                          py_view_from, &vectors, &count, &epsilon, py_operator_from, &projector) ||
        !py_require(A && (!projector || count == 1)) ||
        !py_view_fits(&vectors, py_call_place(&call, A->type, count * A->rows)))
        return NULL;
    py_call_begin(&call);
    pk_nullspace *nullspace =
        projector ? pk_nullspace_of_projector(&call.context, A, projector, vectors.data, epsilon)
                  : pk_nullspace_of_vectors(&call.context, A, vectors.data, count, epsilon);
    return end_with(&call, nullspace, PyTuple_GetItem(arguments, 5));
}

static PyObject *of_components(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *A;
    int single_entries;
    if (!PyArg_ParseTuple(arguments, "O&O&p", py_call_from, &call, py_operator_from, &A,
                          &single_entries) ||
        !py_require(A))
        return NULL;
    py_call_begin_for(&call, A->type);
    return end_with(&call, pk_nullspace_of_components(&call.context, A, single_entries), NULL);
}

static PyObject *parts(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const pk_nullspace *nullspace = PyCapsule_GetPointer(capsule, CAPSULE);
    return nullspace ? PyLong_FromLongLong(pk_nullspace_parts(nullspace)) : NULL;
}

static PyObject *remove_from(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *A;
    pk_nullspace *nullspace;
    double rtol;
    py_view b;
    if (!PyArg_ParseTuple(arguments, "O&O&O&dO&", py_call_from, &call, py_operator_from, &A,
                          py_nullspace_from, &nullspace, &rtol, py_view_from, &b) ||
        !py_require(A && nullspace) || !py_view_fits(&b, py_call_place(&call, A->type, A->rows)))
        return NULL;
    py_call_begin(&call);
    double discarded = pk_nullspace_remove(&call.context, nullspace, rtol, b.data);
    return py_call_end(&call) ? PyFloat_FromDouble(discarded) : NULL;
}

PyMethodDef py_nullspace_methods[] = {
    {"nullspace_of_vectors", of_vectors, METH_VARARGS, NULL},
    {"nullspace_of_components", of_components, METH_VARARGS, NULL},
    {"nullspace_parts", parts, METH_O, NULL},
    {"remove_nullspace", remove_from, METH_VARARGS, NULL},
    {0},
};
