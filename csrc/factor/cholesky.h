/* P S A S P^T = L L^T, where S brings the diagonal near 1 by powers of two. */
#ifndef PK_FACTOR_CHOLESKY_H
#define PK_FACTOR_CHOLESKY_H

#include "factor/factor.h"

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

#endif
