#include "core/clock.h"
#include "core/memory.h"
#include "core/ranks.h"
#include "core/stopping.h"
#include "core/vector.h"
#include "precond/jacobi.h"
#include "solver/stages.h"

#include <string.h>

/* For pk_stage. */
typedef struct {
    pk_context *context;
    pk_plan *plan;
    int64_t columns; /* that the call has yet to solve */
    pk_plan *single; /* that takes the steps of this stage; or NULL */
} watch;

static const char *name_of(const pk_plan *plan)
{
    return plan->kind ? plan->kind->name : plan->system.M ? "user" : "none";
}

static void create_workspace(pk_context *context, pk_plan *plan)
{
    pk_system system = plan->system;
    system.reused |= plan->kind && plan->kind->tunes;
    system.reused &= !pk_is_mixed(plan);
    plan->solver = context->failed ? NULL : pk_workspace_create(context, &system);
}

/* Where A proves unfit for the kind, the plan is left with Jacobi. */
static void build(pk_context *context, pk_plan *plan, const pk_precond_kind *kind,
                  const pk_precond_cache *earlier, bool may_be_stale)
{
    pk_precond_options options = plan->options;
    options.earlier = earlier;
    options.may_be_stale = may_be_stale;
    options.is_cheap = plan->is_auto && kind != plan->kind;
    pk_precond M = pk_precond_build(context, kind, plan->system.A, &options);
    if (context->failed)
        return;
    if (!options.expects_updates && !M.is_improvable)
        pk_precond_drop_cache(&M.cache);
    plan->candidates[pk_precond_index(kind)].is_barred |= M.is_unfit;
    plan->built = M;
    plan->kind = M.is_unfit ? &pk_jacobi_kind : kind;
    plan->system.M = M.op;
    plan->next = NULL;
}

/* The old M is freed first, since it may be as large as the new. After an error the move is still
 * to be made. */
static void move_on(pk_context *context, pk_plan *plan)
{
    double started = pk_seconds();
    const pk_precond_kind *kind = plan->next;
    pk_candidate *candidate = &plan->candidates[pk_precond_index(kind)];
    if (kind == plan->kind && kind->retire && plan->built.op) {
        pk_precond_drop_cache(&candidate->cache);
        candidate->cache = kind->retire(context, &plan->built);
        if (!pk_agree(context))
            return;
    }
    pk_workspace_destroy(plan->solver);
    plan->solver = NULL;
    pk_precond_free(&plan->built);
    plan->system.M = NULL;
    build(context, plan, kind, kind->retire ? candidate->cache : NULL, false);
    if (!context->failed) {
        plan->ledger = (pk_ledger){0};
        plan->spent += kind->renewal ? kind->renewal(&plan->model, plan->built.cache).setup : 0;
    }
    create_workspace(context, plan);
    plan->setup_seconds += pk_seconds() - started;
}

/* Go on from the plan for earlier values. Returns what its M leaves, for a refresh. */
static const pk_precond_cache *inherit(pk_plan *plan, const pk_plan *earlier)
{
    plan->spent = earlier->spent;
    plan->ledger = earlier->ledger;
    plan->ledger.setups++;
    for (int index = 0; index < PK_KINDS; index++)
        plan->candidates[index].is_barred = earlier->candidates[index].pace > 0;
    if (pk_plan_needs_new_M(earlier))
        plan->ledger.pace = plan->ledger.wear = 0;
    bool is_alike = pk_is_complex(earlier->system.A->type) == pk_is_complex(plan->system.A->type);
    return is_alike ? earlier->built.cache : NULL;
}

