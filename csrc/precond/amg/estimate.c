/* What multigrid would cost. Its set-up and its cycle follow A's size. Its iterations depend on how
 * far A is from a diffusion, whose couplings are all negative and together at most the diagonal. */
#include "precond/amg/estimate.h"

#include "core/memory.h"
#include "sparse/rows.h"

enum { SAMPLES = 1000 };
static const double PRODUCTS_PER_ITERATION = 6;
static const double EXCESS_WEIGHT = 4; /* it shows that the constants are not smooth at all */

typedef struct {
    pk_precond_cache base;
    double unfit_share;
} survey;

static void destroy(pk_precond_cache *cache)
{
    pk_free(cache);
}

/* The mean share of a row's couplings that have the sign of its diagonal, or else outweigh it. */
static double unfit_share(pk_context *context, const pk_operator *op)
{
    pk_rows rows = op->local_rows(op, context);
    const pk_csr *A = &rows.csr;
    double totals[3] = {0}; /* of the shares, and their count */
    for (int64_t sample = 0; pk_ok(context) && sample < pk_min(SAMPLES, A->rows); sample++) {
        int64_t i = (int64_t)(pk_hash(sample) % (uint64_t)A->rows);
        double positive = 0, all = 0, diagonal = 0;
        for (int64_t k = A->offsets[i]; k < pk_min(A->offsets[i + 1], A->offsets[i] + 1000); k++) {
            pk_number value = pk_get(A->type, A->values, k);
            diagonal = A->columns[k] == i ? value.re : diagonal;
            positive += A->columns[k] == i ? 0 : fmax(value.re, 0) + fabs(value.im) / 2;
            all += A->columns[k] == i ? 0 : fabs(value.re) + fabs(value.im);
        }
        positive = diagonal < 0 ? all - positive : positive;
        double excess = fmax(0, all - 2 * positive - fabs(diagonal));
        totals[0] += all > 0 ? (positive + EXCESS_WEIGHT * excess) / all : 0;
        totals[1] += all > 0;
    }
    pk_rows_free(&rows);
    pk_add_ranks(context, totals, 2);
    return totals[0] / fmax(1, totals[1]);
}

pk_cost pk_amg_renewal(const pk_model *model, const pk_precond_cache *cache)
{
    (void)cache;
    double work = 45e-9 * model->entries + 300e-9 * model->rows;
    return (pk_cost){.setup = pk_seconds_to_start(model) + work / model->threads,
                     .iteration = PRODUCTS_PER_ITERATION * model->product +
                                  pk_seconds_to_move(model, 0, PK_CYCLE_STEPS / 2.0),
                     .iterations = 12};
}

pk_cost pk_amg_estimate(pk_context *context, const pk_operator *A, const pk_inquiry *inquiry,
                        pk_precond_cache **cache)
{
    pk_cost cost = pk_amg_renewal(inquiry->model, NULL);
    if (inquiry->model->entries == 0)
        return PK_NEVER;
    if (pk_cost_total(cost, inquiry) >= inquiry->worth)
        return cost;
    if (!*cache) {
        survey *made = pk_alloc(context, 1, sizeof *made);
        double share = unfit_share(context, A);
        if (made)
            *made = (survey){{destroy}, share};
        *cache = (pk_precond_cache *)made;
    }
    cost.iterations += *cache ? 150 * ((const survey *)*cache)->unfit_share : 0;
    return cost;
}
