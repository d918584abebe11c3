/* The layouts that tuning tries before it settles for slices. The first that fits is taken. */
#include "sparse/layouts/layout.h"

#define SPECIAL_LAYOUTS(X)                                                                         \
    X(pk_blocks_of_3_layout)                                                                       \
    X(pk_blocks_of_2_layout)                                                                       \
    X(pk_diagonals_layout)                                                                         \
    X(pk_half_layout)

#define DECLARE(kind) extern const pk_layout_kind kind;
#define ADDRESS(kind) &(kind),

SPECIAL_LAYOUTS(DECLARE)

const pk_layout_kind *const pk_special_layouts[] = {SPECIAL_LAYOUTS(ADDRESS) NULL};