static void choose_preconditioner(pk_context *context, pk_plan *plan,
                                  const pk_plan_options *options)
{
    const pk_operator *A = plan->system.A;
    const pk_plan *earlier = options->earlier;
    const pk_precond_kind *kind = pk_precond_named(options->M);
    const pk_precond_cache *cache = earlier ? inherit(plan, earlier) : NULL;
    bool refreshes = earlier && !pk_plan_needs_new_M(earlier);
    if (plan->system.M) {
        plan->kind = kind;
        plan->built.is_stale = refreshes && kind && kind->renewal && !kind->retire;
        return;
    }
    if (strcmp(options->M, "auto") == 0) {
        plan->is_auto = A->local_rows;
        kind = earlier && earlier->kind ? earlier->kind : &pk_jacobi_kind;
        kind = pk_precond_unmet_needs(context, kind, A) ? NULL : kind;
    } else if (!kind && strcmp(options->M, "none") != 0) {
        pk_fail(context, PK_INVALID, "there is no preconditioner named %s", options->M);
    }
    bool is_useful = earlier && kind && earlier->kind == kind && (refreshes || kind->retire);
    if (plan->single)
        plan->postponed = kind;
    else if (kind)
        build(context, plan, kind, is_useful ? cache : NULL, refreshes);
}

static void invert_diagonal(pk_context *context, pk_plan *plan)
{
    const pk_operator *A = plan->system.A, *M = plan->built.op;
    if (!A->diagonal || context->failed)
        return;
    plan->jacobi = M && M->inverse_diagonal ? pk_operator_share(M) : pk_jacobi(context, A);
    plan->system.inverse_diagonal = plan->jacobi ? plan->jacobi->inverse_diagonal : NULL;
}

void pk_require_stopping(pk_context *context, double rtol, double atol, int64_t maxiter)
{
    if (!(rtol >= 0 && atol >= 0))
        pk_fail(context, PK_INVALID, "%s must be a number that is not negative, not %g",
                rtol >= 0 ? "atol" : "rtol", rtol >= 0 ? atol : rtol);
    if (maxiter < 0)
        pk_fail(context, PK_INVALID, "maxiter must not be negative, but is %lld",
                (long long)maxiter);
}

pk_plan *pk_plan_create(pk_context *context, const pk_system *system,
                        const pk_plan_options *options)
{
    const pk_operator *A = system->A, *M = system->M;
    if (A->rows != A->cols ||
        (M && (M->type != A->type || M->rows != A->rows || M->cols != A->rows)))
        pk_fail(context, PK_INVALID, "A must be square, and M of its shape and type");
    pk_plan *plan = pk_alloc_zeros(context, 1, sizeof *plan);
    pk_model model = pk_model_of(context, system->A);
    if (plan && !context->failed) {
        plan->system = *system;
        plan->backend = context->backend;
        plan->single = options->single;
        plan->model = model;
        plan->M_is_local = options->M_is_local;
        plan->options = options->precond;
        choose_preconditioner(context, plan, options);
        invert_diagonal(context, plan);
        create_workspace(context, plan);
    }
    if (context->failed) {
        pk_plan_destroy(plan);
        return NULL;
    }
    return plan;
}

/* The time that an estimate takes counts as set-up. */
static bool is_slow(const void *state, pk_forecast forecast)
{
    const watch *self = state;
    double started = pk_seconds();
    bool moves = self->plan->next ||
                 pk_choose_during_solve(self->context, self->plan, self->columns, forecast);
    self->plan->setup_seconds += pk_seconds() - started;
    return moves;
}

/* x = M b */
static void guess_from_M(pk_context *context, const pk_plan *plan, const pk_request *request)
{
    const pk_operator *A = plan->system.A, *M = plan->system.M;
    if (!M) {
        pk_vector_copy((pk_space){context, A->type, A->rows}, request->b, request->x);
    } else if (plan->M_is_local && (M->definite || !M->calls_user)) {
        pk_membership membership = pk_leave_ranks(context); /* it may take a norm on some alone */
        pk_operator_multiply(context, M, request->b, request->x);
        pk_rejoin_ranks(context, membership);
    } else {
        pk_operator_multiply(context, M, request->b, request->x);
    }
}

