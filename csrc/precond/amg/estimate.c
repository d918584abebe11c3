/* What multigrid would cost. Its set-up and its cycle follow A's size. Its iterations depend on how
 * far A is from a diffusion. */
#include "precond/amg/estimate.h"

#include "precond/amg/cache.h"

static const double PRODUCTS_PER_ITERATION = 4.5;

pk_cost pk_amg_renewal(const pk_model *model, const pk_precond_cache *cache)
{
    const pk_amg_cache *self = (const pk_amg_cache *)cache;
    bool adapts = self && (self->is_unadapted || self->slow_errors);
    double work = (adapts ? 4 : 1) * (50e-9 * model->entries + 350e-9 * model->rows);
    return (pk_cost){.setup = pk_seconds_to_start(model) + work / model->threads,
                     .iteration = PRODUCTS_PER_ITERATION * model->product +
                                  pk_seconds_to_move(model, 0, PK_CYCLE_STEPS / 2.0),
                     .iterations = adapts ? 60 : 12};
}

pk_cost pk_amg_estimate(pk_context *context, const pk_operator *A, const pk_cost_query *query,
                        pk_precond_cache **cache)
{
    (void)context, (void)A, (void)cache;
    const pk_survey *survey = query->survey;
    pk_cost cost = pk_amg_renewal(query->model, NULL);
    cost.iterations += 8 + 120 * survey->unlike_signs + 800 * pow(survey->blind_rows, 2);
    return query->model->entries > 0 ? cost : PK_NEVER;
}
