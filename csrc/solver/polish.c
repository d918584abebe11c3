/* Two more tests follow the plain one, and each asks for a smaller |r / D|, where D is A's
 * diagonal. A few heavy rows, such as a penalty's, can swamp |b|, so |r / D| <= rtol |b / D| must
 * hold too. And a call that promises an answer needs a small error.
 *
 * The method still stops on its plain norm, so the iteration costs no more: it is asked for the
 * fall that the scaled norm needs, a digit at most at a time. */
#include "solver/polish.h"

#include "core/memory.h"
#include "core/ranks.h"
#include "solver/diagnose.h"
#include "solver/row_scales.h"
#include "sparse/residual.h"

static const double NEAR_MISS = 100; /* within this factor, the search direction is worth keeping */

static const double NULL_EIGENVALUE = 4 * DBL_EPSILON; /* of D^-1 A */
enum { MOST_CHECKS = 64 };
enum { MORE_ITERATIONS = 4 }; /* times the default maxiter, which is for the plain test */

static bool meets_atol(const pk_solution *x)
{
    return x->request->atol > 0 && x->at_x.r <= x->request->atol;
}

bool pk_judges_error(const pk_solution *x)
{
    return x->request->promises_answer && !x->x_is_zero && !meets_atol(x);
}

/* The scaled residual that rounding x itself leaves; 0 if the scales are not known. */
static double rounding_of(const pk_solution *x)
{
    return x->it.work->system.inverse_diagonal ? 2 * pk_epsilon(x->it.space.type) * x->at_x.x : 0;
}

/* |b / D| is at most a few times |x|, unless unknowns of very different scales are coupled. It
 * would then hide an error as large as x, so x bounds it; and that coupling magnifies the error as
 * much. */
static double scaled_tolerance(const pk_solution *x)
{
    double whole = x->at_zero.scaled_r, rtol = x->request->rtol;
    if (!x->it.work->row_scales || meets_atol(x) || x->x_is_zero || x->request->is_rough)
        return INFINITY;
    if (!x->request->promises_answer)
        return PK_SCALED_LENIENCE * rtol * whole;
    double share = x->it.work->system.inverse_diagonal ? fmin(1, 16 * x->at_x.x / whole) : 1;
    return fmax(rtol * whole * share * share, rounding_of(x));
}

/* With room to spare, since the residual's own rounding has not been looked into. */
bool pk_passes_at_once(const pk_solution *x, double error)
{
    return x->at_x.r <= x->tolerance && x->at_x.scaled_r <= scaled_tolerance(x) &&
           (!pk_judges_error(x) || 10 * PK_ERROR_MARGIN * error <= pk_allowed_error(x));
}

/* For the step from a guess, which may be far smaller than x. */
static double step_tolerance(const pk_solve *solve)
{
    const pk_solution *x = &solve->solution;
    if (!pk_judges_error(x) || !x->request->is_warm || x->request->callers_rtol ||
        !(solve->error.amplification > 0))
        return INFINITY;
    return fmax(PK_STEP_RTOL * x->longest_step / solve->error.amplification, rounding_of(x));
}

/* Zero the entries of r that together come to less than `negligible` in the scaled norm. The
 * rounding of heavy rows is among them, and would take all of the recurrence's range. */
static void drop_settled_rows(const pk_iteration *it, void *r, double negligible)
{
    pk_space space = it->space;
    double each = negligible / sqrt(pk_sum_over_ranks(space.context, (double)space.n));
    void *values = pk_vector_download(space, r),
         *scales = pk_vector_download(space, it->work->row_scales);
    for (int64_t i = 0; pk_ok(space.context) && i < space.n; i++) {
        pk_number value = pk_get(space.type, values, i);
        if (hypot(value.re, value.im) * fabs(pk_get(space.type, scales, i).re) <= each)
            pk_set(space.type, values, i, (pk_number){0, 0});
    }
    space.context->backend->upload(space.context, r, values, space.n * pk_sizeof(space.type));
    pk_free(values);
    pk_free(scales);
}

/* For a recurrence whose residual has these two norms. */
static double next_target(pk_solve *solve, double plain, double scaled)
{
    double fall = fmin(0.9, 0.9 * solve->scaled_target / scaled);
    solve->goal = plain * fall;
    return plain * fmax(fall, 0.1);
}

static double scaled_norm_of_recurrence(const pk_iteration *it)
{
    const pk_workspace *work = it->work;
    pk_vector_scatter(it->space, work->order, work->krylov.r, work->scratch);
    return pk_scaled_norm(it, work->scratch) / it->scale;
}