/* Add a stage's outcome to that of the stages before it. */
static void append_stage(pk_context *context, const pk_plan *plan, const pk_request *request,
                         pk_outcome last, pk_outcome *whole)
{
    bool is_semidefinite =
        plan->kind && plan->kind->is_factor && plan->built.op && !plan->built.is_stale;
    if (is_semidefinite && (last.reason == PK_INDEFINITE || last.reason == PK_STAGNATED))
        last.reason = last.residual > 0.1 ? PK_INCONSISTENT : PK_STAGNATED;
    bool has_failed =
        pk_is_fault(last.reason) || (last.reason == PK_MAXITER && !request->callers_maxiter);
    if ((whole->stage_count > 0 || is_semidefinite) && has_failed && last.residual > 1) {
        const pk_operator *A = plan->system.A; /* it went astray before it was found out */
        pk_vector_zero((pk_space){context, A->type, A->rows}, request->x);
        last.residual = last.scaled_residual = 1;
    }
    if (last.stage_count == 0)
        last.stages[last.stage_count++] =
            (pk_stage_report){name_of(last.is_mixed ? plan->single : plan), last.iterations};
    memmove(last.stages + whole->stage_count, last.stages,
            (size_t)last.stage_count * sizeof *last.stages);
    memcpy(last.stages, whole->stages, (size_t)whole->stage_count * sizeof *last.stages);
    last.stage_count += whole->stage_count;
    last.is_beyond_single = plan->single && !last.is_mixed;
    last.is_mixed |= whole->is_mixed;
    last.iterations += whole->iterations;
    last.shared += whole->shared;
    *whole = last;
}

/* Solve the columns that are new, or have left the last stage: each from its x, and with the
 * iterations that it has left. Returns whether any leaves this one. */
static bool run_stage(const watch *watcher, bool is_last, int count, const pk_request *given,
                      pk_outcome *outcomes)
{
    pk_context *context = watcher->context;
    pk_plan *plan = watcher->plan;
    pk_request requests[PK_WIDTH] = {0};
    pk_outcome results[PK_WIDTH];
    int columns[PK_WIDTH], running = 0;
    for (int k = 0; k < count; k++) {
        if (outcomes[k].stage_count > 0 && outcomes[k].reason != PK_SLOW)
            continue;
        pk_request *request = &requests[running];
        *request = given[k];
        request->has_guess |= outcomes[k].stage_count > 0;
        request->maxiter -= request->callers_maxiter ? outcomes[k].iterations : 0;
        request->stage = (pk_stage){pk_has_choice(plan) && !is_last ? is_slow : NULL, watcher,
                                    outcomes[k].iterations, watcher->single};
        columns[running++] = k;
    }
    pk_workspace_solve(context, plan->solver, running, requests, results);
    bool any_leaves = false;
    for (int k = 0; k < running && !context->failed; k++) {
        if (!watcher->single && (plan->options.expects_updates || results[k].reason == PK_SLOW))
            pk_enter_in_ledger(context, plan, &results[k], outcomes[columns[k]].iterations);
        append_stage(context, plan, &requests[k], results[k], &outcomes[columns[k]]);
        any_leaves |= results[k].reason == PK_SLOW;
    }
    return any_leaves;
}

static void build_postponed(pk_context *context, pk_plan *plan)
{
    if (!plan->postponed || context->failed)
        return;
    plan->next = plan->postponed;
    plan->postponed = NULL;
    move_on(context, plan);
}

/* The device's stage, if there is one. Returns whether any column is left for the host. */
static bool run_mixed_stage(watch watcher, int count, const pk_request *requests,
                            pk_outcome *outcomes)
{
    pk_plan *plan = watcher.plan;
    if (!pk_is_mixed(plan) || watcher.context->failed)
        return true;
    watcher.single = plan->single;
    double before = plan->single->setup_seconds;
    bool any_is_left = run_stage(&watcher, true, count, requests, outcomes);
    plan->setup_seconds += plan->single->setup_seconds - before;
    return any_is_left;
}

