/* A distributed matrix, whose messages Python sends. */
#include "python/glue.h"

#include "sparse/distributed.h"

static void run(pk_context *context, PyObject *functions, Py_ssize_t which)
{
    py_call *call = (py_call *)context;
    py_hook_enter(call);
    Py_XDECREF(PyObject_CallNoArgs(PyTuple_GetItem(functions, which)));
    if (py_hook_leave(call))
        pk_fail(context, PK_CALLER, "the halo exchange failed");
}

static void start(pk_context *context, void *functions)
{
    run(context, functions, 0);
}

static void finish(pk_context *context, void *functions)
{
    run(context, functions, 1);
}

/* Python keeps what it returns: new buffers, and the functions that exchange them. */
static void widen(pk_context *context, pk_halo *halo)
{
    py_call *call = (py_call *)context;
    py_view outgoing, ghosts;
    PyObject *functions;
    py_hook_enter(call);
    PyObject *plan = PyObject_CallFunction(PyTuple_GetItem(halo->state, 2), "i", PK_PANEL);
    if (plan &&
        PyArg_ParseTuple(plan, "O&O&O!", py_view_from, &outgoing, py_view_from, &ghosts,
                         &PyTuple_Type, &functions) &&
        py_require(outgoing.size == PK_PANEL * halo->send_count &&
                   ghosts.size == PK_PANEL * halo->border.outer.cols)) {
        halo->outgoing = outgoing.data;
        halo->border.ghosts = ghosts.data;
        halo->state = functions;
    }
    Py_XDECREF(plan);
    if (py_hook_leave(call))
        pk_fail(context, PK_CALLER, "the halo could not be planned");
}

static PyObject *distributed(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    py_call call;
    pk_operator *owned;
    py_indices send_rows, border_rows;
    py_view outgoing, ghosts;
    PyObject *functions;
    pk_halo halo = {.start = start, .finish = finish, .widen = widen};
    pk_border *border = &halo.border;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&O&O&O&O!", py_call_from, &call, py_operator_from,
                          &owned, py_indices_from, &send_rows, py_view_from, &outgoing,
                          py_indices_from, &border_rows, py_csr_from, &border->inner, py_csr_from,
                          &border->outer, py_view_from, &ghosts, &PyTuple_Type, &functions))
        return NULL;
    if (!owned || send_rows.size != outgoing.size || border_rows.size != border->outer.rows ||
        ghosts.size != border->outer.cols || PyTuple_Size(functions) != 3)
        return PyErr_Format(PyExc_ValueError, "the halo does not fit the matrix");
    halo.send_count = outgoing.size;
    halo.send_rows = send_rows.data;
    halo.outgoing = outgoing.data;
    halo.staged = outgoing.on_host && !pk_on_host(&call.context);
    halo.state = functions;
    border->rows = border_rows.data;
    border->ghosts = ghosts.data;
    py_call_begin(&call);
    pk_operator *op = pk_distributed_matrix(&call.context, owned, &halo);
    py_call_end(&call);
    return py_operator_capsule(op, arguments);
}

PyMethodDef py_distributed_methods[] = {
    {"distributed", distributed, METH_VARARGS, NULL},
    {0},
};
