/* The numbers on which C and Python must agree, as attributes of the module. */
#include "python/glue.h"

#include "core/codes.h"
#include "core/recurrence.h"
#include "core/team.h"

static const struct {
    const char *name;
    long value;
} constants[] = {
    {"MAX_THREADS", PK_MAX_THREADS},
    {"MAX_SUMS", PK_MAX_SUMS},

    /* pk_type */
    {"FLOAT32", PK_FLOAT32},
    {"FLOAT64", PK_FLOAT64},
    {"COMPLEX64", PK_COMPLEX64},
    {"COMPLEX128", PK_COMPLEX128},

    /* pk_operation */
    {"COPY", PK_COPY},
    {"ADD", PK_ADD},
    {"SUBTRACT", PK_SUBTRACT},
    {"MULTIPLY", PK_MULTIPLY},
    {"DIVIDE", PK_DIVIDE},

    /* pk_csr_report */
    {"CSR_BAD_OFFSET", PK_CSR_BAD_OFFSET},
    {"CSR_BAD_COLUMN", PK_CSR_BAD_COLUMN},
    {"CSR_NOT_FINITE", PK_CSR_NOT_FINITE},
};

int py_add_constants(PyObject *module)
{
    for (size_t k = 0; k < sizeof constants / sizeof *constants; k++)
        if (PyModule_AddIntConstant(module, constants[k].name, constants[k].value) < 0)
            return -1;
    return 0;
}
