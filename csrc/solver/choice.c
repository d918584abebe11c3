/* Each kind in the registry prices the work ahead, and the cheapest is taken. That is done once
 * before the first iteration, from a survey of A, and again if the iteration proves slower than
 * what is left to try. The way leads only from a weaker M to a stronger. */
#include "solver/choice.h"

#include "precond/fitted.h"

/* A hard system starts as fast as an easy one, but its end recedes from each checkpoint to the
 * next. It is taken to go on receding for so many more, and to lie at least as far as the start.
 * BiCGStab's end recedes on easy systems too, and then comes back. */
static const double RECEDING = 3;
static const double BLIND_DISTANCE =
    16;                         /* times further, if it recedes and the survey saw nothing */
enum { FEWEST_ITERATIONS = 4 }; /* that give a rate */

const pk_krylov_method *pk_choose_method(const pk_choice *choice, const pk_precond_kind *kind)
{
    if (choice->named_method)
        return choice->named_method;
    if (!(kind && kind->is_general) && pk_minres_method.serves & choice->symmetry)
        return choice->symmetry == PK_MAY_BE_DEFINITE ? &pk_cg_method : &pk_minres_method;
    return kind && kind->is_factor ? &pk_gmres_method : &pk_bicgstab_method;
}

static bool suits(const pk_context *context, const pk_choice *choice, const pk_precond_kind *kind)
{
    return kind->estimate && kind->suits & choice->symmetry &&
           (!kind->is_general || pk_choose_method(choice, kind)->serves == PK_ANY_SYMMETRY) &&
           !pk_precond_unmet_needs(context, kind, choice->stage->system.A);
}

static const pk_survey *survey_of(pk_context *context, pk_choice *choice)
{
    if (!choice->is_surveyed)
        choice->survey = pk_survey_of(context, choice->stage->system.A);
    if (choice->seen.has_zero_diagonal) /* so nothing that is built on the diagonal will do */
        choice->survey.eigenvalue = DBL_EPSILON;
    choice->is_surveyed = !context->failed;
    return &choice->survey;
}

static const pk_precond_kind *cheapest(pk_context *context, pk_choice *choice,
                                       const pk_precond_kind *best, pk_cost_query query)
{
    const pk_precond_kind *present = choice->stage->kind;
    if (!choice->is_auto || (present && present->is_factor))
        return best;
    query.model = &choice->model;
    query.survey = survey_of(context, choice);
    query.is_reused |= choice->is_reused || query.solves > PK_FEW_SOLVES;
    for (int index = 0; index < PK_KINDS && !context->failed; index++) {
        const pk_precond_kind *kind = pk_precond_at(index);
        pk_candidate *candidate = &choice->candidates[index];
        if (!suits(context, choice, kind) || candidate->is_barred || kind == present ||
            (query.needs_factor && !kind->is_factor))
            continue;
        pk_cost cost = kind->estimate(context, choice->stage->system.A, &query, &candidate->cache);
        if (pk_cost_total(cost, &query) < query.best_cost) {
            query.best_cost = pk_cost_total(cost, &query);
            best = kind;
        }
    }
    return context->failed ? NULL : best;
}

/* BiCGStab needs about as many products as CG, and so many more for each unit of skewness. */
static const double SKEW_PENALTY = 3;

static double jacobi_iterations(pk_context *context, pk_choice *choice, double digits)
{
    if (!choice->is_auto || choice->stage->kind != &pk_jacobi_kind)
        return 0;
    const pk_survey *survey = survey_of(context, choice);
    double products = PK_JACOBI_ITERATIONS * survey->coupling / sqrt(survey->eigenvalue);
    if (choice->symmetry == PK_UNSYMMETRIC)
        products *= PK_BOUNDED * (1 + SKEW_PENALTY * survey->skewness);
    return products / choice->stage->method->products * digits / 8;
}

const pk_precond_kind *pk_choose_first(pk_context *context, pk_choice *choice, int64_t columns,
                                       double digits)
{
    double each = jacobi_iterations(context, choice, digits) * choice->stage->method->products *
                  choice->model.product;
    pk_cost_query query = {.setups = 1,
                           .solves = (double)columns,
                           .digits = digits,
                           .best_cost = (double)columns * each};
    return each > 0 ? cheapest(context, choice, NULL, query) : NULL;
}

const pk_precond_kind *pk_choose_during_solve(pk_context *context, pk_choice *choice,
                                              int64_t columns, pk_forecast forecast)
{
    const pk_stage *stage = choice->stage;
    double made = (double)forecast.made;
    if (forecast.made < FEWEST_ITERATIONS || !(forecast.remaining > 0))
        return NULL;
    double growth = stage->method == &pk_bicgstab_method ? 1 : forecast.growth;
    double blind = growth > 1 ? choice->survey.blind_rows : 0;
    double ahead =
        fmax(made * (1 + BLIND_DISTANCE * blind), forecast.remaining * pow(growth, RECEDING));
    if (forecast.digits >= 2) /* the smoothest errors may not matter to fewer */
        ahead = fmax(ahead, jacobi_iterations(context, choice, forecast.digits) - made);
    ahead *= pk_iteration_seconds(context, &choice->model, stage, forecast.bytes);
    pk_cost_query query = {.setups = 1,
                           .solves = (double)columns,
                           .digits = forecast.digits,
                           .best_cost = (double)columns * ahead};
    if (stage->built.is_improvable) {
        pk_cost renewal = stage->kind->renewal(&choice->model, stage->built.cache);
        if (pk_cost_total(renewal, &query) - choice->statistics.extra_seconds < query.best_cost)
            return stage->kind;
    }
    return cheapest(context, choice, NULL, query);
}

/* The work ahead is taken to be as much again as has been done. */
const pk_precond_kind *pk_choose_between_solves(pk_context *context, pk_choice *choice)
{
    const pk_statistics *done = &choice->statistics;
    if (choice->stage->built.op && pk_needs_new_M(done, &choice->model, choice->stage))
        return choice->stage->kind;
    if (done->solves == 0)
        return NULL;
    return cheapest(context, choice, NULL,
                    (pk_cost_query){.setups = 1 + done->setups,
                                    .solves = done->solves,
                                    .digits = done->digits / done->solves,
                                    .best_cost = done->seconds});
}

const pk_precond_kind *pk_choose_factor(pk_context *context, pk_choice *choice, double seconds)
{
    const pk_stage *stage = choice->stage;
    if (stage->kind && stage->kind->is_factor)
        return stage->built.is_improvable ? stage->kind : NULL;
    return cheapest(context, choice, NULL,
                    (pk_cost_query){.setups = 1,
                                    .solves = 1,
                                    .best_cost = seconds,
                                    .is_reused = true,
                                    .needs_factor = true});
}
