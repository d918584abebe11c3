/* During a solve, the work ahead is the rest of that solve at its recent rate. Between solves, it
 * is taken to be as much again as has been done. */
#include "solver/choice.h"

/* Jacobi starts fast on a rough right-hand side, so its early rates promise more than they keep. */
static const double OPTIMISM = 2;
enum { FEWEST_BEFORE_JACOBI = 32 };   /* iterations, to give up a set-up for it */
enum { FEWEST_BEFORE_ADAPTING = 32 }; /* to give up a cheap one for a thorough one */
enum { FEWEST_TO_SETTLE = 32 };       /* by when an easy system keeps its rate */
enum { FEWEST_ITERATIONS = 4 };       /* that give a rate */

/* A set-up may cost this times what has been spent. A stronger M often starts slowly. */
static double budget_factor(const pk_choice *choice)
{
    return choice->stage->kind == &pk_jacobi_kind ? 8 : 1.5;
}

static const pk_survey *survey_of(pk_context *context, pk_choice *choice)
{
    if (!choice->is_surveyed && choice->is_auto && choice->model.entries > 0)
        choice->survey = pk_survey_of(context, choice->stage->system.A);
    choice->is_surveyed = !context->failed;
    return &choice->survey;
}

/* Jacobi is known by the rate that it kept, which was an early one. */
static void consider(pk_context *context, pk_choice *choice, int index, pk_cost_query *query,
                     const pk_precond_kind **next)
{
    const pk_precond_kind *kind = pk_precond_at(index);
    pk_candidate *candidate = &choice->candidates[index];
    if (candidate->is_barred || kind == choice->stage->kind ||
        (!kind->estimate && candidate->seconds_per_digit == 0))
        return;
    pk_cost cost = {.iteration = OPTIMISM * OPTIMISM * candidate->seconds_per_digit,
                    .iterations = 8};
    if (kind->estimate)
        cost = kind->estimate(context, choice->stage->system.A, query, &candidate->cache);
    query->spent += cost.sunk;
    query->setup_budget += budget_factor(choice) * cost.sunk;
    choice->spent += cost.sunk;
    double total = pk_cost_total(cost, query);
    if (total < query->best_cost && !context->failed) {
        query->best_cost = total;
        *next = cost.setup <= query->setup_budget ? kind : NULL;
    }
}

static const pk_precond_kind *choose(pk_context *context, pk_choice *choice,
                                     const pk_precond_kind *next, pk_cost_query query)
{
    query.model = &choice->model;
    query.survey = survey_of(context, choice);
    query.setup_budget = fmax(query.setup_budget, budget_factor(choice) * query.spent);
    query.least_gain = choice->stage->kind == &pk_jacobi_kind ? 1.25 : 2;
    query.is_reused = choice->is_reused;
    for (int index = 0; choice->is_auto && index < PK_KINDS; index++)
        consider(context, choice, index, &query, &next);
    return next;
}

/* It fades as the end comes within sight. But even an easy system slows at first, and only a hard
 * one goes on halving its rate from one checkpoint to the next. */
static double optimism_of(const pk_choice *choice, pk_forecast forecast)
{
    if (choice->stage->kind != &pk_jacobi_kind)
        return 1;
    double distance = fmin(1, forecast.remaining / (8 * (double)forecast.made));
    double slowing = forecast.made < FEWEST_TO_SETTLE ? 0 : fmin(1, 2 * (1 - forecast.steadiness));
    return 1 + fmax((OPTIMISM - 1) * distance, (OPTIMISM * OPTIMISM - 1) * slowing);
}

/* The iterations that A's structure shows to lie ahead, whatever the early rate. */
static double sure_iterations(pk_context *context, pk_choice *choice, pk_forecast forecast)
{
    if (choice->stage->kind != &pk_jacobi_kind || forecast.digits < 2)
        return 0;
    double whole = survey_of(context, choice)->iterations * fmin(1, forecast.digits / 7);
    return fmax(0, whole - (double)forecast.made);
}

const pk_precond_kind *pk_choose_during_solve(pk_context *context, pk_choice *choice,
                                              int64_t columns, pk_forecast forecast)
{
    if (forecast.made < FEWEST_ITERATIONS || !(forecast.remaining > 0))
        return NULL;
    double each = pk_iteration_seconds(context, &choice->model, choice->stage, forecast.bytes);
    double sure = sure_iterations(context, choice, forecast) * each;
    double ahead = fmax(sure, optimism_of(choice, forecast) * fmin(forecast.remaining, 1e6) * each);
    pk_cost_query query = {.setups = 1,
                           .solves = (double)columns,
                           .digits = forecast.digits,
                           .best_cost = (double)columns * ahead,
                           .setup_budget = (double)columns * sure,
                           .spent = choice->spent + (double)(columns * forecast.made) * each};
    const pk_precond_kind *next = NULL;
    if (choice->stage->built.is_improvable) {
        pk_cost cost = choice->stage->kind->renewal(&choice->model, choice->stage->built.cache);
        double total = pk_cost_total(cost, &query) - choice->statistics.extra_seconds;
        bool is_worse = choice->stage->built.is_stale ||
                        choice->stage->kind->is_factor; /* than a new one, for certain */
        if (total < query.best_cost && (is_worse || forecast.made >= FEWEST_BEFORE_ADAPTING)) {
            next = choice->stage->kind;
            query.best_cost = total;
        }
        if (next && is_worse)
            return next;
    }
    if (choice->stage->kind && choice->stage->kind->is_factor) /* nothing is stronger */
        return next;
    next = choose(context, choice, next, query);
    if (next == &pk_jacobi_kind && forecast.made < FEWEST_BEFORE_JACOBI)
        next = NULL;
    if (next && choice->stage->kind && next != choice->stage->kind) {
        pk_candidate *left = &choice->candidates[pk_precond_index(choice->stage->kind)];
        left->seconds_per_digit = ahead / forecast.digits;
        left->is_barred = choice->stage->kind->estimate; /* it would have to be set up again */
    }
    return next;
}

const pk_precond_kind *pk_choose_between_solves(pk_context *context, pk_choice *choice)
{
    const pk_statistics *done = &choice->statistics;
    if (choice->stage->built.op && pk_needs_new_M(done, &choice->model, choice->stage))
        return choice->stage->kind;
    if (done->solves == 0)
        return NULL;
    return choose(context, choice, NULL,
                  (pk_cost_query){.setups = 1 + done->setups,
                                  .solves = done->solves,
                                  .digits = done->digits / done->solves,
                                  .best_cost = done->seconds,
                                  .spent = choice->spent});
}

const pk_precond_kind *pk_choose_factor(pk_context *context, pk_choice *choice, double seconds)
{
    const pk_precond_kind *kind = &pk_cholesky_kind;
    pk_candidate *candidate = &choice->candidates[pk_precond_index(kind)];
    if (choice->stage->kind == kind)
        return choice->stage->built.is_improvable ? kind : NULL;
    if (!choice->is_auto || candidate->is_barred)
        return NULL;
    pk_cost_query query = {.model = &choice->model,
                           .setups = 1,
                           .solves = 1,
                           .best_cost = seconds,
                           .spent = seconds / 4,
                           .setup_budget = seconds,
                           .least_gain = 1,
                           .is_reused = true};
    pk_cost cost = kind->estimate(context, choice->stage->system.A, &query, &candidate->cache);
    return pk_cost_total(cost, &query) <= seconds && !context->failed ? kind : NULL;
}
