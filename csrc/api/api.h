/* What the files behind pykernels.h share. They check what only C can get wrong, such as a null
 * pointer; all else is left to the code that Python calls too. */
#ifndef PK_API_H
#define PK_API_H

#include "core/row_function.h"
#include "core/vector.h"
#include "sparse/csr.h"

/* It never changes. Its solvers own a share each. */
struct pk_matrix {
    _Atomic int sharers; /* beyond the first */
    pk_operator *op;
    pk_raw_csr csr;         /* sorted; all zeros if it is matrix-free */
    int64_t *places, given; /* in `csr`, of each entry as it was given; NULL if they are the same */
    pk_row_function function; /* or else this */
};

/* call.c. A call begins with a context, and ends by giving up its status. */
void pk_call_begin(pk_context *context, const pk_place *given);
pk_status pk_call_end(const pk_context *context);

/* These record an error if they return false; and return false after any. */
bool pk_require_pointer(pk_context *context, const void *pointer, const char *name);
bool pk_require_space(pk_space space);

/* Copy the caller's struct, which may be an earlier release's and so shorter, over a zeroed one. */
void pk_read_struct(pk_context *context, const void *given, void *own, size_t size,
                    const char *name);

/* matrix.c */
pk_matrix *pk_matrix_share(const pk_matrix *A);
pk_matrix *pk_matrix_with_values(pk_context *context, const pk_matrix *A, const void *data);

#endif
