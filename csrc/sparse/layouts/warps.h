/* Slices of 32 rows in a device's memory: a warp for each slice. */
#ifndef PK_WARPS_H
#define PK_WARPS_H

#include "core/operator.h"
#include "sparse/csr.h"

pk_operator *pk_warps(pk_context *context, const pk_csr_view *A);

#endif
