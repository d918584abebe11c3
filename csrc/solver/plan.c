#include "solver/plan.h"

#include "core/clock.h"
#include "core/memory.h"
#include "core/ranks.h"
#include "core/stopping.h"
#include "core/vector.h"
#include "precond/jacobi.h"
#include "precond/precond.h"

#include <math.h>
#include <string.h>

struct pk_plan {
    pk_system system; /* with the present M */
    pk_extent extent;
    bool M_is_local;
    pk_precond_options options;

    const pk_precond_kind *kind; /* NULL if M is none, or the caller's own */
    pk_precond built;            /* empty unless it was built here */
    pk_operator *jacobi;         /* which owns the system's weights; or NULL */
    pk_solver *solver;           /* NULL after a failed move to another M */
    double setup_seconds;        /* of such moves */
    pk_history *histories;       /* one for each column of the widest solve so far */
    int64_t history_count;

    /* For an M that has been refreshed from an earlier one. */
    bool is_refreshed;
    double pace; /* the iterations that a digit took when M was new; 0 if none was solved for */
    double wear; /* the iterations beyond that pace, since */

    /* For "auto". Costs are in iterations of Jacobi. */
    const pk_precond_kind *next; /* or NULL */
    pk_cost next_cost;
    int64_t spent; /* by all solves so far, beyond what `next` would have cost them */
};

/* When to leave Jacobi, in one call. */
typedef struct {
    double patience; /* the iterations that each column's share of the next stage would cost */
} stage;

static const char *name_of(const pk_plan *plan)
{
    return plan->kind ? plan->kind->name : plan->system.M ? "user" : "none";
}

static void create_workspace(pk_context *context, pk_plan *plan)
{
    pk_system system = plan->system;
    system.reused |= plan->kind && plan->kind->tunes;
    plan->solver = context->failed ? NULL : pk_solver_create(context, &system);
}

/* If it fails, only the workspace is lost. */
static void build(pk_context *context, pk_plan *plan, const pk_precond_kind *kind,
                  const pk_precond_cache *earlier)
{
    pk_solver_destroy(plan->solver);
    plan->solver = NULL;
    pk_precond_options options = plan->options;
    options.earlier = earlier;
    pk_precond M = pk_precond_build(context, kind, plan->system.A, &options);
    if (context->failed)
        return;
    if (M.cache && !options.expects_updates) {
        M.cache->destroy(M.cache);
        M.cache = NULL;
    }
    pk_precond_free(&plan->built);
    plan->built = M;
    plan->kind = kind;
    plan->system.M = M.op;
    plan->is_refreshed = earlier;
    if (kind == plan->next)
        plan->next = NULL;
}

/* Build this kind anew. */
static void move_on(pk_context *context, pk_plan *plan, const pk_precond_kind *kind)
{
    double started = pk_seconds();
    build(context, plan, kind, NULL);
    if (!context->failed)
        plan->pace = plan->wear = 0;
    create_workspace(context, plan);
    plan->setup_seconds += pk_seconds() - started;
}

static int64_t total(pk_cost cost)
{
    return cost.setup + cost.solve;
}

/* Jacobi where there is a diagonal; after it, for a sparse A, the cheapest kind that names a cost.
 */
static const pk_precond_kind *plan_stages(const pk_context *context, pk_plan *plan)
{
    const pk_operator *A = plan->system.A;
    const pk_precond_kind *kind;
    for (int k = 0; plan->extent.entries > 0 && (kind = pk_precond_at(k)); k++) {
        if (!kind->cost || pk_precond_unmet_needs(context, kind, A))
            continue;
        pk_cost cost = kind->cost(plan->extent);
        if (!plan->next || total(cost) < total(plan->next_cost)) {
            plan->next = kind;
            plan->next_cost = cost;
        }
    }
    return pk_precond_unmet_needs(context, &pk_jacobi_kind, A) ? NULL : &pk_jacobi_kind;
}

