/* B = R P A Q C, which is A with large entries on or beside the diagonal, and none far above 1.
 * Its first pivots are singletons, and the rest of it is the core. */
#ifndef PK_ARRANGEMENT_H
#define PK_ARRANGEMENT_H

#include "factor/analysis.h"

enum { PK_ROWS, PK_COLUMNS }; /* the two sides, which a transposition exchanges */

typedef struct {
    _Atomic int sharers; /* its owners, beyond the first */
    uint64_t pattern;    /* a hash of A's */
    bool is_symmetric;   /* so both sides are alike, and nothing is peeled */
    bool is_plain;       /* A's diagonal stays, and gave the scales */
    int64_t n, peeled;
    int64_t spare_row;     /* one that A's pattern cannot match, so A is singular; or -1 */
    int32_t *order[2];     /* A's row, and its column, for each of B's */
    int32_t *position;     /* in B, of each of A's columns */
    double *scale[2];      /* R and C: powers of two, in B's order */
    bool *joins;           /* the columns that are a pivot with the one before; or NULL */
    bool *is_multiplier;   /* of a saddle point, whose zeros stay on the diagonal; or NULL */
    pk_analysis *analysis; /* of the core, for the caller to make */
} pk_arrangement;

/* A saddle point is only scaled, if that is allowed: its order is left to make good pivots. NULL
 * after any error. */
pk_arrangement *pk_arrange(pk_context *context, const pk_csr *A, bool is_symmetric,
                           bool allows_saddle);
void pk_arrangement_destroy(pk_arrangement *arrangement);

/* An order of the core; otherwise as pk_ordering_of. */
pk_ordering pk_order_core(pk_context *context, const pk_arrangement *arrangement, const pk_csr *A,
                          pk_effort most, double useful_flops);

/* saddle.c. The same, where each multiplier comes late enough to have a pivot. */
pk_ordering pk_order_saddle_point(pk_context *context, const pk_arrangement *arrangement,
                                  const pk_csr *A, pk_effort most, double useful_flops);

/* B, in double precision, from any A of the same pattern. Its rows are not sorted. */
pk_csr pk_arranged(pk_context *context, const pk_arrangement *arrangement, const pk_csr *A);

#endif
