/* The steps of a preconditioner's set-up, on NumPy arrays. A matrix is a tuple as for py_csr_from.
 */
#include "python/glue.h"

#include "core/memory.h"
#include "precond/amg/amg.h"
#include "precond/factors.h"
#include "sparse/nodes.h"

static PyObject *transpose(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A;
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, py_real_csr_from, &A))
        return NULL;
    py_call_begin(&call);
    return py_end_with_matrix(&call, pk_csr_transpose(&call.context, &A));
}

static PyObject *permute(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A;
    py_indices order, position;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", py_call_from, &call, py_real_csr_from, &A,
                          py_indices_from, &order, py_indices_from, &position) ||
        !py_require(order.size == A.rows && position.size == A.cols))
        return NULL;
    py_call_begin(&call);
    return py_end_with_matrix(
        &call, pk_csr_permute(&call.context, &(pk_csr_view){&A, order.data, position.data}));
}

static PyObject *real_form(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A;
    if (!PyArg_ParseTuple(arguments, "O&O&", py_call_from, &call, py_csr_from, &A))
        return NULL;
    py_call_begin(&call);
    return py_end_with_matrix(&call, pk_csr_real_form(&call.context, &A));
}

static PyObject *diagonal(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A;
    py_view out;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", py_call_from, &call, py_csr_from, &A, py_view_from,
                          &out) ||
        !py_require(out.type == A.type && out.size == pk_min(A.rows, A.cols)))
        return NULL;
    py_call_begin(&call);
    pk_csr_diagonal(&call.context, &A, out.data);
    return py_end_with_none(&call);
}

static PyObject *block_fill(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pk_csr A;
    int size;
    if (!PyArg_ParseTuple(arguments, "O&i", py_csr_from, &A, &size) ||
        !py_require(size >= 1 && size <= PK_MAX_NODE))
        return NULL;
    return PyFloat_FromDouble(pk_survey_nodes(&A, size).fill);
}

static PyObject *invert_blocks(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A;
    py_view out;
    int size, squared;
    double noise;
    if (!PyArg_ParseTuple(arguments, "O&O&idpO&", py_call_from, &call, py_real_csr_from, &A, &size,
                          &noise, &squared, py_view_from, &out) ||
        !py_require(size >= 1 && A.rows % size == 0 && py_holds_doubles(&out, A.rows * size)))
        return NULL;
    py_call_begin(&call);
    pk_invert_blocks(&call.context, &A, size, noise, squared, out.data);
    return py_end_with_none(&call);
}

static PyObject *couplings(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A;
    int size;
    if (!PyArg_ParseTuple(arguments, "O&O&i", py_call_from, &call, py_real_csr_from, &A, &size) ||
        !py_require(size >= 1 && size <= PK_MAX_NODE && A.rows % size == 0 && A.cols % size == 0))
        return NULL;
    py_call_begin(&call);
    return py_end_with_matrix(&call, pk_amg_couplings(&call.context, &A, size));
}

static PyObject *aggregate(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr N;
    py_indices out;
    double threshold;
    if (!PyArg_ParseTuple(arguments, "O&O&dO&", py_call_from, &call, py_real_csr_from, &N,
                          &threshold, py_indices_from, &out) ||
        !py_require(out.size == N.rows))
        return NULL;
    py_call_begin(&call);
    int64_t count = pk_amg_aggregate(&call.context, &N, threshold, out.data);
    return py_call_end(&call) ? PyLong_FromLongLong(count) : NULL;
}

typedef struct {
    pk_amg_modes modes;
    int64_t nodes;
} given_modes;

/* From (size, count, vectors, aggregate_of, aggregates). */
static int modes_from(PyObject *tuple, void *out)
{
    int size, count;
    py_view vectors;
    py_indices of;
    long long aggregates;
    if (!PyArg_ParseTuple(tuple, "iiO&O&L", &size, &count, py_view_from, &vectors, py_indices_from,
                          &of, &aggregates))
        return 0;
    *(given_modes *)out = (given_modes){{size, count, vectors.data, of.data, aggregates}, of.size};
    return py_require(py_holds_doubles(&vectors, of.size * size * count));
}

static int64_t factor_entries(const pk_amg_modes *modes)
{
    return modes->aggregates * modes->count * modes->count;
}

static PyObject *factor_modes(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    given_modes given;
    py_view R, inverse;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", py_call_from, &call, modes_from, &given,
                          py_view_from, &R, py_view_from, &inverse) ||
        !py_require(py_holds_doubles(&R, factor_entries(&given.modes)) &&
                    py_holds_doubles(&inverse, R.size)))
        return NULL;
    py_call_begin(&call);
    pk_amg_factor_modes(&given.modes, given.nodes, R.data, inverse.data);
    return py_end_with_none(&call);
}

static PyObject *prolongator(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr A, N;
    given_modes given;
    py_view inverse;
    double threshold, damping;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&dd", py_call_from, &call, py_real_csr_from, &A,
                          py_real_csr_from, &N, modes_from, &given, py_view_from, &inverse,
                          &threshold, &damping) ||
        !py_require(given.nodes == N.cols && N.cols * given.modes.size == A.cols &&
                    py_holds_doubles(&inverse, factor_entries(&given.modes))))
        return NULL;
    py_call_begin(&call);
    return py_end_with_matrix(&call, pk_amg_prolongator(&call.context, &A, &N, &given.modes,
                                                        inverse.data, threshold, damping));
}

static PyObject *galerkin(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_csr R, A, P, out = {0};
    py_view A_diagonal;
    int group;
    double noise;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&iO&d|O&", py_call_from, &call, py_real_csr_from, &R,
                          py_real_csr_from, &A, py_real_csr_from, &P, &group, py_view_from,
                          &A_diagonal, &noise, py_real_csr_from, &out) ||
        !py_require(!out.offsets || (out.rows == R.rows && out.cols == P.cols)) ||
        !py_require(R.cols == A.rows && A.cols == P.rows && R.rows <= P.cols && group >= 1 &&
                    group <= PK_MAX_NODE && py_holds_doubles(&A_diagonal, A_diagonal.size)))
        return NULL;
    py_call_begin(&call);
    pk_amg_factors factors = {R, A, P, group, A_diagonal.data, A_diagonal.size, noise};
    if (!out.offsets)
        return py_end_with_matrix(&call, pk_amg_galerkin(&call.context, &factors));
    pk_amg_galerkin_again(&call.context, &factors, &out);
    return py_end_with_none(&call);
}

PyMethodDef py_setup_methods[] = {
    {"transpose", transpose, METH_VARARGS, NULL},
    {"permute", permute, METH_VARARGS, NULL},
    {"real_form", real_form, METH_VARARGS, NULL},
    {"diagonal", diagonal, METH_VARARGS, NULL},
    {"block_fill", block_fill, METH_VARARGS, NULL},
    {"invert_blocks", invert_blocks, METH_VARARGS, NULL},
    {"couplings", couplings, METH_VARARGS, NULL},
    {"aggregate", aggregate, METH_VARARGS, NULL},
    {"factor_modes", factor_modes, METH_VARARGS, NULL},
    {"prolongator", prolongator, METH_VARARGS, NULL},
    {"galerkin", galerkin, METH_VARARGS, NULL},
    {0},
};
