/* What the dense kernels of a supernodal factor work on. They are for real types. */
#ifndef PK_SUPERNODAL_H
#define PK_SUPERNODAL_H

#include "core/types.h"

enum {
    PK_WIDEST = 128, /* columns of a supernode */
    PK_BLOCK_ROWS =
        240, /* so that a work block and its packed source stay in the second-level cache */
    PK_ROW_PADDING =
        32 /* reals that may be read past a row's end; a multiple of any tile's width */
};

/* Some rows of a supernode of L, each of `width` values. The diagonal holds its inverses. */
typedef struct {
    void *values;
    const int32_t *rows; /* their numbers */
    int width;
    int64_t count;
} pk_supernode_block;

/* A supernode block while it takes its updates. Each row has room for whole tiles. */
typedef struct {
    void *values;
    int stride;
    int32_t first;        /* column */
    const int32_t *place; /* here, of each row of L that it has */
    void *packed;         /* room for PK_WIDEST (PK_WIDEST + PK_ROW_PADDING) reals */
} pk_work_block;

/* A pivot that is at most `least` is fatal. But one of the last two, which a complex pivot fills,
 * becomes 1 if it is above `least_last`. */
typedef struct {
    double least, least_last;
    bool *has_replaced; /* is set if a pivot was taken for zero */
} pk_pivoting;

#endif
