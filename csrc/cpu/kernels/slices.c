/* y = A x on slices; see core/codes.h. */
#include "cpu/kernels/slices.h"
#include "cpu/kernels/variant.h"

enum { PARTS = HEIGHT / PK_LANES, MOST_REPEATS = PARTS > 2 ? 2 : 4 };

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
PK_SPECIALISED pk_simd read_lanes(pk_slice_kind kind, const void *offsets, int64_t k, int first,
                                  const pk_real *x)
{
    if (kind == PK_SLICE_RUNS)
        return pk_load(x + offset_of(kind, offsets, k, 0) + first);
#define LANE(l) x[offset_of(kind, offsets, k, first + (l))]
#define FOUR_LANES(l) LANE(l), LANE((l) + 1), LANE((l) + 2), LANE((l) + 3)
#if PK_LANE_COUNT == 2
    return (pk_simd){LANE(0), LANE(1)};
#elif PK_LANE_COUNT == 4
    return (pk_simd){FOUR_LANES(0)};
#elif PK_LANE_COUNT == 8
    return (pk_simd){FOUR_LANES(0), FOUR_LANES(4)};
#else
    return (pk_simd){FOUR_LANES(0), FOUR_LANES(4), FOUR_LANES(8), FOUR_LANES(12)};
#endif
}

PK_SPECIALISED void add_column(pk_slice_kind kind, const pk_real *values, const void *offsets,
                               int64_t k, const pk_real *x, pk_simd *sums)
{
    pk_read_ahead(values + k * HEIGHT);
    for (int part = 0; part < PARTS; part++)
        sums[part] += pk_load(values + k * HEIGHT + part * PK_LANES) *
                      read_lanes(kind, offsets, k, part * PK_LANES, x);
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
        if (kind != PK_SLICE_RUNS)
            pk_read_ahead((const char *)offsets + k * HEIGHT * (kind == PK_SLICE_NEAR ? 2 : 4));
    }
    if (k < width)
        add_column(kind, values, offsets, k, x, even);
    for (int part = 0; part < PARTS; part++)
        pk_store(y + part * PK_LANES, even[part] + odd[part]);
}

/* Consecutive slices with one record, as inside a stencil: read it once for all. */
PK_SPECIALISED void multiply_repeats(int count, int64_t width, const pk_real *values,
                                     const pk_real *x, pk_real *y)
{
    const int32_t *offsets = (const int32_t *)(values + width * HEIGHT);
    pk_simd sums[MOST_REPEATS * PARTS] = {0};
    for (int64_t k = 0; k < width; k++) {
        const pk_real *column = x + offsets[k];
        for (int part = 0; part < count * PARTS; part++)
            sums[part] += pk_load(values + k * HEIGHT + part % PARTS * PK_LANES) *
                          pk_load(column + part * PK_LANES);
    }
    for (int part = 0; part < count * PARTS; part++)
        pk_store(y + part * PK_LANES, sums[part]);
}

/* Returns how many slices it took: none, if this one stands alone. */
static inline int try_repeats(const pk_slice *slices, int64_t available, const pk_real *values,
                              const pk_real *x, pk_real *y)
{
    if (available >= MOST_REPEATS &&
        !memcmp(slices, slices + 1, (MOST_REPEATS - 1) * sizeof *slices)) {
        multiply_repeats(MOST_REPEATS, slices->width, values, x, y);
        return MOST_REPEATS;
    }
    if (available >= 2 && !memcmp(slices, slices + 1, sizeof *slices)) {
        multiply_repeats(2, slices->width, values, x, y);
        return 2;
    }
    return 0;
}
#endif

static void multiply_ragged(int64_t height, int64_t width, const pk_scalar *values,
                            const pk_scalar *x, pk_scalar *y)
{
    int64_t starts[HEIGHT + 1];
    pk_csr rows = ragged_rows(height, width, values, starts);
    PK_VARIANT(csr)((pk_range){0, height}, &rows, x, y);
}

/* rows.begin is the first row of a slice. A last slice that is short is ragged. */
void PK_VARIANT(slices)(pk_range rows, const pk_slices *A, const void *x, void *y)
{
    const pk_slice *slices = A->slices;
    const char *records = A->records;
    for (int64_t i = rows.begin; i < rows.end; i += HEIGHT) {
        pk_slice slice = slices[(uint64_t)i / HEIGHT];
        const pk_scalar *values = (const void *)(records + (size_t)slice.record * PK_SLICE_UNIT);
        const pk_scalar *from = (const pk_scalar *)x + i;
        pk_scalar *to = (pk_scalar *)y + i;
#if !PK_COMPLEX
        int taken = slice.kind != PK_SLICE_RUNS
                        ? 0
                        : try_repeats(&slices[(uint64_t)i / HEIGHT], (rows.end - i) / HEIGHT,
                                      values, from, to);
        if (taken > 0) {
            i += (taken - 1) * HEIGHT;
            continue;
        }
#endif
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
