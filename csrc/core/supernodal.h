/* What the dense kernels of a supernodal factor work on. */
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
    const void *D; /* the supernode's part of it; or NULL */
} pk_supernode_block;

/* A supernode block while it takes its updates. Each row has room for whole tiles. */
typedef struct {
    void *values;
    int stride;
    int32_t first;        /* column */
    const int32_t *place; /* here, of each row of L that it has */
    void *packed; /* room for PK_WIDEST (PK_WIDEST + PK_ROW_PADDING) scalars; twice, if complex */
    bool is_hermitian; /* so the transposed factor of each product is conjugated */
} pk_work_block;

/* A pivot that is at most `least` is fatal. But one of the last two becomes 1 if it is above
 * `least_last`. */
typedef struct {
    double least, least_last;
    bool *has_replaced; /* is set if a pivot was taken for zero */
} pk_pivoting;

/* In a matrix whose largest entries are near 1, a pivot under the first is taken for zero. The
 * second, sqrt(eps), makes the change of the matrix as small as the growth of its rounding. */
#define PK_TINY_PIVOT 0x1p-43
#define PK_SUBSTITUTE_PIVOT 0x1p-26

/* Where the factors of a supernode's diagonal block go, if it is pivoted. D and its inverse have
 * two scalars for each column: the diagonal entry, and the one below it, which is zero unless a
 * 2 x 2 pivot starts there. */
typedef struct {
    int width;
    bool is_hermitian;
    void *L, *W;
    uint8_t *swaps; /* step k exchanges k and swaps[k] */
    void *D, *inverse;
} pk_diagonal_block;

#endif
