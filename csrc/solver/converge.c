#include "solver/converge.h"

#include "solver/columns.h"
#include "solver/diagnose.h"
#include "solver/polish.h"
#include "solver/row_scales.h"

enum {
    FIRST_DIAGNOSIS = 128, /* then 256, 512, ...: is the solve getting anywhere? */
    TUNING_PAYS = 24,      /* iterations */
    TUNING_WAITS = 16,     /* where a factor may yet take over, and have no use for it */
    BYTES_PER_POLL = 1 << 30,
    MOST_BREAKDOWNS = 2,
    MOST_REFINEMENTS = 200, /* iterations of a general method on a whole factor */
};

static bool is_checkpoint(int64_t made)
{
    return made > 0 && (made & (made - 1)) == 0;
}

/* A guess may meet the default tolerance as it is, and a simulation would then stand still. */
static double step_target(const pk_solution *x)
{
    const pk_request *request = x->request;
    if (!request->promises_answer || !request->is_warm || request->callers_rtol ||
        request->maxiter == 0 || x->x_is_zero || x->at_x.r <= request->atol)
        return INFINITY;
    double rounding = x->it.work->system.inverse_diagonal ? x->at_x.x / x->at_x.scaled_r
                                                          : x->at_zero.r / x->at_x.r;
    return x->at_x.r * fmax(PK_STEP_RTOL, pk_epsilon(x->it.space.type) * rounding);
}

/* x_i = b_i / a_ii on the fixed rows. Their residual is then zero, and stays so, and the method
 * meets only the rest of A. */
static void satisfy_fixed_rows(const pk_solution *x)
{
    const pk_iteration *it = &x->it;
    const pk_request *request = x->request;
    void *r = it->work->krylov.q;
    if (request->has_guess) {
        pk_operator_residual(it->space.context, it->work->system.A, request->b, request->x, r);
    } else {
        pk_vector_zero(it->space, request->x);
        pk_vector_copy(it->space, request->b, r);
    }
    pk_vector_map(it->space, PK_MULTIPLY, pk_vector_operand(r),
                  pk_vector_operand(it->work->system.fixed_rows), r);
    pk_vector_axpy(it->space, (pk_number){1, 0}, r, request->x);
}

static pk_reason begin(pk_solve *solve)
{
    pk_solution *x = &solve->solution;
    pk_iteration *it = &x->it;
    const pk_request *request = x->request;
    void *r = it->work->krylov.q;
    double b_norm = it->b_norm = pk_vector_norm(it->space, request->b);
    x->at_zero = (pk_norms){.r = b_norm, .scaled_r = pk_scaled_norm(it, request->b)};
    pk_reset_x(x);
    if ((request->has_guess || it->work->system.fixed_rows) && b_norm != 0) {
        if (it->work->system.fixed_rows)
            satisfy_fixed_rows(x);
        pk_project(it, request->x);
        x->at_x = pk_measure(x, request->x);
        x->x_is_zero = x->at_x.x == 0;
    }
    double residual = x->at_x.r;
    solve->goal = x->tolerance = pk_tolerance(b_norm, request->rtol, request->atol);
    bool is_first_stage = it->history->count == 0;
    pk_iteration_record_start(it, pk_relative_residual(residual, b_norm));
    pk_verdict verdict = pk_judge_residual(residual, x->tolerance, 0, request->maxiter == 0);
    if (verdict == PK_VERDICT_NOT_FINITE)
        pk_reset_x(x);
    double for_step = is_first_stage ? step_target(x) : INFINITY;
    if (verdict == PK_VERDICT_CONVERGED && !x->x_is_zero && !(for_step < residual))
        return pk_polish(solve, false);
    if (verdict != PK_VERDICT_NONE && (verdict != PK_VERDICT_CONVERGED || x->x_is_zero))
        return pk_reason_for(verdict);

    if (!x->x_is_zero)
        pk_project(it, r);
    /* Inexact null vectors feed r a part that only a restart removes, so one must come early. */
    double noise = fmax(pk_epsilon(it->space.type), sqrt(it->work->system.null_error));
    pk_iteration_start(it, x->x_is_zero ? request->b : r, residual,
                       fmin(for_step, pk_first_target(x->tolerance, residual, b_norm, noise)));
    return PK_UNDECIDED;
}

