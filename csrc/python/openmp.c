/* pykernels._openmp: a module of its own, so that a missing runtime costs one back end and not the
 * import. */
#include <Python.h>

#include "cpu/openmp.h"

static pk_launcher *launcher = pk_openmp_launch;

static PyObject *get_launcher(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    return PyCapsule_New((void *)&launcher, "pykernels.launcher", NULL);
}

static PyObject *threads(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int setting, insist;
    if (!PyArg_ParseTuple(arguments, "ip", &setting, &insist))
        return NULL;
    return PyLong_FromLong(pk_openmp_threads(setting, insist));
}

static PyMethodDef methods[] = {
    {"launcher", get_launcher, METH_NOARGS, NULL},
    {"threads", threads, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "pykernels._openmp", .m_size = -1,
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__openmp(void)
{
    pk_openmp_init();
    return PyModule_Create(&definition);
}
