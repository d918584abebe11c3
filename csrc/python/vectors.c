/* The vector kernels. */
#include "python/glue.h"

#include <stdlib.h>

enum { SHORT = 4096 }; /* entries: one thread's work, and too brief to release the GIL for */

static pk_space space_of(py_call *call, const py_view *view)
{
    return py_call_place(call, view->type, view->size);
}

static bool operand_from(PyObject *object, pk_space space, pk_operand *operand)
{
    py_view view;
    if (PyComplex_Check(object))
        return py_number_from(object, &operand->constant);
    if (!py_view_from(object, &view) || !py_view_fits(&view, space))
        return false;
    operand->vector = view.data;
    return true;
}

static PyObject *map(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    py_view out;
    PyObject *left_object, *right_object;
    pk_operand left = {0}, right = {0};
    int operation;
    if (!PyArg_ParseTuple(arguments, "O&iOOO&", py_call_from, &call, &operation, &left_object,
                          &right_object, py_view_from, &out))
        return NULL;
    pk_space space = space_of(&call, &out);
    if (!py_view_fits(&out, space) || !operand_from(left_object, space, &left) ||
        !operand_from(right_object, space, &right))
        return NULL;
    py_call_begin(&call);
    pk_vector_map(space, (pk_operation)operation, left, right, out.data);
    return py_end_with_none(&call);
}

static PyObject *axpy(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    py_view x, y;
    pk_number alpha;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", py_call_from, &call, py_number_from, &alpha,
                          py_view_from, &x, py_view_from, &y) ||
        !py_view_fits(&x, space_of(&call, &y)) || !py_view_fits(&y, space_of(&call, &x)))
        return NULL;
    py_call_begin(&call);
    pk_vector_axpy(space_of(&call, &y), alpha, x.data, y.data);
    return py_end_with_none(&call);
}

static bool is_real_like(PyObject *object, py_view *view, const py_view *like)
{
    return py_is_plain_array(object, view) && !pk_is_complex(view->type) &&
           view->type == like->type && view->size == like->size;
}

/* out = a x + sign b y. Returns whether a and b are floats, and the arrays real and alike. */
static PyObject *combine(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    py_view x, y, out;
    PyObject *a, *b, *left, *right, *result;
    double sign;
    if (!PyArg_ParseTuple(arguments, "O&OOdOOO", py_call_from, &call, &a, &left, &sign, &b, &right,
                          &result))
        return NULL;
    if (!PyFloat_Check(a) || !PyFloat_Check(b) || !py_is_plain_array(result, &out) ||
        !is_real_like(left, &x, &out) || !is_real_like(right, &y, &out))
        Py_RETURN_FALSE;
    if (!py_view_fits(&out, space_of(&call, &out)))
        return NULL;
    double of_x = PyFloat_AsDouble(a), of_y = sign * PyFloat_AsDouble(b);
    py_call_begin(&call);
    pk_vector_combine(space_of(&call, &out), of_x, x.data, of_y, y.data, out.data);
    return py_call_end(&call) ? Py_NewRef(Py_True) : NULL;
}

static PyObject *sum_of_products(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    py_view x, y;
    PyObject *right;
    if (!PyArg_ParseTuple(arguments, "O&O&O", py_call_from, &call, py_view_from, &x, &right) ||
        !py_view_fits(&x, space_of(&call, &x)) ||
        !py_require(x.on_host && is_real_like(right, &y, &x)))
        return NULL;
    py_call_begin(&call);
    double sum = pk_vector_sum_of_products(space_of(&call, &x), x.data, y.data);
    return py_call_end(&call) ? py_scalar(x.type, (pk_number){sum, 0}) : NULL;
}