/* Tune A once the iterations to come, at the rate so far, will repay it. */
static void consider_tuning(const pk_solve *solve, const pk_control *control)
{
    const pk_solution *x = &solve->solution;
    const pk_iteration *it = &x->it;
    bool is_due = x->tolerance > 0 ? it->made >= 4 && is_checkpoint(it->made)
                                   : it->made == 0 || is_checkpoint(it->made);
    if (it->work->is_tuned || !is_due || (control->is_slow && it->made < TUNING_WAITS))
        return;
    double fallen = log(it->trend.first / it->trend.latest);
    double to_fall = log(it->trend.latest * it->b_norm / solve->goal);
    if (x->maxiter - it->made >= TUNING_PAYS &&
        (fallen <= 0 || (double)it->made * to_fall >= TUNING_PAYS * fallen))
        pk_workspace_tune(it->space.context, it->work, true, it->has_best);
}

/* Stop at every multiple of PK_MAX_STEPS, and sooner where something is to be decided. */
static int next_steps(const pk_solution *x, const pk_control *control)
{
    const pk_workspace *work = x->it.work;
    int64_t made = x->it.made, stride = PK_MAX_STEPS;
    bool is_on_host = pk_on_host(x->it.space.context);
    if (x->request->observer.iterate)
        return 1;
    if (!is_on_host && pk_calls_user(&work->krylov))
        return 1; /* queued steps would call the caller's code after the end */
    int least = control->is_slow ? 2 : work->is_tuned ? PK_MAX_STEPS : 4;
    while (stride > least && stride > made)
        stride /= 2;
    double bytes = work->bytes_per_rank * (x->it.is_in_multivector ? work->fewest_columns : 1);
    while (is_on_host && stride > 1 && (double)stride * bytes > BYTES_PER_POLL)
        stride /= 2;
    return (int)pk_min(stride - made % stride, x->maxiter - made);
}

/* Tell the observer. Returns whether any rank wants to stop. */
static bool report(pk_solution *x)
{
    const pk_observer *observer = &x->request->observer;
    pk_iteration *it = &x->it;
    pk_context *context = it->space.context;
    int answer = 0;
    if (observer->progress && pk_ok(context))
        answer = observer->progress(observer->state, it->history->count - 1, it->trend.latest);
    if (observer->iterate) {
        pk_iteration_settle(it);
        const void *iterate = pk_form_candidate(x, it->work->krylov.x);
        if (answer == 0 && pk_ok(context))
            answer = observer->iterate(observer->state, iterate);
    }
    if (answer < 0)
        pk_fail(context, PK_CALLER, "the callback failed");
    double stops[2] = {answer > 0};
    if (observer->iterate)
        pk_add_ranks(context, stops, 1);
    return stops[0] > 0;
}

/* The method says that it has reached its target. If it has only drifted, go on from the truth. */
static pk_reason at_target(pk_solve *solve)
{
    pk_solution *x = &solve->solution;
    pk_iteration *it = &x->it;
    if (x->is_polishing)
        return pk_polish_at_target(solve);
    double at_restart = solve->restarts > 0 ? x->at_x.r : 0;
    pk_norms checked = pk_check(x, at_restart);
    double residual = checked.r;
    pk_verdict verdict =
        pk_judge_residual(residual, x->tolerance, at_restart, it->made == x->maxiter);
    if (verdict == PK_VERDICT_CONVERGED)
        return pk_polish(solve, true);
    if (verdict == PK_VERDICT_STAGNATED && x->request->promises_answer &&
        !x->request->callers_rtol) {
        if (!checked.is_accepted)
            pk_measure(x, x->request->x);
        return pk_polish(solve, false);
    }
    if (verdict != PK_VERDICT_NONE)
        return pk_reason_for(verdict);
    if (x->request->is_rough)
        return PK_MAXITER;
    solve->restarts++;
    pk_project(it, it->work->krylov.q);
    pk_iteration_start(it, it->work->krylov.q, residual, pk_restart_target(x->tolerance, residual));
    return PK_UNDECIDED;
}

