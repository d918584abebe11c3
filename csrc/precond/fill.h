/* The pattern of an incomplete Cholesky factor. */
#ifndef PK_FILL_H
#define PK_FILL_H

#include "sparse/builder.h"

/* Parts start at even rows, so as not to split the real form of a complex unknown. */
static inline pk_range pk_part_rows(int64_t n, int parts, int part)
{
    return (pk_range){n / 2 * part / parts * 2,
                      part + 1 == parts ? n : n / 2 * (part + 1) / parts * 2};
}

/* The entries below the diagonal, within each part, of level `fill` or less. */
pk_csr pk_fill_pattern(pk_context *context, const pk_csr *A, int parts, int fill);

#endif
