#include "solver/auto.h"

#include "core/clock.h"
#include "solver/error.h"

#include <string.h>

static const double ANY_SECONDS = 3600; /* for a factor, without which there is no answer */
static const double TAILS_WORTH = 30;   /* times the solve so far, for x's smallest entries */

enum { FACTOR_ITERATIONS = 3 };

static void build(pk_context *context, pk_auto *self, const pk_precond_kind *kind,
                  const pk_precond_cache *earlier, bool may_be_stale)
{
    pk_precond_options options = self->options;
    options.earlier = earlier;
    options.may_be_stale = may_be_stale;
    if (self->stage.kind && self->stage.kind != kind)
        self->choice.candidates[pk_precond_index(self->stage.kind)].is_barred = true;
    const pk_krylov_method *method = pk_choose_method(&self->choice, kind);
    options.may_be_general = method->serves == PK_ANY_SYMMETRY;
    pk_stage_use(&self->stage, method);
    pk_stage_build(context, &self->stage, kind, &options);
    self->choice.candidates[pk_precond_index(kind)].is_barred |= self->stage.built.is_unfit;
}

/* A has proved to be of a wider kind. "auto" starts again from Jacobi, and a named M stays. */
static void widen(pk_auto *self, pk_symmetry symmetry)
{
    pk_choice *choice = &self->choice;
    choice->symmetry = symmetry;
    choice->statistics = (pk_statistics){0};
    pk_stage_use(&self->stage, pk_choose_method(choice, self->stage.kind));
    if (choice->is_auto)
        self->next = &pk_jacobi_kind;
}

/* Only an indefinite A has no Cholesky factor, and a factor that suits it costs about as much. */
static void replace_unfit(pk_context *context, pk_auto *self)
{
    pk_choice *choice = &self->choice;
    if (!self->stage.built.is_unfit || choice->named_method || !choice->is_auto ||
        choice->symmetry != PK_MAY_BE_DEFINITE || context->failed)
        return;
    widen(self, PK_HERMITIAN);
    self->next = pk_choose_factor(context, choice, ANY_SECONDS);
    pk_auto_build_next(context, self);
}

/* After an error the move is still to be made. */
void pk_auto_build_next(pk_context *context, pk_auto *self)
{
    const pk_precond_kind *kind = self->next;
    if (!kind || context->failed)
        return;
    double started = pk_seconds();
    pk_choice *choice = &self->choice;
    const pk_precond *M = &self->stage.built;
    pk_candidate *candidate = &choice->candidates[pk_precond_index(kind)];
    if (kind == self->stage.kind && kind->retire && M->op) {
        if (M->is_stale && !choice->has_served)
            pk_back_off(&choice->backoff);
        pk_precond_drop_cache(&candidate->cache);
        candidate->cache = kind->retire(context, M);
        if (!pk_agree(context))
            return;
    }
    build(context, self, kind, kind->retire ? candidate->cache : NULL, false);
    if (!context->failed) {
        self->next = NULL;
        choice->statistics = (pk_statistics){0};
    }
    pk_stage_prepare(context, &self->stage);
    self->setup_seconds += pk_seconds() - started;
    replace_unfit(context, self);
}

static void inherit(pk_choice *choice, const pk_choice *earlier, bool is_M_spent)
{

    choice->symmetry = earlier->symmetry;
    choice->statistics = earlier->statistics;
    choice->statistics.setups++;
    choice->backoff = earlier->backoff;
    choice->backoff.left -= choice->backoff.left > 0;
    if (earlier->has_served && earlier->stage->built.is_stale)
        choice->backoff.updates = 0;

    if (is_M_spent)
        choice->statistics.iterations_per_digit = choice->statistics.extra_seconds = 0;
}

/* CG asks no questions. Nor does another named method, unless M is left to choose. */
static void classify(pk_context *context, pk_choice *choice, const char *method, const char *M)
{
    choice->named_method = pk_method_named(method);

    bool asks = !choice->named_method || (!choice->named_method->is_cg && strcmp(M, "auto") == 0);
    choice->seen.symmetry = PK_MAY_BE_DEFINITE;
    if (asks && pk_agree(context))
        choice->seen = pk_classify(context, choice->stage->system.A);
    choice->symmetry = choice->seen.symmetry;
}