/* The caller has ended it, and gets the latest iterate. */
static pk_reason end_at_latest(pk_solution *x, pk_reason reason)
{
    return isfinite(pk_check(x, 0).r) ? reason : PK_NOT_FINITE;
}

static pk_reason end_at_best(pk_solution *x, pk_reason reason)
{
    pk_keep_best(x);
    return reason;
}

static pk_forecast forecast(pk_solve *solve)
{
    pk_iteration *it = &solve->solution.it;
    double rounding =
        pk_epsilon(it->space.type) * (solve->solution.is_polishing ? it->trend.first : 1);
    return pk_iteration_forecast(it, fmax(solve->goal / it->b_norm, rounding));
}

/* A breakdown by rounding need not be the end: the true residual gives a fresh start. */
static pk_reason at_failure(pk_solve *solve, pk_reason reason)
{
    pk_solution *x = &solve->solution;
    pk_iteration *it = &x->it;
    const pk_request *request = x->request;

    if (pk_has_met_null_vector(solve, reason))
        return PK_CONVERGED;
    pk_keep_best(x);

    if (!request->promises_answer || !pk_is_near(x, reason) || x->x_is_zero ||
        it->made == x->maxiter || ++solve->breakdowns > MOST_BREAKDOWNS)
        return reason;
    if (pk_is_singular(&it->work->system) && isfinite(x->least_ritz))
        x->trusted_from = it->made; /* it has strayed into the nullspace */
    pk_measure(x, request->x);
    return pk_polish(solve, false);
}

static pk_reason at_checkpoint(pk_solve *solve, const pk_control *control)
{
    pk_solution *x = &solve->solution;
    pk_reason reason = x->it.made < FIRST_DIAGNOSIS ? PK_UNDECIDED : pk_diagnose_stall(&x->it);
    if (reason == PK_UNDECIDED && control->is_slow &&
        control->is_slow(control->state, forecast(solve))) {
        reason = pk_test_symmetry(&x->it); /* no set-up would mend that */
        if (reason == PK_UNDECIDED)
            return x->is_polishing ? end_at_best(x, PK_SLOW) : end_at_latest(x, PK_SLOW);
    }
    x->it.trend.last_gain = x->it.trend.gain;
    return reason == PK_UNDECIDED ? reason : at_failure(solve, reason);
}

/* On the steps just taken. */
static pk_reason decide(pk_solve *solve, const pk_control *control)
{
    pk_solution *x = &solve->solution;
    pk_iteration *it = &x->it;
    int steps = pk_iteration_record_log(it), halt = it->state.progress.halt;
    if (it->space.context->failed)
        return PK_UNDECIDED;
    pk_poll(it->space.context);
    if (steps > 0 && report(x))
        return end_at_latest(x, PK_STOPPED);
    if (control->stops_if_indefinite && it->state.progress.indefinite & PK_A_IS_INDEFINITE &&
        !halt && !x->is_polishing && solve->restarts == 0)
        return end_at_best(x, PK_INDEFINITE);
    if (halt == PK_REACHED)
        return at_target(solve);
    if (halt == PK_OVERFLOW)
        return end_at_best(x, PK_NOT_FINITE);
    if (halt == PK_BREAKDOWN && it->work->method->is_cg && !pk_is_breakdown(it) &&
        it->work->method->resume(&it->state))
        return PK_UNDECIDED;
    if (it->made == x->maxiter && x->request->callers_maxiter)
        return end_at_latest(x, PK_MAXITER);
    if (it->made == x->maxiter || halt)
        return at_failure(solve, pk_diagnose_failure(it, solve->restarts > 0));
    return is_checkpoint(it->made) ? at_checkpoint(solve, control) : PK_UNDECIDED;
}

