/* Reading a slice's record; see core/codes.h. */
#ifndef PK_SLICES_H
#define PK_SLICES_H

#include "cpu/kernels/scalar.h"

enum { HEIGHT = PK_SINGLE ? 16 : 8 };

/* Where lane `row` of a slice's column k reads x. */
PK_SPECIALISED int32_t offset_of(pk_slice_kind kind, const void *offsets, int64_t k, int row)
{
    if (kind == PK_SLICE_RUNS)
        return ((const int32_t *)offsets)[k] + row;
    if (kind == PK_SLICE_NEAR)
        return ((const int16_t *)offsets)[k * HEIGHT + row];
    return ((const int32_t *)offsets)[k * HEIGHT + row];
}

/* A ragged slice as compressed rows. `starts` has room for HEIGHT + 1. */
static inline pk_csr ragged_rows(int64_t height, int64_t width, const pk_scalar *values,
                                 int64_t *starts)
{
    const int32_t *offsets = (const int32_t *)(values + width), *lengths = offsets + width;
    starts[0] = 0;
    for (int row = 0; row < height; row++)
        starts[row + 1] = starts[row] + lengths[row];
    return (pk_csr){.rows = height, .offsets = starts, .columns = offsets, .values = values};
}

#endif
