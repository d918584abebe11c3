/* P S A S P^T = L L^T, where S brings the diagonal near 1 by powers of two. */
#ifndef PK_FACTOR_CHOLESKY_H
#define PK_FACTOR_CHOLESKY_H

#include "core/operator.h"
#include "factor/analysis.h"

#include <math.h>

/* A real symmetric matrix with a positive diagonal, on this rank. */
typedef struct {
    int64_t n;
    const pk_csr *sparse;  /* in double; or else: */
    const pk_dense *dense; /* of any type. If that is complex, its real form is meant. */
    double sign;           /* of the dense one */
    const double *scale;   /* S */
    bool is_uneven;        /* so each pair of the dense one stands for its pk_evened */
} pk_symmetric;

typedef struct {
    pk_type type;         /* of L */
    double shift;         /* is added to the scaled diagonal */
    double least_pivot;   /* one that is no greater is fatal */
    bool may_be_singular; /* so a root's last pivots, on which nothing depends, may be zero */
} pk_factor_options;

typedef struct {
    _Atomic int sharers; /* its owners, beyond the first */
    pk_analysis *analysis;
    pk_type type;
    void *values;
    double *scale;           /* in L's order */
    _Atomic bool is_altered; /* by a shift, or by a replaced pivot */
} pk_factor;

static inline double pk_dense_real_entry(const pk_dense *A, int64_t i, int64_t j)
{
    if (!pk_is_complex(A->type))
        return pk_get(A->type, A->values, i * A->cols + j).re;
    pk_number value = pk_get(A->type, A->values, i / 2 * A->cols + j / 2);
    return i % 2 == j % 2 ? value.re : i % 2 ? value.im : -value.im;
}

/* Of a relative difference. Entries may have been made in single precision, whatever their type is
 * now. */
static inline bool pk_is_rounding(double gap)
{
    return gap <= 16 * FLT_EPSILON;
}

/* The one value for a_ij and a_ji: their mean, unless the row with the lighter diagonal would feel
 * the change. Then that row keeps its own, and the change is small beside the heavier one. */
static inline double pk_evened(double a_ij, double a_ji, double scale_i, double scale_j)
{
    double mean = a_ij / 2 + a_ji / 2, gap = fabs(a_ij - a_ji);
    double lighter = scale_i > scale_j ? scale_i : scale_j;
    if (scale_i == scale_j || pk_is_rounding(gap * lighter * lighter) ||
        pk_is_rounding(gap / fabs(mean)))
        return mean;
    return scale_i > scale_j ? a_ij : a_ji;
}

/* cholesky.c. NULL after an error; and after a fatal pivot, whose row of A is then left in `row`.
 */
pk_factor *pk_cholesky_factorise(pk_context *context, pk_analysis *analysis, const pk_symmetric *A,
                                 pk_factor_options options, int64_t *row);
double pk_factor_log_determinant(const pk_factor *factor);
void pk_factor_destroy(pk_factor *factor);

/* cholesky_solve.c. y = A^-1 x in double, on the host, with a workspace of its own. */
pk_operator *pk_factor_inverse(pk_context *context, pk_factor *factor);

/* y = A^-1 x for `count` columns, which x and y hold row after row. They may be one array. */
void pk_factor_solve_columns(pk_context *context, pk_factor *factor, int64_t count, const double *x,
                             double *y);

static inline pk_supernode_block pk_rows_of(const pk_factor *factor, const pk_supernode *node,
                                            int64_t begin, int64_t end)
{
    return (pk_supernode_block){
        .values = pk_at(factor->type, factor->values, node->values + begin * node->width),
        .rows = factor->analysis->rows + node->rows + begin,
        .width = node->width,
        .count = end - begin};
}

#endif