static void run_stages(const watch *watcher, int count, const pk_request *requests,
                       pk_outcome *outcomes)
{
    pk_context *context = watcher->context;
    pk_plan *plan = watcher->plan;
    build_postponed(context, plan);
    for (int stage = 1; !context->failed; stage++) {
        if (!run_stage(watcher, stage == PK_MOST_STAGES, count, requests, outcomes) || !plan->next)
            break;
        move_on(context, plan);
    }
}

/* For as many columns as share a multivector. */
static void solve_some(const watch *watcher, int count, const pk_request *given,
                       pk_history *histories, pk_outcome *outcomes)
{
    pk_context *context = watcher->context;
    pk_plan *plan = watcher->plan;
    double started = pk_seconds() - plan->setup_seconds;
    int64_t rows = (int64_t)plan->model.rows / (pk_is_complex(plan->system.A->type) ? 2 : 1);
    pk_request requests[PK_WIDTH];
    for (int k = 0; k < count; k++) {
        requests[k] = given[k];
        requests[k].history = &histories[k];
        if (!given[k].callers_maxiter)
            requests[k].maxiter = pk_default_maxiter(rows);
        if (given[k].guess_is_Mb)
            build_postponed(context, plan);
        if (given[k].guess_is_Mb && !context->failed)
            guess_from_M(context, plan, &given[k]);
    }
    if (run_mixed_stage(*watcher, count, requests, outcomes))
        run_stages(watcher, count, requests, outcomes);
    for (int k = 0; k < count; k++) {
        plan->is_beyond_single |=
            outcomes[k].is_beyond_single && outcomes[k].reason == PK_CONVERGED;
        outcomes[k].setup_seconds = plan->setup_seconds;
        outcomes[k].solve_seconds = (pk_seconds() - plan->setup_seconds - started) / count;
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

static void prepare(pk_context *context, pk_plan *plan)
{
    if (!plan->next && plan->options.expects_updates)
        pk_choose_between_solves(context, plan);
    if (context->failed)
        return;
    if (plan->next)
        move_on(context, plan);
    else if (!plan->solver)
        create_workspace(context, plan);
}

static void drop_workspace_and_estimates(pk_plan *plan)
{
    pk_workspace_destroy(plan->solver);
    plan->solver = NULL;
    for (int index = 0; index < PK_KINDS; index++)
        pk_precond_drop_cache(&plan->candidates[index].cache);
}

void pk_plan_solve(pk_context *context, pk_plan *plan, int64_t count, const pk_request *requests,
                   pk_outcome *outcomes)
{
    memset(outcomes, 0, (size_t)count * sizeof *outcomes);
    if (!pk_agree(context)) /* all ranks are here, so all or none will drop what is unfinished */
        return;
    prepare(context, plan);
    if (count > plan->history_count)
        reserve_histories(context, plan, count);
    int width = requests->observer.iterate ? 1 : PK_WIDTH; /* which sees one column at a time */
    for (int64_t k = 0; k < count && !context->failed; k += width)
        solve_some(&(watch){context, plan, count - k, NULL}, (int)pk_min(width, count - k),
                   requests + k, plan->histories + k, outcomes + k);
    /* After an error, the workspace may be half way to the tuned form, and an estimate may have got
     * further on some ranks than on others. The next solve makes both again. */
    if (context->failed)
        drop_workspace_and_estimates(plan);
}

const pk_system *pk_plan_system(const pk_plan *plan)
{
    return &plan->system;
}

void pk_plan_destroy(pk_plan *plan)
{
    if (!plan)
        return;
    drop_workspace_and_estimates(plan);
    pk_precond_free(&plan->built);
    pk_operator_destroy(plan->jacobi);
    for (int64_t k = 0; k < plan->history_count; k++)
        pk_free(plan->histories[k].rows);
    pk_free(plan->histories);
    pk_free(plan);
}
