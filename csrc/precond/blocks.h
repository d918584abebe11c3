/* Inverses of the diagonal blocks of a real A, in double, with a positive diagonal. Each is
 * definite whatever A is: a pivot below `noise` times its diagonal entry, as in a singular A, is
 * replaced by that entry. Columns past the last row are ignored. */
#ifndef PK_BLOCKS_H
#define PK_BLOCKS_H

#include "core/operator.h"
#include "sparse/builder.h"

/* For each size x size block on the diagonal, W = L^-1, where L L^T is the block; or with
 * `squared`, its inverse W^T W. `out` takes them one after another, each row after row. */
void pk_invert_blocks(pk_context *context, const pk_csr *A, int size, double noise, bool squared,
                      double *out);

/* The same W, as one matrix, for blocks of any sizes. Block k is the rows from starts[k] on. */
pk_csr pk_invert_uneven_blocks(pk_context *context, const pk_csr *A, const int32_t *starts,
                               double noise);

#endif