static pk_reason advance_alone(pk_solve *solve, const pk_control *control)
{
    pk_solution *x = &solve->solution;
    pk_context *context = x->it.space.context;
    if (control->correct) {
        pk_reason reason = control->correct(control->state, x);
        if (reason == PK_UNDECIDED)
            return context->failed ? reason : at_target(solve);
        return reason == PK_SLOW ? end_at_best(x, reason) : end_at_latest(x, reason);
    }
    consider_tuning(solve, control);
    if (context->failed)
        return PK_UNDECIDED;
    pk_iterate(&x->it, next_steps(x, control));
    return decide(solve, control);
}

static int count_with(pk_reason reason, const pk_solve *solves, int count)
{
    int found = 0;
    for (int k = 0; k < count; k++)
        found += solves[k].reason == reason;
    return found;
}

static void advance_together(pk_solve *solves, int count, const pk_control *control)
{
    pk_iteration *running[PK_WIDTH];
    int steps = PK_MAX_STEPS, width = 0;
    for (pk_solve *solve = solves; solve < solves + count; solve++)
        if (solve->reason == PK_UNDECIDED) {
            steps = (int)pk_min(steps, next_steps(&solve->solution, control));
            running[width++] = &solve->solution.it;
        }
    pk_iterate_together(running, width, steps);
    for (pk_solve *solve = solves; solve < solves + count; solve++) {
        pk_iteration *it = &solve->solution.it;
        if (solve->reason == PK_UNDECIDED &&
            (it->state.progress.steps > 0 || it->state.progress.halt))
            solve->reason = decide(solve, control);
        if (solve->reason == PK_UNDECIDED && !it->is_in_multivector)
            pk_iteration_share(it);
    }
}

/* Once one column leaves the stage, all do. */
static void finish_alone(pk_solve *solve, const pk_control *control, bool leaves)
{
    const pk_context *context = solve->solution.it.space.context;
    if (solve->reason != PK_UNDECIDED || context->failed)
        return;
    pk_iteration_unshare(&solve->solution.it);
    if (leaves)
        solve->reason = end_at_latest(&solve->solution, PK_SLOW);
    while (solve->reason == PK_UNDECIDED && !context->failed)
        solve->reason = advance_alone(solve, control);
}

/* With a whole factor, any b in A's range leaves a residual of rounding. One outside it leaves
 * more, or an x that has run off along a null vector and has no right digit. */
static bool defies_factor(pk_solve *solve, bool is_answer)
{
    const pk_solution *x = &solve->solution;
    const pk_workspace *work = x->it.work;
    bool was_ended = solve->reason == PK_SLOW || solve->reason == PK_STOPPED ||
                     (solve->reason == PK_MAXITER && x->request->callers_maxiter);
    if (work->method->serves != PK_ANY_SYMMETRY || !work->system.M_is_factor || was_ended ||
        x->at_x.r <= x->tolerance)
        return false;
    if (solve->estimated_at == x->it.made && solve->error.estimate > x->at_x.x / 10)
        return x->at_x.r > sqrt(pk_epsilon(x->it.space.type)) * x->at_zero.r;
    return !is_answer && solve->reason != PK_NOT_FINITE && !pk_is_at_rounding(x, false);
}

/* A failure may be another than it seemed, now that x is settled. */
static pk_reason final_reason(pk_solve *solve)
{
    pk_solution *x = &solve->solution;
    pk_reason reason = solve->reason;
    bool is_answer = pk_is_answer(solve, reason);
    if (defies_factor(solve, is_answer))
        return PK_INCONSISTENT;
    if (is_answer)
        return PK_CONVERGED;
    if ((reason == PK_STAGNATED || reason == PK_INDEFINITE) && pk_b_is_null(x)) {
        pk_reset_x(x);
        return PK_INCONSISTENT;
    }
    return reason == PK_INCONSISTENT && pk_is_at_rounding(x, false) ? PK_STAGNATED : reason;
}

