/* When to leave a preconditioner for another, or for a new one of its kind.
 *
 * During a solve, the work ahead is the rest of that solve at its recent rate. Between solves, it
 * is taken to be as much again as has been done. */
#include "solver/stages.h"

/* Jacobi starts fast on a rough right-hand side, so its early rates promise more than they keep. */
static const double OPTIMISM = 2;
static const double USUAL_PACE = 1.5; /* of a new multigrid, in iterations for a digit */
enum { FEWEST_BEFORE_JACOBI = 32 };   /* iterations, to give up a set-up for it */
enum { FEWEST_BEFORE_ADAPTING = 32 }; /* to give up a hasty one for a thorough one */
enum { FEWEST_TO_SETTLE = 32 };       /* by when an easy system keeps its rate */
enum { FEWEST_ITERATIONS = 4 };       /* that give a rate */

static bool is_renewable(const pk_plan *plan)
{
    return plan->built.is_improvable;
}

bool pk_has_choice(const pk_plan *plan)
{
    return plan->is_auto || is_renewable(plan);
}

/* Of an iteration that moves these bytes on this rank. */
static double iteration_seconds(pk_context *context, pk_plan *plan, int64_t bytes)
{
    const pk_operator *M = plan->system.M;
    double own = M && !M->inverse_diagonal ? (double)M->bytes : 0;
    double totals[3] = {(double)bytes - own, own};
    pk_add_ranks(context, totals, 2);
    plan->model.product = pk_seconds_to_move(&plan->model, totals[0], 3);
    if (totals[1] == 0)
        return plan->model.product;
    return plan->model.product +
           (plan->kind && plan->kind->is_factor
                ? pk_seconds_on_one_host(&plan->model, totals[1])
                : pk_seconds_to_move(&plan->model, totals[1], PK_CYCLE_STEPS));
}

/* A set-up may cost this times what has been spent. A stronger M often starts slowly. */
static double budget_factor(const pk_plan *plan)
{
    return plan->kind == &pk_jacobi_kind ? 8 : 1.5;
}

static const pk_survey *survey_of(pk_context *context, pk_plan *plan)
{
    if (!plan->is_surveyed && plan->is_auto && plan->model.entries > 0)
        plan->survey = pk_survey_of(context, plan->system.A);
    plan->is_surveyed = !context->failed;
    return &plan->survey;
}

/* Jacobi is known by the pace that it kept, which was an early one. */
static void consider(pk_context *context, pk_plan *plan, int index, pk_cost_query *query)
{
    const pk_precond_kind *kind = pk_precond_at(index);
    pk_candidate *candidate = &plan->candidates[index];
    if (candidate->is_barred || kind == plan->kind || (!kind->estimate && candidate->pace == 0))
        return;
    pk_cost cost = {.iteration = OPTIMISM * OPTIMISM * candidate->pace, .iterations = 8};
    if (kind->estimate)
        cost = kind->estimate(context, plan->system.A, query, &candidate->cache);
    query->spent += cost.sunk;
    query->setup_budget += budget_factor(plan) * cost.sunk;
    plan->spent += cost.sunk;
    double total = pk_cost_total(cost, query);
    if (total < query->best_cost && !context->failed) {
        query->best_cost = total;
        plan->next = cost.setup <= query->setup_budget ? kind : NULL;
    }
}

static void choose(pk_context *context, pk_plan *plan, pk_cost_query query)
{
    query.model = &plan->model;
    query.survey = survey_of(context, plan);
    query.setup_budget = fmax(query.setup_budget, budget_factor(plan) * query.spent);
    query.least_gain = plan->kind == &pk_jacobi_kind ? 1.25 : 2;
    query.is_reused = plan->options.expects_updates;
    for (int index = 0; plan->is_auto && index < PK_KINDS; index++)
        consider(context, plan, index, &query);
}

/* It fades as the end comes within sight. But even an easy system slows at first, and only a hard
 * one goes on halving its rate from one checkpoint to the next. */
static double optimism_of(const pk_plan *plan, pk_forecast forecast)
{
    if (plan->kind != &pk_jacobi_kind)
        return 1;
    double distance = fmin(1, forecast.remaining / (8 * (double)forecast.made));
    double slowing = forecast.made < FEWEST_TO_SETTLE ? 0 : fmin(1, 2 * (1 - forecast.steadiness));
    return 1 + fmax((OPTIMISM - 1) * distance, (OPTIMISM * OPTIMISM - 1) * slowing);
}

