/* The pattern of an incomplete factor, and the parts of its rows that threads take. */
#ifndef PK_FILL_H
#define PK_FILL_H

#include "sparse/builder.h"

/* One for each thread, while they have the `fewest` rows. */
static inline int pk_part_count(const pk_context *context, int64_t n, int64_t fewest)
{
    return context->backend->launch ? (int)pk_max(1, pk_min(context->threads, n / fewest)) : 1;
}

/* Parts start at even rows, so as not to split the real form of a complex unknown. */
static inline pk_range pk_part_rows(int64_t n, int parts, int part)
{
    return (pk_range){n / 2 * part / parts * 2,
                      part + 1 == parts ? n : n / 2 * (part + 1) / parts * 2};
}

/* The entries of level `fill` or less within each part: below the diagonal, or if it `is_whole` on
 * both sides and on it. */
pk_csr pk_fill_pattern(pk_context *context, const pk_csr *A, int parts, int fill, bool is_whole);

#endif
