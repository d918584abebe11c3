/* The storage that product kernels read. sparse/ builds it. */
#ifndef PK_FORMATS_H
#define PK_FORMATS_H

#include "core/types.h"

/* Compressed rows. Past pk_csr_check, the columns of each row increase. */
typedef struct {
    pk_type type;
    int64_t rows, cols;
    const int64_t *offsets;
    const int32_t *columns;
    const void *values;
} pk_csr;

/* Those of a rank's rows that have entries in other ranks' columns. */
typedef struct {
    const int32_t *rows;
    pk_csr outer; /* those entries; its columns index `ghosts` */
    pk_csr inner; /* the rest of these rows, kept in single precision only */
    const void *ghosts;
} pk_border;

/* Row after row. */
typedef struct {
    pk_type type;
    int64_t rows, cols;
    const void *values;
} pk_dense;

/* A slice is as many rows as a cache line holds reals, stored column by column so that each row is
 * a SIMD lane. Its record is the values, then the columns as offsets from its first row. */
typedef enum {
    PK_SLICE_RUNS,   /* int32 offset[width]: lane l reads offset + l, with no gather */
    PK_SLICE_NEAR,   /* int16 offset[width][height] */
    PK_SLICE_FAR,    /* int32 offset[width][height] */
    PK_SLICE_RAGGED, /* row after row: int32 offset[width], then int32 length[height] */
} pk_slice_kind;

enum { PK_SLICE_UNIT = 32 };

typedef struct {
    uint32_t record; /* in units; equal slices share one */
    uint32_t width : 30;
    uint32_t kind : 2;
} pk_slice;

typedef struct {
    pk_slice *slices;
    char *records;
} pk_slices;

/* The lower half of a real symmetric matrix: values[k * stride + i] is entry (i, i - offsets[k]).
 */
enum { PK_MAX_DIAGONALS = 16 };

typedef struct {
    int64_t n, stride;
    int count;
    int32_t offsets[PK_MAX_DIAGONALS]; /* increasing from 0 */
    void *values;
} pk_diagonals;

/* The lower half of a real symmetric matrix, as compressed rows of size x size blocks. A block is
 * stored row after row, and the one on the diagonal is whole and last. */
typedef struct {
    int size;
    int64_t *offsets;
    int32_t *columns;
    void *values;
} pk_blocks;

static inline int pk_slice_height(pk_type type)
{
    return pk_is_single(type) ? 16 : 8;
}

#endif
