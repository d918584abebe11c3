/* The operators that preconditioners are composed of. */
#include "python/glue.h"

#include "precond/amg/amg.h"
#include "precond/compose.h"
#include "precond/factors.h"
#include "precond/jacobi.h"
#include "sparse/tuning.h"

static PyObject *end_with_operator(py_call *call, pk_operator *op, PyObject *keep_alive)
{
    py_call_end(call);
    return py_operator_capsule(op, keep_alive);
}

static PyObject *jacobi(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *A;
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, py_operator_from, &A))
        return NULL;
    if (!A || !A->diagonal || A->rows != A->cols)
        return PyErr_Format(PyExc_ValueError, "Jacobi needs a square matrix with a diagonal");
    py_call_begin(&call);
    return end_with_operator(&call, pk_jacobi(&call.context, A), NULL);
}

/* Among the layouts that pk_fixed_matrix gives. */
static const pk_layout_kind *layout_named(const char *name)
{
    for (int k = 0; pk_special_layouts[k]; k++)
        if (strcmp(pk_special_layouts[k]->name, name) == 0)
            return pk_special_layouts[k];
    return &pk_padded_slices_layout;
}

static PyObject *fixed(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A;
    int may_halve;
    const char *layout;
    if (!PyArg_ParseTuple(arguments, "O&O&pz", py_call_from, &call, py_csr_from, &A, &may_halve,
                          &layout))
        return NULL;
    const pk_layout_kind *earlier = layout ? layout_named(layout) : NULL;
    py_call_begin(&call);
    return end_with_operator(&call, pk_fixed_matrix(&call.context, &A, may_halve, earlier), NULL);
}

static PyObject *cycle(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_amg_level l = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&O&diO&O&O&", py_call_from, &call, py_operator_from, &l.A,
                          py_operator_from, &l.jacobi, &l.largest, &l.degree, py_operator_from,
                          &l.R, py_operator_from, &l.coarse, py_operator_from, &l.P) ||
        !py_require(l.A && l.jacobi && l.jacobi->weights && l.jacobi->rows == l.A->rows) ||
        !py_require(!l.coarse || (l.R && l.P && l.R->cols == l.A->rows && l.P->rows == l.A->rows &&
                                  l.coarse->cols == l.R->rows && l.coarse->rows == l.P->cols)))
        return NULL;
    py_call_begin(&call);
    return end_with_operator(&call, pk_amg_cycle(&call.context, &l), arguments);
}

static PyObject *chain(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *first, *second;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", py_call_from, &call, py_operator_from, &first,
                          py_operator_from, &second) ||
        !py_require(first && second && first->rows == second->cols && first->type == second->type))
        return NULL;
    py_call_begin(&call);
    return end_with_operator(&call, pk_chain(&call.context, first, second), arguments);
}

static PyObject *adapter(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *inner;
    py_view like;
    py_indices position;
    double scale;
    if (!PyArg_ParseTuple(arguments, "O&O&O&dO&", py_call_from, &call, py_operator_from, &inner,
                          py_view_from, &like, &scale, py_indices_from, &position) ||
        !py_require(
            inner && !pk_is_complex(inner->type) &&
            (!position.data || position.size * (1 + pk_is_complex(like.type)) == inner->rows)))
        return NULL;
    py_call_begin(&call);
    return end_with_operator(
        &call, pk_adapter(&call.context, inner, like.type, scale, position.data), arguments);
}

static PyObject *incomplete_cholesky(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A;
    int fill;
    double noise;
    pk_ic_report report = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&id", py_call_from, &call, py_real_csr_from, &A, &fill,
                          &noise))
        return NULL;
    py_call_begin(&call);
    pk_operator *op = pk_incomplete_cholesky(&call.context, &A, fill, noise, &report);
    return Py_BuildValue("NLid", end_with_operator(&call, op, NULL), (long long)report.entries,
                         report.parts, report.shift);
}

/* Each row's place in the order that CG will iterate in, or None. */
static PyObject *tuned_position(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *A;
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, py_operator_from, &A) ||
        !py_require(A))
        return NULL;
    py_call_begin(&call);
    const pk_form *form = A->tune ? A->tune(A, &call.context) : NULL;
    if (!py_call_end(&call))
        return NULL;
    if (!form || !form->position)
        Py_RETURN_NONE;
    PyObject *array = PyArray_SimpleNew(1, &(npy_intp){A->rows}, NPY_INT32);
    if (array)
        memcpy(PyArray_DATA((PyArrayObject *)array), form->position,
               (size_t)A->rows * sizeof(int32_t));
    return array;
}

PyMethodDef py_preconditioner_methods[] = {
    {"jacobi", jacobi, METH_VARARGS, NULL},
    {"fixed", fixed, METH_VARARGS, NULL},
    {"cycle", cycle, METH_VARARGS, NULL},
    {"chain", chain, METH_VARARGS, NULL},
    {"adapter", adapter, METH_VARARGS, NULL},
    {"incomplete_cholesky", incomplete_cholesky, METH_VARARGS, NULL},
    {"tuned_position", tuned_position, METH_VARARGS, NULL},
    {0},
};