void pk_auto_start(pk_context *context, pk_auto *self, const char *method, const char *M,
                   const pk_auto *earlier, bool earlier_M_is_spent, bool waits)
{
    pk_stage *stage = &self->stage;

    const pk_operator *A = stage->system.A;
    const pk_precond_kind *kind = pk_precond_named(M);

    self->choice = (pk_choice){.stage = stage,
                               .is_reused = self->options.expects_updates,
                               .model = pk_model_of(context, A)};
    classify(context, &self->choice, method, M);
    self->options.has_fixed_rows = (stage->system.fixed_rows = self->choice.seen.fixed_rows);
    if (earlier && earlier->choice.seen.symmetry != self->choice.seen.symmetry)
        earlier = NULL;
    const pk_stage *before = earlier ? &earlier->stage : &(pk_stage){0};
    bool refreshes = earlier && !earlier_M_is_spent;
    if (earlier)
        inherit(&self->choice, &earlier->choice, earlier_M_is_spent);
    pk_stage_use(stage, pk_choose_method(&self->choice, kind));
    if (stage->system.M) {
        stage->kind = kind;
        stage->built.is_stale = refreshes && kind && kind->renewal && !kind->retire;
        return;
    }
    if (strcmp(M, "auto") == 0) {
        self->choice.is_auto = A->local_rows;
        kind = before->kind ? before->kind : &pk_jacobi_kind;
        kind = pk_precond_unmet_needs(context, kind, A) ? NULL : kind;
    } else if (!kind && strcmp(M, "none") != 0) {
        pk_fail(context, PK_INVALID, "there is no preconditioner named %s", M);
    }
    bool has_cache = kind && before->kind == kind && (refreshes || kind->retire) &&
                     pk_is_complex(before->system.A->type) == pk_is_complex(A->type);
    if (waits)
        self->next = kind;
    else if (kind && !context->failed)
        build(context, self, kind, has_cache ? before->built.cache : NULL, refreshes);
    replace_unfit(context, self);
}

void pk_auto_review(pk_context *context, pk_auto *self)
{
    if (!self->next && self->options.expects_updates)
        self->next = pk_choose_between_solves(context, &self->choice);
    pk_auto_build_next(context, self);
}

typedef struct {
    pk_context *context;
    pk_auto *self;
    int64_t columns_left;
} monitor;

/* The time that an estimate takes counts as set-up. */
static bool is_slow(void *state, pk_forecast forecast)
{
    const monitor *watch = state;
    pk_auto *self = watch->self;
    double started = pk_seconds();
    if (!self->next)
        self->next =
            pk_choose_during_solve(watch->context, &self->choice, watch->columns_left, forecast);
    self->setup_seconds += pk_seconds() - started;
    return self->next;
}

/* The seconds that a factor is worth to a column that has ended. */
static double worth_of_factor(pk_context *context, pk_auto *self, const pk_request *request,
                              const pk_outcome *outcome)
{
    pk_choice *choice = &self->choice;
    const pk_stage *stage = &self->stage;
    bool has_run_out =
        request->callers_maxiter && outcome->iterations + FACTOR_ITERATIONS > request->maxiter;
    if (has_run_out || outcome->was_stopped)
        return 0;
    if (outcome->wants_factor)
        return ANY_SECONDS;
    bool is_default = request->promises_answer && !request->callers_rtol && request->atol == 0 &&
                      !request->is_warm;
    if (outcome->reason != PK_CONVERGED || !is_default || pk_is_singular(&stage->system) ||
        !pk_has_unresolved_regions(context, stage->system.A, request))
        return 0;
    bool has_set_up = choice->statistics.solves <= 1 && stage->kind && stage->kind->renewal;
    double setup = has_set_up ? stage->kind->renewal(&choice->model, stage->built.cache).setup : 0;
    double each = pk_iteration_seconds(context, &choice->model, stage, outcome->bytes);
    return TAILS_WORTH *
           ((double)outcome->iterations * each + setup + pk_seconds_to_start(&choice->model));
}

/* Build a factor, and open again the columns to which only that can give a good x. */
static void fall_back_on_factor(pk_context *context, pk_auto *self, int count, const bool *has_run,
                                const pk_request *requests, pk_outcome *outcomes)
{
    const pk_stage *stage = &self->stage;
    bool has_factor = stage->kind && stage->kind->is_factor && stage->built.op;
    if (has_factor ? !stage->built.is_improvable : !self->choice.is_auto)
        return;
    double worth[PK_WIDTH], most = 0, started = pk_seconds();
    for (int k = 0; k < count; k++) {
        worth[k] = has_run[k] && !context->failed
                       ? worth_of_factor(context, self, &requests[k], &outcomes[k])
                       : 0;
        most = fmax(most, worth[k]);
    }
    const pk_precond_kind *factor =
        most > 0 && !context->failed ? pk_choose_factor(context, &self->choice, most) : NULL;
    if (!factor)
        return;
    self->setup_seconds += pk_seconds() - started;
    self->next = factor;
    self->options.needs_double = true;
    pk_auto_build_next(context, self);
    for (int k = 0; k < count && stage->system.M_is_factor; k++)
        if (worth[k] > 0) {
            outcomes[k].starts_afresh = true;
            outcomes[k].reason = PK_SLOW;
        }
}

static bool has_broken_down(const pk_request *request, pk_reason reason)
{
    return reason == PK_BROKE_DOWN || reason == PK_NOT_FINITE || reason == PK_STAGNATED ||
           (reason == PK_MAXITER && !request->callers_maxiter);
}

