/* A sparse row being summed, with `width` numbers in each of its columns. */
#ifndef PK_ACCUMULATOR_H
#define PK_ACCUMULATOR_H

#include "core/memory.h"
#include "sparse/builder.h"

typedef struct {
    int32_t *slot_of; /* each column's slot, counted from 1; or 0 */
    uint64_t *keys;   /* each slot's column, and the slot */
    double *sums;
    int64_t count;
} pk_accumulator;

/* Only the pages that a row reaches are ever touched. `sums` is NULL on failure. */
static inline pk_accumulator pk_accumulator_create(pk_context *context, int64_t columns, int width)
{
    pk_accumulator row = {.slot_of = pk_alloc_zeros(context, columns, sizeof(int32_t))};
    row.keys = pk_alloc(context, columns, sizeof *row.keys);
    row.sums = pk_alloc(context, columns * width, sizeof *row.sums);
    return row;
}

static inline void pk_accumulator_free(pk_accumulator *row)
{
    pk_free(row->slot_of);
    pk_free(row->keys);
    pk_free(row->sums);
}

/* The sums of a column, which start at zero. */
PK_SPECIALISED double *pk_accumulator_at(pk_accumulator *row, int32_t column, int width)
{
    int64_t slot = row->slot_of[column] - 1;
    if (slot < 0) {
        slot = row->count++;
        row->slot_of[column] = (int32_t)row->count;
        row->keys[slot] = pk_key(column, slot);
        for (int k = 0; k < width; k++)
            row->sums[slot * width + k] = 0;
    }
    return row->sums + slot * width;
}

static inline int32_t pk_accumulator_column(const pk_accumulator *row, int64_t k)
{
    return (int32_t)(row->keys[k] >> 32);
}

static inline double *pk_accumulator_sums(const pk_accumulator *row, int64_t k, int width)
{
    return row->sums + (int64_t)(uint32_t)row->keys[k] * width;
}

static inline void pk_accumulator_clear(pk_accumulator *row)
{
    for (int64_t k = 0; k < row->count; k++)
        row->slot_of[pk_accumulator_column(row, k)] = 0;
    row->count = 0;
}

#endif