/* A breakdown may be the rounding of an ill-conditioned system. */
static bool wants_factor(pk_solve *solve, pk_reason reason)
{
    const pk_solution *x = &solve->solution;
    if (pk_is_fault(reason) && !x->it.work->method->is_cg)
        return true;
    if (reason == PK_INDEFINITE || reason == PK_INCONSISTENT)
        return pk_seems_ill_conditioned(x);
    if (reason == PK_STAGNATED)
        return !(x->request->callers_rtol && x->at_x.r > x->tolerance &&
                 pk_is_at_rounding(x, false));
    return solve->is_doubtful || (reason == PK_MAXITER && !x->request->callers_maxiter);
}

static pk_outcome outcome_of(pk_solve *solve)
{
    pk_solution *x = &solve->solution;
    const pk_iteration *it = &x->it;
    const pk_request *request = x->request;
    pk_reason reason = final_reason(solve);
    if (x->x_is_zero)
        pk_vector_zero(it->space, request->x);
    pk_outcome outcome = {
        .reason = reason,
        .iterations = it->made,
        .shared = it->shared,
        .residual = pk_relative_residual(x->at_x.r, x->at_zero.r),
        .scaled_residual = pk_relative_residual(x->at_x.scaled_r, x->at_zero.scaled_r),
        .error = solve->estimated_at == it->made ? solve->error.estimate / x->at_x.x : NAN,
        .is_doubtful = solve->is_doubtful && reason == PK_CONVERGED,
        .needs_small_error = pk_judges_error(x),
        .was_stopped = solve->reason == PK_STOPPED,
        .threads = it->threads,
        .layout = it->work->krylov.A->name,
        .bytes = pk_iteration_bytes(it),
        .history = it->history->steps};
    if (!it->work->system.inverse_diagonal)
        outcome.scaled_residual = NAN;
    if (request->promises_answer && reason == PK_CONVERGED && x->at_zero.r == 0)
        outcome.error = 0;
    outcome.is_inaccurate = reason != PK_CONVERGED && x->at_x.r <= x->tolerance;
    outcome.wants_factor = request->promises_answer && wants_factor(solve, reason);
    return outcome;
}

/* Together while that pays, and then each alone. */
void pk_converge(pk_context *context, pk_workspace *work, const pk_control *control, int count,
                 const pk_request *requests, pk_outcome *outcomes)
{
    bool shares = count > 1 && !control->correct && work->method->is_cg;
    if (shares && !work->is_tuned)
        pk_workspace_tune(context, work, false, false);
    if (shares && !context->failed) /* before any column's norms are taken */
        pk_probe_row_scales(context, work);
    shares = shares && !context->failed && pk_prepare_multivectors(context, work, count);

    bool refines = work->system.M_is_factor && !work->method->is_cg;
    pk_solve solves[PK_WIDTH];
    for (int k = 0; k < count; k++) {
        solves[k] = (pk_solve){
            .last_step = INFINITY,
            .estimated_at = -1,
            .solution = {.least_ritz = INFINITY,
                         .maxiter = refines && !requests[k].callers_maxiter
                                        ? pk_min(MOST_REFINEMENTS, requests[k].maxiter)
                                        : requests[k].maxiter,
                         .request = &requests[k],
                         .it = {.space = {context, work->system.A->type, work->system.A->rows},
                                .work = work,
                                .history = requests[k].history,
                                .threads = 1,
                                .column = shares ? k : -1}}};
        solves[k].reason = context->failed ? PK_UNDECIDED : begin(&solves[k]);
        if (!shares)
            finish_alone(&solves[k], control, count_with(PK_SLOW, solves, k));
        else if (solves[k].reason == PK_UNDECIDED && !context->failed)
            pk_iteration_share(&solves[k].solution.it);
    }
    while (shares && !context->failed && !count_with(PK_SLOW, solves, count) &&
           count_with(PK_UNDECIDED, solves, count) >= work->fewest_columns)
        advance_together(solves, count, control);
    for (int k = 0; k < count; k++) {
        finish_alone(&solves[k], control, count_with(PK_SLOW, solves, count));
        if (!context->failed)
            outcomes[k] = outcome_of(&solves[k]);
        if (!pk_agree(context))
            outcomes[k] = (pk_outcome){.reason = PK_UNDECIDED};
    }
}
