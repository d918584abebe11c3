/* The one CG driver: it asks the recurrence for some steps at a time, and between them applies
 * the rules of core/stopping.h. Only a recomputed residual grants convergence. */
#include "core/memory.h"
#include "solver/multivector.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_CHECKPOINT = 128, /* then 256, 512, ...: is the solve getting anywhere? */
    TUNING_PAYS = 24,       /* iterations */
    TUNING_WAITS = 32,      /* where a factor may yet take over, and have no use for it */
    BYTES_PER_POLL = 1 << 30,
};

static bool is_power_of_two(int64_t value)
{
    return (value & (value - 1)) == 0;
}

/* A power of two near 1 / norm, so that no sum of squares overflows. It changes no bit else. */
static double choose_scale(pk_type type, double norm)
{
    int limit = pk_is_single(type) ? 126 : 1022, exponent = ilogb(norm);
    if (!pk_is_single(type) && exponent > -32 && exponent < 32)
        return 1;
    return ldexp(1, (int)pk_max(-limit, pk_min(limit, -exponent)));
}

/* Start the recurrence on x's residual, which has this norm, to stop at `target`. */
void pk_driver_start(pk_solve *solve, const void *residual, double norm, double target)
{
    const pk_workspace *solver = solve->solver;
    const pk_cg_vectors *v = &solver->v;
    double epsilon = pk_epsilon(solve->space.type);
    solve->scale = choose_scale(solve->space.type, norm);
    pk_vector_gather(solve->space, solver->order, residual, v->r);
    pk_vector_scale(solve->space, solve->scale, v->r, v->r);
    pk_vector_zero(solve->space, v->x);
    pk_vector_zero(solve->space, v->p);

    double largest = solver->M ? 0 : v->inverse_diagonal ? 1 : solver->magnitude;
    solve->cg = pk_cg_start(target * solve->scale, epsilon, largest);
    if (solver->M) /* it hides A's scale, so suspect a breakdown early */
        solve->cg.flat = sqrt(epsilon);
    solve->fresh = true;
    solve->has_best = false;
    solve->best_residual = norm / solve->at_zero.r;
}

void pk_driver_record(pk_solve *solve, double residual, double alpha, double beta)
{
    pk_history *history = solve->request->history;
    int64_t row = solve->request->stage.iterations_before + solve->iterations;
    if (row >= history->capacity) {
        int64_t capacity = pk_max(128, 2 * row);
        void *grown = pk_alloc(solve->context, capacity, sizeof *history->rows);
        if (grown) {
            if (history->rows)
                memcpy(grown, history->rows, (size_t)row * sizeof *history->rows);
            pk_free(history->rows);
            *history = (pk_history){grown, capacity};
        }
    }
    if (pk_ok(solve->context) && (row == 0 || solve->iterations > 0))
        memcpy(history->rows[row], (double[]){residual, alpha, beta}, sizeof *history->rows);
    solve->residual = residual;
    solve->least_residual = fmin(solve->least_residual, residual);
    solve->gain += pow(solve->first_residual / residual, 2);
    solve->rz = solve->iterations == 0 ? 1 : beta == 0 ? solve->rz : solve->rz * fabs(beta);
    solve->rz_gain += solve->iterations == 0 ? 0 : 1 / solve->rz;
}

pk_reason pk_driver_begin(pk_solve *solve)
{
    const pk_request *request = solve->request;
    double b_norm = pk_vector_norm(solve->space, request->b);
    solve->at_zero = (pk_norms){.r = b_norm, .scaled_r = pk_scaled_norm(solve, request->b)};
    pk_reset_x(solve);
    if (request->has_guess && b_norm != 0) {
        pk_project(solve, request->x);
        solve->at_x = pk_measure(solve, request->x);
        solve->x_is_zero = false;
    }
    double residual = solve->at_x.r;
    solve->goal = solve->tolerance = pk_tolerance(b_norm, request->rtol, request->atol);
    solve->least_residual = solve->first_residual = pk_relative_residual(residual, b_norm);
    pk_driver_record(solve, solve->first_residual, 0, 0);
    pk_verdict verdict = pk_judge_residual(residual, solve->tolerance, 0, request->maxiter == 0);
    if (verdict == PK_VERDICT_NOT_FINITE)
        pk_reset_x(solve);
    if (verdict == PK_VERDICT_CONVERGED && !solve->x_is_zero)
        return pk_refine(solve, false);
    if (verdict != PK_VERDICT_NONE)
        return pk_reason_for(verdict);

    if (!solve->x_is_zero)
        pk_project(solve, solve->solver->v.q);
    /* Inexact null vectors feed r a part that only a restart removes, so one must come early. */
    double noise = fmax(pk_epsilon(solve->space.type), sqrt(solve->solver->system.null_error));
    pk_driver_start(solve, solve->x_is_zero ? request->b : solve->solver->v.q, residual,
                    pk_first_target(solve->tolerance, residual, b_norm, noise));
    return PK_UNDECIDED;
}

