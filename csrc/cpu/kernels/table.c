#include "cpu/kernels/variant.h"

const pk_kernels PK_VARIANT(kernels) = {
    .map = PK_VARIANT(map),
    .axpy = PK_VARIANT(axpy),
    .gather = PK_VARIANT(gather),
    .scatter = PK_VARIANT(scatter),
    .dot = PK_VARIANT(dot),
    .real_dot = PK_VARIANT(real_dot),
    .squares = PK_VARIANT(squares),
    .largest = PK_VARIANT(largest),
    .cg_direction = PK_VARIANT(cg_direction),
    .cg_residual = PK_VARIANT(cg_residual),
    .dense = PK_VARIANT(dense),
    .border = PK_VARIANT(border),
    .csr = PK_VARIANT(csr),
    .csr_residual = PK_VARIANT(csr_residual),
    .slices = PK_VARIANT(slices),
    .cg_update = PK_VARIANT(cg_update),
    .cg_measure = PK_VARIANT(cg_measure),
    .cg_settle = PK_VARIANT(cg_settle),
#if !PK_COMPLEX
    .convert = PK_VARIANT(convert),
    .relax = PK_VARIANT(relax),
    .diagonals = PK_VARIANT(diagonals),
    .blocks = PK_VARIANT(blocks),
    .tile = PK_VARIANT(tile),
#endif
};
