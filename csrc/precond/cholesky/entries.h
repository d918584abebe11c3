/* A as a factorisation reads it: real and symmetric, with a positive diagonal, all on rank 0. The
 * other ranks get a matrix of no rows. */
#ifndef PK_ENTRIES_OF_FACTOR_H
#define PK_ENTRIES_OF_FACTOR_H

#include "factor/cholesky.h"
#include "precond/problem.h"

typedef struct {
    pk_problem problem; /* for a dense A, only its type, sign and noise */
    pk_share own;       /* of the real unknowns */
    pk_rows gathered;
    pk_csr whole;
    double *scale, *evened;
    pk_symmetric A; /* it points into the rest */
} pk_entries;

/* Where A differs most from its transpose, if that is by more than rounding. */
typedef struct {
    double gap; /* relative to the diagonal; or 0 */
    int64_t row, column;
} pk_asymmetry;

/* Collective. */
void pk_entries_read(pk_context *context, const pk_operator *A, const pk_precond_options *options,
                     pk_entries *out);

/* Of a sparse pair that differs, both become the smaller. That drops the columns which were kept
 * beside a boundary value's identity row. Of a dense pair, the lower one is read. */
pk_asymmetry pk_entries_even_out(pk_context *context, pk_entries *entries);

uint64_t pk_entries_hash_pattern(const pk_entries *entries);

/* All but the problem. */
void pk_entries_free(pk_entries *entries);

#endif