/* Tune A once the iterations to come, at the rate so far, will repay it. */
static void consider_tuning(pk_solve *solve)
{
    int64_t made = solve->iterations;
    if (solve->solver->tuned || !is_power_of_two(made) || (made < 4 && solve->tolerance > 0))
        return;
    if (solve->request->stage.is_slow && made < TUNING_WAITS)
        return;
    double fallen = log(solve->first_residual / solve->residual);
    double to_fall = log(solve->residual * solve->at_zero.r / solve->goal);
    if (solve->request->maxiter - made >= TUNING_PAYS &&
        (fallen <= 0 || (double)made * to_fall >= TUNING_PAYS * fallen))
        pk_workspace_tune(solve->context, solve->solver, true, solve->has_best);
}

/* Stop at every multiple of PK_CG_MAX_STEPS, and sooner where something is to be decided. */
int pk_driver_next_steps(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    int64_t made = solve->iterations, stride = PK_CG_MAX_STEPS;
    if (solve->request->observer.iterate)
        return 1;
    if (!pk_on_host(solve->context) && pk_either_calls_user(solver->A, solver->M))
        return 1; /* queued steps would call the caller's code after the end */
    while (!solver->tuned && stride > 4 && stride > made)
        stride /= 2;
    while (solve->request->stage.is_slow && stride > 2 && stride > made)
        stride /= 2;
    double bytes = solver->bytes_per_rank * (solve->in_multivector ? solver->fewest_columns : 1);
    while (pk_on_host(solve->context) && stride > 1 && (double)stride * bytes > BYTES_PER_POLL)
        stride /= 2;
    return (int)pk_min(stride - made % stride, solve->request->maxiter - made);
}

/* Tell the observer. Returns whether any rank wants to stop. */
static bool report(pk_solve *solve)
{
    const pk_observer *observer = &solve->request->observer;
    pk_context *context = solve->context;
    int64_t iterations = solve->request->stage.iterations_before + solve->iterations;
    int answer = 0;
    if (observer->progress && pk_ok(context))
        answer = observer->progress(observer->state, iterations, solve->residual);
    if (observer->iterate) {
        pk_recurrence_apply_deferred(solve);
        const void *x = pk_form_candidate(solve, solve->solver->v.x);
        if (answer == 0 && pk_ok(context))
            answer = observer->iterate(observer->state, x);
    }
    if (answer < 0)
        pk_fail(context, PK_CALLER, "the callback failed");
    double stops[2] = {answer > 0};
    if (observer->iterate)
        pk_add_ranks(context, stops, 1);
    return stops[0] > 0;
}

/* The recurrence says that it has arrived. If it has only drifted, go on from the truth. */
static pk_reason on_arrival(pk_solve *solve)
{
    if (solve->is_refining)
        return pk_refine_on_arrival(solve);
    double at_restart = solve->restarts > 0 ? solve->at_x.r : 0;
    double residual = pk_check(solve, at_restart).r;
    pk_verdict verdict = pk_judge_residual(residual, solve->tolerance, at_restart,
                                           solve->iterations == solve->request->maxiter);
    if (verdict == PK_VERDICT_CONVERGED)
        return pk_refine(solve, true);
    if (verdict != PK_VERDICT_NONE)
        return pk_reason_for(verdict);
    if (solve->request->is_rough)
        return PK_MAXITER;
    solve->restarts++;
    pk_project(solve, solve->solver->v.q);
    pk_driver_start(solve, solve->solver->v.q, residual,
                    pk_restart_target(solve->tolerance, residual));
    return PK_UNDECIDED;
}

/* The caller has ended it, and gets the latest iterate. */
pk_reason pk_driver_end(pk_solve *solve, pk_reason reason)
{
    return isfinite(pk_check(solve, 0).r) ? reason : PK_NOT_FINITE;
}

static pk_reason on_failure(pk_solve *solve, pk_reason reason)
{
    pk_keep_best(solve);
    return reason;
}

static void keep_if_best(pk_solve *solve, double residual)
{
    if (residual < solve->best_residual / 4) {
        pk_copy_to_best(solve);
        solve->has_best = true;
        solve->best_residual = residual;
    }
}

/* The log of the fall over the latter half. A gain gives a smooth residual, and that of r.z does
 * not depend on the rows' scales. */
static double fallen_lately(const pk_solve *solve)
{
    return log(solve->rz_gain / solve->last_rz_gain) / 2;
}

static pk_forecast forecast(const pk_solve *solve)
{
    double rounding =
        pk_epsilon(solve->space.type) * (solve->is_refining ? solve->first_residual : 1);
    double goal = fmax(solve->goal / solve->at_zero.r, rounding);
    double fallen = fallen_lately(solve);
    /* The smooth residual may pass the goal long before the real one does. */
    double to_fall = fmax(1, log(solve->first_residual / sqrt(solve->gain) / goal));
    const pk_workspace *solver = solve->solver;
    int64_t saving = solver->tuned || !pk_on_host(solve->context) ? 0 : solver->A->bytes / 2;
    return (pk_forecast){.made = solve->iterations,
                         .remaining = (double)solve->iterations / 2 * to_fall / fallen,
                         .digits = to_fall / log(10),
                         .steadiness = fallen / (2 * solve->last_fallen),
                         .bytes = pk_recurrence_bytes(solve) - saving};
}