static void choose_preconditioner(pk_context *context, pk_plan *plan,
                                  const pk_plan_options *options)
{
    const pk_plan *earlier = options->earlier;
    const pk_precond_kind *kind = pk_precond_named(options->M);
    bool refreshes = earlier && !pk_plan_is_worn(earlier);
    plan->pace = refreshes ? earlier->pace : 0;
    plan->wear = refreshes ? earlier->wear : 0;
    if (plan->system.M) {
        plan->kind = kind;
        plan->is_refreshed = refreshes;
        return;
    }
    if (strcmp(options->M, "auto") == 0) {
        kind = plan_stages(context, plan);
        if (earlier && earlier->kind && earlier->kind == plan->next)
            kind = earlier->kind;
        plan->spent = earlier ? earlier->spent : 0;
    } else if (!kind && strcmp(options->M, "none") != 0) {
        pk_fail(context, PK_INVALID, "there is no preconditioner named %s", options->M);
    }
    bool is_alike = earlier && earlier->kind == kind &&
                    pk_is_complex(earlier->system.A->type) == pk_is_complex(plan->system.A->type);
    if (kind)
        build(context, plan, kind, is_alike && refreshes ? earlier->built.cache : NULL);
}

static void choose_weights(pk_context *context, pk_plan *plan)
{
    const pk_operator *A = plan->system.A, *M = plan->built.op;
    if (!A->diagonal || context->failed)
        return;
    plan->jacobi = M && M->weights ? pk_operator_share(M) : pk_jacobi(context, A);
    plan->system.weights = plan->jacobi ? plan->jacobi->weights : NULL;
}

pk_plan *pk_plan_create(pk_context *context, const pk_system *system,
                        const pk_plan_options *options)
{
    pk_plan *plan = pk_alloc_zeros(context, 1, sizeof *plan);
    double sizes[3] = {(double)system->A->rows, (double)system->A->entries};
    pk_add_ranks(context, sizes, 2);
    if (plan && !context->failed) {
        plan->system = *system;
        plan->extent = (pk_extent){(int64_t)sizes[0], (int64_t)sizes[1]};
        plan->M_is_local = options->M_is_local;
        plan->options = (pk_precond_options){.single_entries = options->single_entries,
                                             .expects_updates = options->expects_updates};
        choose_preconditioner(context, plan, options);
        choose_weights(context, plan);
        create_workspace(context, plan);
    }
    if (context->failed) {
        pk_plan_destroy(plan);
        return NULL;
    }
    return plan;
}

/* The first iterations say little, so a tenth of the patience is always spent. */
static bool is_slow(const void *state, pk_forecast forecast)
{
    double patience = ((const stage *)state)->patience;
    return (double)forecast.made >= patience / 10 && forecast.remaining > patience;
}

/* x = M b */
static void guess_from_M(pk_context *context, const pk_plan *plan, const pk_request *request)
{
    const pk_operator *A = plan->system.A, *M = plan->system.M;
    if (!M) {
        pk_vector_copy((pk_space){context, A->type, A->rows}, request->b, request->x);
    } else if (plan->M_is_local && !M->foreign) { /* it may take a norm on some ranks only */
        pk_membership membership = pk_leave_ranks(context);
        pk_operator_multiply(context, M, request->b, request->x);
        pk_rejoin_ranks(context, membership);
    } else {
        pk_operator_multiply(context, M, request->b, request->x);
    }
}

static void run_stage(pk_context *context, const pk_plan *plan, int count,
                      const pk_request *requests, pk_outcome *outcomes)
{
    if (context->failed)
        return;
    pk_solver_solve(context, plan->solver, count, requests, outcomes);
    for (int k = 0; k < count; k++)
        outcomes[k].preconditioner = name_of(plan);
}

/* Finish the columns that left their stage, each from its x and with the iterations it has left. */
static void finish_slow_columns(pk_context *context, pk_plan *plan, int count,
                                const pk_request *requests, pk_outcome *outcomes)
{
    pk_request again[PK_PANEL];
    pk_outcome later[PK_PANEL] = {0};
    int columns[PK_PANEL], slow = 0;
    for (int k = 0; k < count; k++) {
        if (outcomes[k].reason != PK_SLOW)
            continue;
        pk_request *request = &again[slow];
        *request = requests[k];
        request->has_guess = true;
        request->maxiter -= request->callers_maxiter ? outcomes[k].iterations : 0;
        request->stage = (pk_stage){.iterations_before = outcomes[k].iterations};
        columns[slow++] = k;
    }
    if (slow == 0 || context->failed)
        return;
    move_on(context, plan, plan->next);
    run_stage(context, plan, slow, again, later);
    for (int k = 0; k < slow; k++) {
        if (pk_is_fault(later[k].reason) && later[k].residual > 1) { /* it went astray earlier */
            const pk_operator *A = plan->system.A;
            pk_vector_zero((pk_space){context, A->type, A->rows}, again[k].x);
            later[k].residual = later[k].scaled_residual = 1;
        }
        pk_outcome *outcome = &outcomes[columns[k]];
        later[k].last_switch = outcome->iterations;
        later[k].iterations += outcome->iterations;
        later[k].shared += outcome->shared;
        *outcome = later[k];
    }
}

