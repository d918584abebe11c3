/* One rank's rows of a matrix: the block on its own columns, plus the border rows' entries on other
 * ranks' columns, whose values of x (the ghosts) arrive while the block is multiplied. */
#ifndef PK_DISTRIBUTED_H
#define PK_DISTRIBUTED_H

#include "core/operator.h"
#include "sparse/halo.h"

/* It shares `owned`, and takes the halo over. Products are collective; this call is not. */
pk_operator *pk_distributed_matrix(pk_context *context, const pk_operator *owned, pk_halo *halo);

#endif
