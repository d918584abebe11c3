/* The threaded steps of set-up, composed as pykernels/_precond does, and then applied in a solve.
 */
#include "checks.h"

#include "precond/amg/amg.h"
#include "precond/compose.h"
#include "precond/factors.h"
#include "precond/jacobi.h"
#include "sparse/tuning.h"

#include <math.h>
#include <stdlib.h>

static const double NOISE = 1e-11, STRONG = 0.2, LARGEST = 3; /* bounds D^-1 A on both levels */

/* A real matrix in reverse order, and the place of each of the caller's unknowns in it. */
typedef struct {
    pk_csr A;
    int size; /* of a node */
    int32_t *position;
} reversal;

static int32_t *backwards(int64_t unknowns, int parts)
{
    int32_t *places = allocate(unknowns * parts, sizeof *places);
    for (int64_t i = 0; i < unknowns * parts; i++)
        places[i] = (int32_t)((unknowns - 1 - i / parts) * parts + i % parts);
    return places;
}

static reversal reverse(pk_context *context, const problem *system)
{
    const pk_raw_csr *raw = &system->A;
    pk_csr given = {raw->type, raw->rows, raw->cols, raw->offsets, raw->columns, raw->values};
    int parts = pk_is_complex(raw->type) ? 2 : 1;
    pk_csr real = parts == 2 ? pk_csr_real_form(context, &given) : given;
    int32_t *order = backwards(raw->rows, parts);
    pk_csr A = pk_csr_permute(context, &(pk_csr_view){&real, order, order});
    free(order);
    if (parts == 2)
        pk_csr_free(&real);
    return (reversal){A, parts * system->shape.size, backwards(raw->rows, 1)};
}

static void solve_with(pk_context *context, const problem *system, const reversal *real,
                       const pk_operator *inner)
{
    pk_operator *A = operator_of(context, &system->A, true);
    pk_operator *M = inner ? pk_adapter(context, inner, system->A.type, 1, real->position) : NULL;
    solve(context, system, A, M, 1, NULL);
    solve(context, system, A, M, 2, NULL);
    pk_operator_destroy(M);
    pk_operator_destroy(A);
}

void check_factors(pk_context *context, const problem *system)
{
    reversal real = reverse(context, system);
    double *inverses = allocate(real.A.rows, sizeof *inverses);
    double *diagonal = allocate(real.A.rows, sizeof *diagonal);
    pk_invert_blocks(context, &real.A, 1, NOISE, true, inverses);
    pk_csr_diagonal(context, &real.A, diagonal);
    for (int64_t i = 0; i < real.A.rows; i++)
        require(context, fabs(inverses[i] * diagonal[i] - 1) < 1e-14, "an inverse is wrong");

    pk_ic_report report = {0};
    pk_operator *factor = pk_incomplete_cholesky(context, &real.A, 1, NOISE, &report);
    require(context, (report.parts > 1) == (context->threads > 1), "the parts are too few");
    solve_with(context, system, &real, factor);
    pk_operator_destroy(factor);
    free(inverses);
    free(diagonal);
    free(real.position);
    pk_csr_free(&real.A);
}

/* For a constant in each of a node's unknowns. */
static pk_csr prolongator(pk_context *context, const pk_csr *A, int size)
{
    pk_csr couplings = size > 1 ? pk_amg_couplings(context, A, size) : *A;
    int32_t *aggregate_of = allocate(A->rows / size, sizeof *aggregate_of);
    int64_t aggregates = pk_amg_aggregate(context, &couplings, STRONG, aggregate_of);
    require(context, 0 < aggregates && aggregates < couplings.rows / 2, "it does not coarsen");
    double *vectors = allocate(A->rows * size, sizeof *vectors);
    for (int64_t i = 0; i < A->rows; i++)
        vectors[i * size + i % size] = 1;
    pk_amg_modes modes = {size, size, vectors, aggregate_of, aggregates};
    double *R = allocate(2 * aggregates * size * size, sizeof *R);
    double *inverse = R + aggregates * size * size;
    pk_amg_factor_modes(&modes, couplings.rows, R, inverse);
    pk_csr P = pk_amg_prolongator(context, A, &couplings, &modes, inverse, STRONG, 1 / LARGEST);
    free(R);
    free(vectors);
    free(aggregate_of);
    if (size > 1)
        pk_csr_free(&couplings);
    return P;
}

/* R A P, which must be the same when it is made again on its pattern. */
static pk_csr coarsen(pk_context *context, pk_csr R, pk_csr A, pk_csr P, int size)
{
    double *diagonal = allocate(A.rows, sizeof *diagonal);
    pk_csr_diagonal(context, &A, diagonal);
    pk_amg_factors factors = {R, A, P, size, diagonal, A.rows, NOISE};
    pk_csr coarse = pk_amg_galerkin(context, &factors), again = coarse;
    int64_t entries = pk_csr_entries(&coarse);
    double *values = allocate(entries, sizeof *values);
    again.values = values;
    pk_amg_galerkin_again(context, &factors, &again);
    for (int64_t k = 0; k < entries; k++)
        require(context, fabs(values[k] - ((const double *)coarse.values)[k]) < 1e-12,
                "the coarse matrix differs");
    free(values);
    free(diagonal);
    return coarse;
}

static pk_operator *jacobi_of(pk_context *context, const pk_csr *A)
{
    pk_raw_csr raw = {A->type,   A->rows, A->cols, pk_csr_entries(A), A->offsets, A->columns,
                      A->values, 8,       4};
    pk_operator *matrix = operator_of(context, &raw, false);
    pk_operator *jacobi = matrix ? pk_jacobi(context, matrix) : NULL;
    pk_operator_destroy(matrix);
    return jacobi;
}

/* Two levels, of which the coarse one only smooths. */
void check_multigrid(pk_context *context, const problem *system)
{
    enum { FINE, COARSE, RESTRICT, PROLONG, MATRICES };
    reversal real = reverse(context, system);
    pk_csr csr[MATRICES] = {[FINE] = real.A, [PROLONG] = prolongator(context, &real.A, real.size)};
    if (!pk_ok(context))
        return;
    csr[RESTRICT] = pk_csr_transpose(context, &csr[PROLONG]);
    csr[COARSE] = coarsen(context, csr[RESTRICT], real.A, csr[PROLONG], real.size);
    pk_operator *product[MATRICES], *jacobi[2], *cycle[2];
    for (int k = 0; k < MATRICES; k++)
        product[k] = pk_fixed_matrix(context, &csr[k], k <= COARSE, NULL);
    for (int k = COARSE; k >= FINE; k--) {
        jacobi[k] = jacobi_of(context, &csr[k]);
        pk_amg_level level = {
            .A = product[k], .jacobi = jacobi[k], .largest = LARGEST, .degree = 2};
        if (k == FINE) {
            level.R = product[RESTRICT];
            level.coarse = cycle[COARSE];
            level.P = product[PROLONG];
        }
        cycle[k] = pk_amg_cycle(context, &level);
    }
    solve_with(context, system, &real, cycle[FINE]);
    for (int k = 0; k < MATRICES; k++) {
        pk_operator_destroy(product[k]);
        pk_csr_free(&csr[k]);
    }
    for (int k = FINE; k <= COARSE; k++) {
        pk_operator_destroy(cycle[k]);
        pk_operator_destroy(jacobi[k]);
    }
    free(real.position);
}