static pk_reason at_checkpoint(pk_solve *solve)
{
    int64_t made = solve->iterations;
    if (made % PK_CG_MAX_STEPS == 0)
        keep_if_best(solve, solve->residual);
    if (made == 0 || !is_power_of_two(made))
        return PK_UNDECIDED;
    pk_reason reason = made < FIRST_CHECKPOINT ? PK_UNDECIDED : pk_diagnose_stall(solve);
    const pk_stage *stage = &solve->request->stage;
    if (reason == PK_UNDECIDED && stage->is_slow && stage->is_slow(stage->state, forecast(solve))) {
        pk_recurrence_apply_deferred(solve);
        reason = pk_test_symmetry(solve); /* no set-up would mend that */
        if (reason == PK_UNDECIDED)
            return pk_driver_end(solve, PK_SLOW);
    }
    solve->last_fallen = fallen_lately(solve);
    solve->last_gain = solve->gain;
    solve->last_rz_gain = solve->rz_gain;
    return reason == PK_UNDECIDED ? reason : on_failure(solve, reason);
}

pk_reason pk_driver_decide(pk_solve *solve)
{
    const pk_request *request = solve->request;
    pk_cg_scalars *cg = &solve->cg;
    double previous = 0;
    for (int k = 0; k < cg->steps; k++) {
        previous = solve->residual;
        solve->iterations++;
        pk_driver_record(solve, sqrt(solve->log[k].rr) / solve->scale / solve->at_zero.r,
                         solve->log[k].alpha, solve->log[k].beta);
    }
    if (solve->context->failed)
        return PK_UNDECIDED;
    if (cg->halt == PK_CG_JUMPED) {
        keep_if_best(solve, previous);
        cg->halt = PK_CG_RUNNING;
    }
    pk_poll(solve->context);
    if (cg->steps > 0 && report(solve))
        return pk_driver_end(solve, PK_STOPPED);

    if (cg->halt == PK_CG_REACHED)
        return on_arrival(solve);
    if (cg->halt == PK_CG_NOT_FINITE)
        return on_failure(solve, PK_NOT_FINITE);
    if (cg->halt == PK_CG_FLAT && !pk_is_breakdown(solve)) {
        cg->halt = PK_CG_RUNNING;
        cg->has_direction = true;
        cg->flat = cg->curvature / cg->largest / 4;
        return PK_UNDECIDED;
    }
    if (solve->iterations == request->maxiter && request->callers_maxiter)
        return pk_driver_end(solve, PK_MAXITER);
    if (solve->iterations == request->maxiter || cg->halt) {
        pk_recurrence_apply_deferred(solve);
        return on_failure(solve, pk_diagnose_failure(solve));
    }
    return at_checkpoint(solve);
}

pk_reason pk_driver_advance(pk_solve *solve)
{
    if (solve->request->stage.single)
        return pk_mixed_advance(solve);
    consider_tuning(solve);
    if (solve->context->failed)
        return PK_UNDECIDED;
    pk_recurrence_advance(solve, pk_driver_next_steps(solve));
    return pk_driver_decide(solve);
}

/* A failure may be another than it seemed, now that x is settled. */
static pk_reason final_reason(pk_solve *solve)
{
    pk_reason reason = solve->reason;
    if (isfinite(solve->at_x.r) && solve->at_x.r <= solve->tolerance)
        return reason == PK_SLOW && pk_needs_refining(solve) ? PK_SLOW : PK_CONVERGED;
    if ((reason == PK_STAGNATED || reason == PK_INDEFINITE) && pk_b_is_null(solve)) {
        pk_reset_x(solve);
        return PK_INCONSISTENT;
    }
    return reason == PK_INCONSISTENT && pk_is_at_rounding(solve) ? PK_STAGNATED : reason;
}

pk_outcome pk_driver_outcome(pk_solve *solve)
{
    pk_reason reason = final_reason(solve);
    if (solve->x_is_zero)
        pk_vector_zero(solve->space, solve->request->x);
    bool is_doubtful = reason == PK_CONVERGED && pk_is_doubtful(solve);
    bool is_at_rounding =
        reason == PK_STAGNATED && solve->request->tests_scaled && pk_is_at_rounding(solve);
    if (!pk_agree(solve->context))
        return (pk_outcome){.reason = PK_UNDECIDED};
    return (pk_outcome){.reason = reason,
                        .iterations = solve->iterations,
                        .shared = solve->shared_steps,
                        .residual = pk_relative_residual(solve->at_x.r, solve->at_zero.r),
                        .scaled_residual =
                            pk_relative_residual(solve->at_x.scaled_r, solve->at_zero.scaled_r),
                        .is_doubtful = is_doubtful,
                        .is_at_rounding = is_at_rounding,
                        .threads = solve->threads,
                        .layout = solve->solver->A->name,
                        .bytes = pk_recurrence_bytes(solve),
                        .history = solve->request->history->rows};
}
