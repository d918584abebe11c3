/* What the dense kernels of a sparse Cholesky factor work on. They are for real types. */
#ifndef PK_SUPERNODAL_H
#define PK_SUPERNODAL_H

#include "core/types.h"

enum {
    PK_WIDEST = 128,     /* columns of a supernode */
    PK_FRONT_ROWS = 240, /* so that a front and a packed block stay in the second-level cache */
    PK_ROW_PADDING =
        32 /* reals that may be read past a row's end; a multiple of any tile's width */
};

/* Some rows of a supernode of L, each of `width` values. The diagonal holds its inverses. */
typedef struct {
    void *values;
    const int32_t *rows; /* their numbers */
    int width;
    int64_t count;
} pk_trapezium;

/* Some rows of a supernode in the making. Each has room for whole tiles. */
typedef struct {
    void *values;
    int stride;
    int32_t first;        /* column */
    const int32_t *place; /* here, of each row of L that it has */
    void *packed;         /* room for PK_WIDEST (PK_WIDEST + PK_ROW_PADDING) reals */
} pk_front;

/* A pivot that is at most `least` is fatal. But one of the last two, which a complex pivot fills,
 * becomes 1 if it is above `least_last`. */
typedef struct {
    double least, least_last;
} pk_pivoting;

#endif