/* For a GMRES that is stuck. 0 if there is none, or if its basis would be large. */
static int longer_restart(const pk_auto *self)
{
    const double MOST_REALS = 1 << 24;
    double n = self->choice.model.rows / (pk_is_complex(self->stage.system.A->type) ? 2 : 1);
    double longer = fmin(n, 4.0 * self->stage.restart);
    bool serves = !self->stage.system.M_is_factor && longer > self->stage.restart;
    return serves && longer * self->choice.model.rows <= MOST_REALS && longer <= 500 ? (int)longer
                                                                                     : 0;
}

/* Where a method has failed on a matrix that another serves, open those columns again for it. */
static void fall_back_on_method(pk_auto *self, int count, const bool *has_run,
                                const pk_request *requests, pk_outcome *outcomes)
{
    pk_stage *stage = &self->stage;
    const pk_krylov_method *failed = stage->method;
    int longer = longer_restart(self);
    for (int k = 0; k < count; k++) {
        pk_reason reason = outcomes[k].reason;
        bool has_run_out =
            requests[k].callers_maxiter && outcomes[k].iterations >= requests[k].maxiter;
        if (!has_run[k] || has_run_out || outcomes[k].was_stopped)
            continue;
        if (reason == PK_NOT_SYMMETRIC || reason == PK_BAD_PRECONDITIONER)
            widen(self, PK_UNSYMMETRIC);
        else if (reason == PK_INDEFINITE && failed->is_cg)
            widen(self, self->choice.symmetry > PK_HERMITIAN ? PK_UNSYMMETRIC : PK_HERMITIAN);
        else if (has_broken_down(&requests[k], reason) && failed == &pk_bicgstab_method)
            pk_stage_use(stage, &pk_gmres_method);
        else if (has_broken_down(&requests[k], reason) && failed == &pk_gmres_method &&
                 longer > 0) {
            pk_stage_drop_workspace(stage);
            stage->restart = longer;
        } else
            continue;
        outcomes[k].starts_afresh = !(outcomes[k].residual < 1);
        outcomes[k].reason = PK_SLOW;
    }
}

/* A guess may leave little to do, which only the iteration can tell. */
static void choose_first(pk_context *context, pk_auto *self, int64_t columns,
                         const pk_request *request)
{
    const pk_operator *A = self->stage.system.A;
    if (self->next || !self->choice.is_auto || self->stage.kind != &pk_jacobi_kind ||
        self->choice.statistics.solves > 0 || request->has_guess || request->maxiter == 0)
        return;
    double started = pk_seconds();
    double b_norm = pk_vector_norm((pk_space){context, A->type, A->rows}, request->b);
    double fall = pk_tolerance(b_norm, request->rtol, request->atol) / b_norm;
    if (fall < 1 && !context->failed)
        self->next = pk_choose_first(context, &self->choice, columns,
                                     -log10(fmax(fall, pk_epsilon(A->type))));
    self->setup_seconds += pk_seconds() - started;
}

void pk_auto_solve(pk_context *context, pk_auto *self, int64_t columns_left, int count,
                   const pk_request *requests, pk_outcome *outcomes)
{
    pk_choice *choice = &self->choice;
    pk_symmetry symmetry = choice->symmetry;
    for (int stage = 1; stage <= PK_MOST_STAGES; stage++) {
        bool was_open[PK_WIDTH], any_is_open = false;
        for (int k = 0; k < count; k++)
            any_is_open |= was_open[k] = pk_is_open(&outcomes[k]);
        if (!any_is_open || context->failed)
            return;
        pk_auto_build_next(context, self);
        if (stage == 1 || choice->symmetry != symmetry)
            choose_first(context, self, columns_left, requests);
        pk_auto_build_next(context, self);
        symmetry = choice->symmetry;
        bool may_leave =
            stage < PK_MOST_STAGES && (choice->is_auto || self->stage.built.is_improvable);
        pk_control control = {.is_slow = may_leave ? is_slow : NULL,
                              .state = &(monitor){context, self, columns_left},
                              .stops_if_indefinite =
                                  !choice->named_method && stage < PK_MOST_STAGES};
        pk_stage_solve(context, &self->stage, &control, count, requests, outcomes);
        for (int k = 0; k < count && !context->failed; k++)
            if (was_open[k] && choice->is_reused)
                pk_statistics_add(context, &choice->statistics, &choice->model, &self->stage,
                                  &outcomes[k]);
        choice->has_served |= outcomes->reason == PK_CONVERGED;
        if (stage < PK_MOST_STAGES && !context->failed)
            fall_back_on_factor(context, self, count, was_open, requests, outcomes);
        if (stage < PK_MOST_STAGES && !choice->named_method && !context->failed)
            fall_back_on_method(self, count, was_open, requests, outcomes);
    }
}

void pk_auto_forget(pk_auto *self)
{
    pk_stage_drop_workspace(&self->stage);
    for (int index = 0; index < PK_KINDS; index++)
        pk_precond_drop_cache(&self->choice.candidates[index].cache);
}

void pk_auto_free(pk_auto *self, const pk_backend *backend)
{
    pk_auto_forget(self);
    pk_stage_free(&self->stage);
    pk_backend_free(backend, self->choice.seen.fixed_rows);
}
