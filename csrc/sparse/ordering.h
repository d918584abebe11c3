/* Orders for the rows and columns of a square matrix. Row i of the result is row order[i]. */
#ifndef PK_ORDERING_H
#define PK_ORDERING_H

#include "sparse/csr.h"

/* A row longer than this is a hub's. */
static inline int64_t pk_longest_ordinary_row(const pk_csr *A)
{
    return 64 + 16 * pk_csr_entries(A) / pk_max(1, A->rows);
}

/* Do neighbouring rows read x all over the place, so that the cache cannot keep it? */
bool pk_is_scattered(const pk_csr *A, int node_size);

/* From a row to its furthest column, in the mean of a sample. */
double pk_reach(const pk_csr_view *A);

/* As where a mesh's vertices are numbered first, and then its edges. */
bool pk_reaches_far(const pk_csr *A);

/* Breadth first from a far end of the graph, as Cuthill and McKee: a row's columns then lie in its
 * own level or the next ones. The unknowns of a node stay together. */
void pk_order_by_levels(pk_context *context, const pk_csr *A, int node_size, int32_t *order);

/* Within short windows of `order`, put rows of equal length together, so that slices need no
 * padding. */
void pk_order_by_length(pk_context *context, const pk_csr *A, int32_t *order);

#endif
