/* The storage that product kernels read. sparse/ builds it. */
#ifndef PK_FORMATS_H
#define PK_FORMATS_H

#include "core/codes.h"
#include "core/types.h"

/* Compressed rows. Past pk_csr_check, the columns of each row increase. */
typedef struct {
    pk_type type;
    int64_t rows, cols;
    const int64_t *offsets;
    const int32_t *columns;
    const void *values;
} pk_csr;

/* A rank's stretch of `total` items, which are numbered rank after rank. */
typedef struct {
    int64_t first, count, total;
} pk_share;

/* A rank's rows of a matrix. Its columns are the rank's own, and then the ghosts: other ranks'. */
typedef struct {
    pk_csr csr;
    pk_share own;          /* of the columns */
    const int64_t *ghosts; /* their global numbers, increasing */
    bool owns_pattern;     /* the offsets, columns and ghosts are from pk_alloc, and go with it */
    bool owns_values;
} pk_rows;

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

typedef struct {
    pk_slice *slices;
    char *records;
} pk_slices;

/* Slices of PK_WARP rows, on a device. */
typedef struct {
    int64_t rows, bytes;
    pk_slices storage;
} pk_warp_slices;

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

/* On a CPU: as many rows as a cache line holds reals. */
static inline int pk_slice_height(pk_type type)
{
    return pk_is_single(type) ? 16 : 8;
}

#endif
