/* A file's entries, in any order, into compressed rows. */
#ifndef PK_COMPRESS_H
#define PK_COMPRESS_H

#include "core/context.h"
#include "core/formats.h"

typedef struct {
    pk_type type; /* float64 or complex128 */
    int64_t rows, cols, count;
    const int32_t *i, *j; /* within the shape */
    const double *values;
    /* Unless they are zero, each entry off the diagonal stands also for its mirror image, with its
     * real and imaginary parts times these. */
    double mirror[2];
} pk_triplets;

/* The arrays come from pk_alloc. Repeated entries stay apart, and only short rows are sorted.
 * The result does not depend on the threads. */
pk_csr pk_compress(pk_context *context, const pk_triplets *entries);

#endif