/* Solves with a new M set the pace, and those with a refreshed one are held to it. */
static void count_wear(pk_plan *plan, const pk_outcome *outcome)
{
    static const double USUAL_PACE = 1.5;
    double made = (double)(outcome->iterations - outcome->last_switch);
    double digits = log10(outcome->history[outcome->last_switch][0] /
                          fmax(outcome->residual, pk_epsilon(plan->system.A->type)));
    if (plan->is_refreshed)
        plan->wear +=
            fmax(0, made - 1 - (plan->pace > 0 ? plan->pace : USUAL_PACE) * fmax(digits, 0));
    else if (digits >= 1)
        plan->pace = fmax(plan->pace, made / digits);
}

bool pk_plan_is_worn(const pk_plan *plan)
{
    return plan->kind && plan->kind->setup_iterations > 0 &&
           plan->wear >= plan->kind->setup_iterations;
}

/* For as many columns as share a panel. */
static void solve_some(pk_context *context, pk_plan *plan, const stage *first, int count,
                       const pk_request *given, pk_history *histories, pk_outcome *outcomes)
{
    double started = pk_seconds() - plan->setup_seconds;
    pk_request requests[PK_PANEL];
    for (int k = 0; k < count; k++) {
        requests[k] = given[k];
        requests[k].history = &histories[k];
        if (!given[k].callers_maxiter)
            requests[k].maxiter = pk_default_maxiter(plan->extent.rows);
        if (plan->next)
            requests[k].stage = (pk_stage){.is_slow = is_slow, .state = first};
        if (given[k].guess_is_Mb)
            guess_from_M(context, plan, &given[k]);
    }
    run_stage(context, plan, count, requests, outcomes);
    finish_slow_columns(context, plan, count, requests, outcomes);
    for (int k = 0; k < count && !context->failed; k++) {
        if (plan->options.expects_updates)
            count_wear(plan, &outcomes[k]);
        outcomes[k].setup_seconds = plan->setup_seconds;
        outcomes[k].solve_seconds = (pk_seconds() - plan->setup_seconds - started) / count;
        plan->spent += pk_max(0, outcomes[k].iterations - plan->next_cost.solve);
    }
}

static void reserve_histories(pk_context *context, pk_plan *plan, int64_t count)
{
    pk_history *grown = pk_alloc_zeros(context, count, sizeof *grown);
    if (!pk_agree(context) || !grown) {
        pk_free(grown);
        return;
    }
    for (int64_t k = 0; k < plan->history_count; k++)
        grown[k] = plan->histories[k];
    pk_free(plan->histories);
    plan->histories = grown;
    plan->history_count = count;
}

void pk_plan_solve(pk_context *context, pk_plan *plan, int64_t count, const pk_request *requests,
                   pk_outcome *outcomes)
{
    memset(outcomes, 0, (size_t)count * sizeof *outcomes);
    if (plan->next && plan->spent > total(plan->next_cost))
        move_on(context, plan, plan->next);
    else if (plan->built.op && pk_plan_is_worn(plan))
        move_on(context, plan, plan->kind);
    else if (!plan->solver)
        create_workspace(context, plan);
    if (count > plan->history_count)
        reserve_histories(context, plan, count);

    int64_t setup_share = plan->next_cost.setup / count;
    stage first = {.patience = (double)(setup_share + plan->next_cost.solve)};
    int width = requests->observer.iterate ? 1 : PK_PANEL; /* which sees one column at a time */
    for (int64_t k = 0; k < count && !context->failed; k += width)
        solve_some(context, plan, &first, (int)pk_min(width, count - k), requests + k,
                   plan->histories + k, outcomes + k);
}

const pk_system *pk_plan_system(const pk_plan *plan)
{
    return &plan->system;
}

void pk_plan_destroy(pk_plan *plan)
{
    if (!plan)
        return;
    pk_solver_destroy(plan->solver);
    pk_precond_free(&plan->built);
    pk_operator_destroy(plan->jacobi);
    for (int64_t k = 0; k < plan->history_count; k++)
        pk_free(plan->histories[k].rows);
    pk_free(plan->histories);
    pk_free(plan);
}