static pk_reason resume(pk_solve *solve, double scaled)
{
    pk_iteration *it = &solve->solution.it;
    pk_iteration_resume(it, next_target(solve, pk_iteration_residual(it), scaled));
    return PK_UNDECIDED;
}

static pk_reason restart(pk_solve *solve, double tolerance)
{
    pk_solution *x = &solve->solution;
    pk_iteration *it = &x->it;
    void *r = it->work->krylov.q;
    if (pk_judges_error(x))
        pk_sharpen_residual(x);
    if (it->work->row_scales && x->at_x.r <= x->tolerance / 2) /* what is dropped stays in that */
        drop_settled_rows(it, r, fmin(tolerance, solve->error.negligible) / 4);
    pk_project(it, r);
    double norm = pk_vector_norm(it->space, r);
    if (!(norm > 0))
        return PK_STAGNATED;
    solve->restarts++;
    solve->is_restarted = true;
    solve->scaled_target = tolerance / 2;
    solve->least_target = pk_epsilon(it->space.type) * norm;
    pk_iteration_record_start(it, norm / it->b_norm);
    pk_iteration_start(it, r, norm, next_target(solve, norm, pk_scaled_norm(it, r)));
    return PK_UNDECIDED;
}

static void estimate_error(pk_solve *solve, double left)
{
    pk_solution *x = &solve->solution;
    solve->error = pk_judges_error(x)
                       ? pk_estimate_error(x, left)
                       : (pk_error){.estimate = NAN, .negligible = INFINITY, .is_small = true};
    solve->estimated_at = x->it.made;
}

/* Rounding excuses x from the default tolerance. */
static bool meets_plain_test(const pk_solve *solve)
{
    const pk_solution *x = &solve->solution;
    return x->at_x.r <= x->tolerance || (pk_judges_error(x) && !x->request->callers_rtol &&
                                         pk_is_at_rounding(x, solve->error.is_small));
}

/* Go on, unless x passes or `may_go_on` is false. */
static pk_reason judge(pk_solve *solve, bool may_go_on, bool may_resume)
{
    pk_solution *x = &solve->solution;
    pk_iteration *it = &x->it;
    double scaled = x->at_x.scaled_r, for_rows = scaled_tolerance(x);
    double tolerance = fmin(for_rows, step_tolerance(solve));
    if (!solve->error.is_small && solve->error.is_final)
        return PK_STAGNATED;
    if (!solve->error.is_small)
        tolerance = fmin(tolerance, fmin(solve->error.needed, solve->error.scaled / 2));
    else if (!meets_plain_test(solve))
        tolerance = fmin(tolerance, scaled / 10);
    else if (scaled <= tolerance)
        return PK_CONVERGED;
    if (!x->request->callers_maxiter && !x->is_polishing)
        x->maxiter *= MORE_ITERATIONS;
    if (!may_go_on || it->made == x->maxiter)
        return may_go_on ? PK_MAXITER : PK_STAGNATED;

    /* What lies below the rounding of x may be outside A's range, and gets a restart of its own. */
    x->is_polishing = true;
    solve->is_below_rounding = pk_judges_error(x) && scaled <= 32 * rounding_of(x);
    if (pk_judges_error(x) && !solve->is_below_rounding)
        tolerance = fmax(tolerance, 8 * rounding_of(x));
    bool has_drifted =
        !may_resume || solve->is_below_rounding || !(scaled_norm_of_recurrence(it) > scaled / 2);
    if (has_drifted || scaled > NEAR_MISS * for_rows)
        return restart(solve, tolerance);
    pk_vector_zero(it->space, it->work->krylov.x); /* x has taken the correction in */
    it->has_best = solve->is_restarted = false;
    solve->scaled_target = tolerance;
    solve->least_target = pk_epsilon(it->space.type) * x->at_x.r;
    return resume(solve, scaled);
}

pk_reason pk_polish(pk_solve *solve, bool may_resume)
{
    pk_solution *x = &solve->solution;
    pk_iteration *it = &x->it;
    if (!meets_atol(x) && !x->request->is_rough &&
        pk_probe_row_scales(it->space.context, it->work)) {
        x->at_zero.scaled_r = pk_scaled_norm(it, x->request->b);
        x->at_x.scaled_r = pk_scaled_norm(it, it->work->krylov.q);
    }
    estimate_error(solve, INFINITY);
    return judge(solve, true, may_resume);
}

/* The residual was rounding, so x is one of the many that solve the system. In single precision,
 * eigenvalues that small are real too often. */