/* out[i] = x[i step], for a view `x` of which only the address is true. */
static PyObject *stride(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    py_view x, out;
    long long step;
    if (!PyArg_ParseTuple(arguments, "O&O&LO&", py_call_from, &call, py_view_from, &x, &step,
                          py_view_from, &out) ||
        !py_view_fits(&x, space_of(&call, &out)) || !py_view_fits(&out, space_of(&call, &x)))
        return NULL;
    py_call_begin(&call);
    pk_vector_stride(space_of(&call, &out), x.data, step, out.data, 1);
    return py_end_with_none(&call);
}

static PyObject *dot(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    py_view x, y;
    int conjugate;
    if (!PyArg_ParseTuple(arguments, "O&O&O&p", py_call_from, &call, py_view_from, &x,
                          py_optional_view_from, &y, &conjugate) ||
        !py_view_fits(&x, space_of(&call, &x)) ||
        (y.data && !py_view_fits(&y, space_of(&call, &x))))
        return NULL;
    py_call_begin(&call);
    pk_number sum = pk_vector_dot(space_of(&call, &x), conjugate, x.data, y.data);
    return py_call_end(&call) ? py_scalar(x.type, sum) : NULL;
}

static PyObject *norm(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    py_view x;
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, py_view_from, &x) ||
        !py_view_fits(&x, space_of(&call, &x)))
        return NULL;
    py_call_begin(&call);
    double length = pk_vector_norm(space_of(&call, &x), x.data);
    return py_call_end(&call) ? PyFloat_FromDouble(length) : NULL;
}

/* Short NumPy vectors that need no conversion skip Python's checks, which cost more than the
 * kernel. Every CPU back end would run them on one thread. */
static bool is_short_pair(PyObject *const *objects, py_view *x, py_view *y)
{
    return py_is_plain_array(objects[0], x) && py_is_plain_array(objects[1], y) &&
           PyArray_NDIM((PyArrayObject *)objects[0]) == 1 &&
           PyArray_NDIM((PyArrayObject *)objects[1]) == 1 && x->type == y->type &&
           x->size == y->size && x->size <= SHORT && !getenv("PYKERNELS_BACKEND");
}

static PyObject *short_dot(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                           Py_ssize_t count)
{
    py_view x, y;
    if (count != 3 || !is_short_pair(arguments, &x, &y))
        Py_RETURN_NONE;
    pk_team team = {0};
    py_serial_backend.kernels[x.type]->dot(&team, (pk_range){0, x.size}, arguments[2] == Py_True,
                                           x.data, y.data);
    return py_scalar(x.type, (pk_number){team.partial[0], team.partial[1]});
}

static PyObject *short_axpy(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                            Py_ssize_t count)
{
    py_view x, y;
    if (count != 3 || !PyFloat_Check(arguments[0]) || !is_short_pair(arguments + 1, &x, &y) ||
        !PyArray_ISWRITEABLE((PyArrayObject *)arguments[2]) ||
        llabs((intptr_t)x.data - (intptr_t)y.data) < x.size * pk_sizeof(x.type))
        Py_RETURN_FALSE;
    pk_number alpha = {PyFloat_AsDouble(arguments[0]), 0};
    py_serial_backend.kernels[x.type]->axpy(NULL, (pk_range){0, x.size}, alpha, x.data, y.data);
    Py_RETURN_TRUE;
}

PyMethodDef py_vector_methods[] = {
    {"map", map, METH_VARARGS, NULL},
    {"axpy", axpy, METH_VARARGS, NULL},
    {"combine", combine, METH_VARARGS, NULL},
    {"sum_of_products", sum_of_products, METH_VARARGS, NULL},
    {"stride", stride, METH_VARARGS, NULL},
    {"dot", dot, METH_VARARGS, NULL},
    {"norm", norm, METH_VARARGS, NULL},
    {"short_dot", (PyCFunction)(void (*)(void))short_dot, METH_FASTCALL, NULL},
    {"short_axpy", (PyCFunction)(void (*)(void))short_axpy, METH_FASTCALL, NULL},
    {0},
};
