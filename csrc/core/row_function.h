/* The caller's compiled product, which every thread of a team calls on its own rows. */
#ifndef PK_ROW_FUNCTION_H
#define PK_ROW_FUNCTION_H

#include "core/operator.h"

typedef struct {
    pk_type type;
    int64_t n;
    /* y[i] = (A x)[i] for begin <= i < end */
    void (*rows)(int64_t begin, int64_t end, const void *x, void *y, void *data);
    void *data;
    const void *diagonal; /* borrowed; or NULL */
} pk_row_function;

pk_operator *pk_row_operator(pk_context *context, const pk_row_function *function); /* on CPUs */

#endif