bool pk_has_met_null_vector(pk_solve *solve, pk_reason reason)
{
    const pk_solution *x = &solve->solution;
    bool has_broken_down =
        x->it.state.progress.halt || x->it.state.progress.indefinite || reason == PK_INCONSISTENT;
    const pk_hidden *hidden = &x->it.work->hidden;
    bool may_be_real = hidden->is_indefinite ||
                       (hidden->isolated > 0 && hidden->isolated < 1024 * NULL_EIGENVALUE);
    if (!x->it.work->method->is_cg || !solve->is_below_rounding || !has_broken_down ||
        may_be_real || pk_is_single(x->it.space.type) || x->at_x.r > x->tolerance)
        return false;
    solve->estimated_at = -1;
    return true;
}

pk_reason pk_polish_at_target(pk_solve *solve)
{
    pk_solution *x = &solve->solution;
    pk_iteration *it = &x->it;
    pk_iteration_settle(it);
    double left = scaled_norm_of_recurrence(it);
    if (left > solve->scaled_target && pk_iteration_residual(it) > solve->least_target &&
        it->made < x->maxiter)
        return resume(solve, left);

    pk_norms before = x->at_x;
    if (solve->is_below_rounding) {
        double step = pk_vector_norm(it->space, it->work->krylov.x) / it->scale;
        if (NULL_EIGENVALUE * step > before.scaled_r && step > before.x * x->request->rtol &&
            pk_has_met_null_vector(solve, PK_INCONSISTENT))
            return PK_CONVERGED;
    }
    bool has_moved = pk_check(x, 0).is_accepted;
    if (!has_moved)
        pk_measure(x, x->request->x);
    double needed = solve->error.needed;
    estimate_error(solve, solve->is_restarted ? left : INFINITY);

    /* As in core/stopping.h, a restart must halve something: a residual, the correction, or the
     * residual that the error needs. */
    bool has_halved = x->at_x.scaled_r <= before.scaled_r / 2 || x->at_x.r <= before.r / 2;
    if (!solve->error.is_small && solve->is_restarted) {
        has_halved |= x->step <= solve->last_step / 2 || solve->error.needed <= needed / 2;
        solve->last_step = x->step;
    }
    bool may_go_on =
        (!solve->is_restarted || (has_moved && has_halved)) && ++solve->checks < MOST_CHECKS;
    return judge(solve, may_go_on, has_moved);
}

static bool is_as_good_as_direct(const pk_solve *solve)
{
    const pk_solution *x = &solve->solution;
    const pk_workspace *work = x->it.work;
    if (((solve->error.is_final && work->method->is_cg) || work->system.M_is_factor) &&
        x->at_x.r <= x->tolerance)
        return true;
    bool is_normwise =
        !work->system.A->local_rows || work->system.M_is_factor || pk_is_singular(&work->system);
    if (!is_normwise)
        return pk_exact_residual(x->it.space.context, work->system.A, x->request->b, x->request->x,
                                 NULL) <= 256 * pk_epsilon(x->it.space.type) &&
               x->at_x.r <= x->at_zero.r / 100;
    return x->at_x.scaled_r <= fmax(scaled_tolerance(x), 32 * rounding_of(x)) &&
           pk_is_at_rounding(x, false);
}

/* Rounding may pass for a fault, once the residual is small. */
bool pk_is_near(const pk_solution *x, pk_reason reason)
{
    bool is_breakdown =
        reason == PK_INCONSISTENT || reason == PK_INDEFINITE || reason == PK_BROKE_DOWN;
    bool may_be_rounding =
        reason == PK_STAGNATED || (is_breakdown && x->at_x.r <= x->at_zero.r / 100);
    return (x->at_x.r <= x->tolerance && isfinite(x->at_x.r)) ||
           (may_be_rounding && pk_judges_error(x) && !x->request->callers_rtol);
}

bool pk_is_answer(pk_solve *solve, pk_reason reason)
{
    pk_solution *x = &solve->solution;

    if (reason == PK_CONVERGED)
        return true;
    if (!pk_is_near(x, reason))
        return false;
    if (solve->estimated_at != x->it.made) {
        if (pk_judges_error(x))
            pk_measure(x, x->request->x);
        estimate_error(solve, INFINITY);
    }
    if (reason == PK_SLOW && x->at_x.scaled_r > scaled_tolerance(x))
        return false;
    if (!pk_judges_error(x)) {
        solve->is_doubtful = x->at_x.scaled_r > fmax(scaled_tolerance(x),
                                                     sqrt(x->request->rtol) * x->at_zero.scaled_r);
        return true;
    }
    if (solve->error.is_small)
        return meets_plain_test(solve);

    bool was_ended = reason == PK_SLOW || reason == PK_STOPPED ||
                     (reason == PK_MAXITER && x->request->callers_maxiter);
    solve->is_doubtful = !was_ended && is_as_good_as_direct(solve);
    return solve->is_doubtful;
}