/* The iterations that A's structure shows to lie ahead, whatever the early rate. */
static double sure_iterations(pk_context *context, pk_plan *plan, pk_forecast forecast)
{
    if (plan->kind != &pk_jacobi_kind || forecast.digits < 2)
        return 0;
    double whole = survey_of(context, plan)->iterations * fmin(1, forecast.digits / 7);
    return fmax(0, whole - (double)forecast.made);
}

bool pk_choose_during_solve(pk_context *context, pk_plan *plan, int64_t columns,
                            pk_forecast forecast)
{
    if (forecast.made < FEWEST_ITERATIONS || !(forecast.remaining > 0))
        return false;
    double each = iteration_seconds(context, plan, forecast.bytes);
    double sure = sure_iterations(context, plan, forecast) * each;
    double ahead = fmax(sure, optimism_of(plan, forecast) * fmin(forecast.remaining, 1e6) * each);
    pk_cost_query query = {.setups = 1,
                           .solves = (double)columns,
                           .digits = forecast.digits,
                           .best_cost = (double)columns * ahead,
                           .setup_budget = (double)columns * sure,
                           .spent = plan->spent + (double)(columns * forecast.made) * each};
    if (is_renewable(plan)) {
        pk_cost cost = plan->kind->renewal(&plan->model, plan->built.cache);
        double total = pk_cost_total(cost, &query) - plan->ledger.wear;
        bool is_worse =
            plan->built.is_stale || plan->kind->is_factor; /* than a new one, for certain */
        if (total < query.best_cost && (is_worse || forecast.made >= FEWEST_BEFORE_ADAPTING)) {
            plan->next = plan->kind;
            query.best_cost = total;
        }
        if (plan->next && is_worse)
            return true;
    }
    choose(context, plan, query);
    if (plan->next == &pk_jacobi_kind && forecast.made < FEWEST_BEFORE_JACOBI)
        plan->next = NULL;
    if (plan->next && plan->kind && plan->next != plan->kind) {
        pk_candidate *left = &plan->candidates[pk_precond_index(plan->kind)];
        left->pace = ahead / forecast.digits;
        left->is_barred = plan->kind->estimate; /* it would have to be set up again */
    }
    return plan->next;
}

bool pk_plan_needs_new_M(const pk_plan *plan)
{
    if (pk_is_mixed(plan))
        plan = plan->single;
    const pk_precond_kind *kind = plan->kind;
    if (!kind || !kind->renewal || plan->ledger.wear == 0)
        return false;
    return plan->ledger.wear >= kind->renewal(&plan->model, plan->built.cache).setup;
}

void pk_choose_between_solves(pk_context *context, pk_plan *plan)
{
    const pk_ledger *done = &plan->ledger;
    if (pk_is_mixed(plan))
        return;
    if (plan->built.op && pk_plan_needs_new_M(plan))
        plan->next = plan->kind;
    else if (done->solves > 0)
        choose(context, plan,
               (pk_cost_query){.setups = 1 + done->setups,
                               .solves = done->solves,
                               .digits = done->digits / done->solves,
                               .best_cost = done->seconds,
                               .spent = plan->spent});
}

/* Solves with a new M set the pace, and those with a refreshed one are held to it. */
void pk_enter_in_ledger(pk_context *context, pk_plan *plan, const pk_outcome *outcome,
                        int64_t iterations_before)
{
    pk_ledger *ledger = &plan->ledger;
    double made = (double)outcome->iterations,
           each = iteration_seconds(context, plan, outcome->bytes);
    double reached = fmax(outcome->residual, pk_epsilon(plan->system.A->type));
    double digits = fmax(0, log10(outcome->history[iterations_before][0] / reached));
    plan->spent += made * each;
    ledger->solves++;
    ledger->digits += digits;
    ledger->seconds += made * each;
    if (!plan->built.is_stale && digits >= 1) {
        ledger->pace = fmax(ledger->pace, made / digits);
    } else if (plan->built.is_stale) {
        double usual = plan->kind->is_factor ? 0 : USUAL_PACE;
        ledger->wear +=
            each * fmax(0, made - 1 - (ledger->pace > 0 ? ledger->pace : usual) * digits);
    }
}
