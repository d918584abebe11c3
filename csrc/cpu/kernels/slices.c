/* y = A x on slices; see core/formats.h. */
#include "cpu/kernels/variant.h"

enum { HEIGHT = PK_SINGLE ? 16 : 8, PARTS = HEIGHT / PK_LANES };

/* Where lane `row` of a slice's column k reads x. */
PK_SPECIALISED int32_t offset_of(pk_slice_kind kind, const void *offsets, int64_t k, int row)
{
    if (kind == PK_SLICE_RUNS)
        return ((const int32_t *)offsets)[k] + row;
    if (kind == PK_SLICE_NEAR)
        return ((const int16_t *)offsets)[k * HEIGHT + row];
    return ((const int32_t *)offsets)[k * HEIGHT + row];
}

#if PK_COMPLEX
PK_SPECIALISED void multiply_slice(pk_slice_kind kind, int64_t width, const pk_scalar *values,
                                   const pk_scalar *x, pk_scalar *y)
{
    pk_scalar sums[HEIGHT] = {0};
    for (int64_t k = 0; k < width; k++)
        for (int row = 0; row < HEIGHT; row++)
            sums[row] += pk_times(values[k * HEIGHT + row],
                                  x[offset_of(kind, values + width * HEIGHT, k, row)]);
    memcpy(y, sums, sizeof sums);
}
#else
/* Plain loads, one a lane: gather instructions are slower on most CPUs. */
PK_SPECIALISED void add_column(pk_slice_kind kind, const pk_real *values, const void *offsets,
                               int64_t k, const pk_real *x, pk_simd *sums)
{
    __builtin_prefetch((const char *)(values + k * HEIGHT) + PK_READ_AHEAD);
    for (int part = 0; part < PARTS; part++) {
        pk_simd lanes = {0};
        if (kind == PK_SLICE_RUNS)
            lanes = pk_load(x + offset_of(kind, offsets, k, 0) + part * PK_LANES);
        else
            for (int lane = 0; lane < PK_LANES; lane++)
                lanes[lane] = x[offset_of(kind, offsets, k, part * PK_LANES + lane)];
        sums[part] += pk_load(values + k * HEIGHT + part * PK_LANES) * lanes;
    }
}

PK_SPECIALISED void multiply_slice(pk_slice_kind kind, int64_t width, const pk_scalar *values,
                                   const pk_scalar *x, pk_scalar *y)
{
    const void *offsets = values + width * HEIGHT;
    pk_simd even[PARTS] = {0}, odd[PARTS] = {0};
    int64_t k = 0;
    for (; k + 2 <= width; k += 2) {
        add_column(kind, values, offsets, k, x, even);
        add_column(kind, values, offsets, k + 1, x, odd);
    }
    if (k < width)
        add_column(kind, values, offsets, k, x, even);
    for (int part = 0; part < PARTS; part++)
        pk_store(y + part * PK_LANES, even[part] + odd[part]);
}
#endif

static void multiply_ragged(int64_t height, int64_t width, const pk_scalar *values,
                            const pk_scalar *x, pk_scalar *y)
{
    const int32_t *offsets = (const int32_t *)(values + width), *lengths = offsets + width;
    int64_t starts[HEIGHT + 1] = {0};
    for (int row = 0; row < height; row++)
        starts[row + 1] = starts[row] + lengths[row];
    pk_csr rows = {.offsets = starts, .columns = offsets, .values = values};
    PK_VARIANT(csr)((pk_range){0, height}, &rows, x, y);
}

/* rows.begin is the first row of a slice. A last slice that is short is ragged. */
void PK_VARIANT(slices)(pk_range rows, const pk_slices *A, const void *x, void *y)
{
    const pk_slice *next = A->slices + rows.begin / HEIGHT;
    const char *records = A->records;
    for (int64_t i = rows.begin; i < rows.end; i += HEIGHT) {
        pk_slice slice = *next++;
        const pk_scalar *values = (const void *)(records + (size_t)slice.record * PK_SLICE_UNIT);
        const pk_scalar *from = (const pk_scalar *)x + i;
        pk_scalar *to = (pk_scalar *)y + i;
        if (slice.kind == PK_SLICE_RUNS)
            multiply_slice(PK_SLICE_RUNS, slice.width, values, from, to);
        else if (slice.kind == PK_SLICE_NEAR)
            multiply_slice(PK_SLICE_NEAR, slice.width, values, from, to);
        else if (slice.kind == PK_SLICE_FAR)
            multiply_slice(PK_SLICE_FAR, slice.width, values, from, to);
        else
            multiply_ragged(pk_min(HEIGHT, rows.end - i), slice.width, values, from, to);
    }
}
