/* The defaults, checks and sentences that Python shares with pykernels.h. */
#include "python/glue.h"

#include "solver/messages.h"
#include "solver/plan.h"

static PyObject *default_rtol(PyObject *Py_UNUSED(module), PyObject *is_single)
{
    return PyFloat_FromDouble(pk_default_rtol(is_single == Py_True ? PK_FLOAT32 : PK_FLOAT64));
}

static PyObject *require_stopping(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    double rtol, atol;
    long long maxiter;
    pk_context context = {0};
    if (!PyArg_ParseTuple(arguments, "ddL", &rtol, &atol, &maxiter))
        return NULL;
    pk_require_stopping(&context, rtol, atol, maxiter);
    return pk_ok(&context) ? Py_NewRef(Py_None)
                           : PyErr_Format(PyExc_ValueError, "%s", context.message);
}

static PyObject *explain(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int reason;
    double residual;
    py_view like;
    char sentence[256];
    if (!PyArg_ParseTuple(arguments, "idO&", &reason, &residual, py_view_from, &like) ||
        !py_require(0 <= reason && reason <= PK_BROKE_DOWN))
        return NULL;
    pk_explain((pk_reason)reason, residual, like.type, sentence, sizeof sentence);
    return PyUnicode_FromString(sentence);
}

/* The name is left for Python to put first, since a file's may be any text. */
static PyObject *explain_not_finite(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pk_number value;
    const char *place;
    pk_context context = {0};
    if (!PyArg_ParseTuple(arguments, "O&s", py_number_from, &value, &place))
        return NULL;
    pk_fail_not_finite(&context, "", value, place);
    return PyUnicode_FromString(context.message);
}

PyMethodDef py_rule_methods[] = {
    {"default_rtol", default_rtol, METH_O, NULL},
    {"require_stopping", require_stopping, METH_VARARGS, NULL},
    {"explain", explain, METH_VARARGS, NULL},
    {"explain_not_finite", explain_not_finite, METH_VARARGS, NULL},
    {0},
};
