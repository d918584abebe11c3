/* The supernodal structure of a triangular factor L. It depends on a symmetric pattern alone, so it
 * serves any factorisation that pivots only inside a supernode. */
#ifndef PK_ANALYSIS_H
#define PK_ANALYSIS_H

#include "factor/ordering/ordering.h"

/* Consecutive columns with one pattern, stored row after row: the diagonal block, then the rest. */
typedef struct {
    int32_t first, width, height;
    int32_t inside;       /* how many of its rows lie before the trunk */
    int32_t descendants;  /* the columns in its subtree */
    int64_t rows, values; /* where its own start */
} pk_supernode;

/* The source's rows from `begin` to `end` are columns of the supernode that this updates. */
typedef struct {
    int32_t source, begin, end;
} pk_update;

/* Whole subtrees, which need nothing from outside. */
typedef struct {
    pk_range supernodes;
    double entries;
    int part; /* of a solve's work */
} pk_branch;

typedef struct {
    _Atomic int sharers; /* its owners, beyond the first */
    uint64_t pattern;    /* a hash of A's */
    pk_order_method method;
    double entries, flops; /* without the zeros that supernodes store */

    int64_t n;
    int32_t *order, *position; /* column j of L is A's order[j] */
    int32_t count;
    pk_supernode *supernodes;
    int32_t *rows;
    int64_t stored;
    int64_t *first_update; /* of each supernode, and an end */
    pk_update *updates;

    /* The branches, largest first; and after them the trunk, which threads work on together. */
    pk_branch *branches;
    int branch_count, parts;
    int32_t trunk, trunk_column;
} pk_analysis;

pk_analysis *pk_analyse(pk_context *context, const pk_ordering *ordering);
void pk_analysis_destroy(pk_analysis *analysis);

#endif
