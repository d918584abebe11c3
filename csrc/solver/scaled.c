/* The scaled test, |r / D| <= rtol |b / D|, where D is A's diagonal.
 *
 * A few heavy rows, such as a penalty's, can swamp |b| and so meet the plain test alone. Once x
 * meets that test it is refined until it meets this one too, or can get no nearer. The recurrence
 * still stops on its plain norm, so the iteration costs no more: it is asked for the fall that the
 * scaled norm needs, a digit at most at a time. */
#include "core/memory.h"
#include "core/ranks.h"
#include "solver/state.h"

#include <math.h>

static const double NEAR_MISS = 100; /* within this factor, the search direction is worth keeping */
static const double WIDE_DIAGONAL = 1e6;

/* |b / D| is at most a few times |x|, unless unknowns in small units are coupled to others in large
 * ones. It would then hide an error as large as x, so x bounds it. */
static double reference(const pk_solve *solve)
{
    bool is_bounded = solve->request->tests_scaled && !solve->x_is_zero;
    return fmin(solve->at_zero.scaled_r, is_bounded ? 16 * solve->at_x.x : INFINITY);
}

/* Such a coupling magnifies an error in the large units as much as it magnifies b / D. */
static double wanted(const pk_solve *solve)
{
    double bound = reference(solve), whole = solve->at_zero.scaled_r;
    return solve->request->rtol * bound * (bound < whole ? bound / whole : 1);
}

/* False without a diagonal, and where atol is what was met. */
static bool misses(const pk_solve *solve, double tolerance)
{
    return solve->at_x.r > solve->request->atol && solve->at_x.scaled_r > tolerance;
}

bool pk_needs_refining(const pk_solve *solve)
{
    return solve->request->tests_scaled && misses(solve, wanted(solve));
}

static void *host_copy(const pk_solve *solve, const void *x)
{
    pk_space space = solve->space;
    void *copy = pk_alloc(space.context, space.n, pk_sizeof(space.type));
    space.context->backend->download(space.context, copy, x, space.n * pk_sizeof(space.type));
    return copy;
}

static bool has_wide_diagonal(const pk_solve *solve)
{
    void *inverse_diagonal = host_copy(solve, solve->solver->system.inverse_diagonal);
    double largest[2] = {0}; /* of the inverse_diagonal, and of their inverses */
    for (int64_t i = 0; pk_ok(solve->context) && i < solve->space.n; i++) {
        double weight = fabs(pk_get(solve->space.type, inverse_diagonal, i).re);
        largest[0] = fmax(largest[0], weight);
        largest[1] = fmax(largest[1], 1 / weight);
    }
    pk_free(inverse_diagonal);
    pk_max_over_ranks(solve->context, largest, 2);
    return largest[0] * largest[1] > WIDE_DIAGONAL;
}

bool pk_is_doubtful(const pk_solve *solve)
{
    return misses(solve, sqrt(solve->request->rtol) * reference(solve)) &&
           (solve->request->tests_scaled || has_wide_diagonal(solve));
}

/* Zero the entries of r that together come to less than `negligible` in the scaled norm. The
 * rounding of heavy rows is among them, and would take all of the recurrence's range. */
static void drop_settled_rows(const pk_solve *solve, void *r, double negligible)
{
    pk_space space = solve->space;
    double each = negligible / sqrt(pk_sum_over_ranks(space.context, (double)space.n));
    void *values = host_copy(solve, r),
         *inverse_diagonal = host_copy(solve, solve->solver->system.inverse_diagonal);
    for (int64_t i = 0; pk_ok(space.context) && i < space.n; i++) {
        pk_number value = pk_get(space.type, values, i);
        if (hypot(value.re, value.im) * fabs(pk_get(space.type, inverse_diagonal, i).re) <= each)
            pk_set(space.type, values, i, (pk_number){0, 0});
    }
    space.context->backend->upload(space.context, r, values, space.n * pk_sizeof(space.type));
    pk_free(values);
    pk_free(inverse_diagonal);
}

/* For a recurrence whose residual has these two norms. */
static double next_target(pk_solve *solve, double plain, double scaled)
{
    double fall = 0.9 * solve->scaled_target / scaled;
    solve->goal = plain * fall;
    return plain * fmax(fall, 0.1);
}

/* Go on from where the recurrence stopped, whose residual has this scaled norm. */
static pk_reason resume(pk_solve *solve, double scaled)
{
    double target = next_target(solve, sqrt(solve->cg.rr) / solve->scale, scaled) * solve->scale;
    solve->cg.target = target * target;
    solve->cg.halt = PK_CG_RUNNING;
    solve->fresh = true;
    return PK_UNDECIDED;
}

static pk_reason restart(pk_solve *solve, double tolerance)
{
    void *r = solve->solver->v.q;
    if (solve->at_x.r <= solve->tolerance / 2) /* what is dropped stays in the plain residual */
        drop_settled_rows(solve, r, tolerance / 4);
    pk_project(solve, r);
    double norm = pk_vector_norm(solve->space, r);
    if (!(norm > 0))
        return PK_CONVERGED;
    solve->restarts++;
    solve->scaled_target = tolerance / 2;
    solve->least_target = pk_epsilon(solve->space.type) * norm;
    solve->residual = solve->first_residual = norm / solve->at_zero.r;
    solve->gain = solve->last_gain = solve->rz_gain = solve->last_rz_gain = 0;
    solve->rz = 1;
    pk_driver_start(solve, r, norm, next_target(solve, norm, solve->at_x.scaled_r));
    return PK_UNDECIDED;
}

static double scaled_norm_of_recurrence(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    pk_vector_scatter(solve->space, solver->order, solver->v.r, solver->scratch);
    return pk_scaled_norm(solve, solver->scratch) / solve->scale;
}

pk_reason pk_refine(pk_solve *solve, bool may_resume)
{
    if (!pk_needs_refining(solve) || solve->iterations == solve->request->maxiter)
        return PK_CONVERGED;
    solve->is_refining = true;
    double tolerance = wanted(solve), scaled = solve->at_x.scaled_r;
    bool has_drifted = !may_resume || scaled_norm_of_recurrence(solve) < scaled / 2;
    if (has_drifted || scaled > NEAR_MISS * tolerance)
        return restart(solve, tolerance);
    pk_vector_zero(solve->space, solve->solver->v.x); /* x has taken the correction in */
    solve->has_best = false;
    solve->scaled_target = tolerance;
    solve->least_target = pk_epsilon(solve->space.type) * solve->at_x.r;
    return resume(solve, scaled);
}

pk_reason pk_refine_on_arrival(pk_solve *solve)
{
    pk_recurrence_apply_deferred(solve);
    double scaled = scaled_norm_of_recurrence(solve), plain = sqrt(solve->cg.rr) / solve->scale;
    if (scaled > solve->scaled_target && plain > solve->least_target &&
        solve->iterations < solve->request->maxiter)
        return resume(solve, scaled);

    /* As in core/stopping.h, a restart must halve the residual: here, in either norm. */
    pk_norms before = solve->at_x, now = pk_check(solve, 0);
    bool has_moved = solve->at_x.scaled_r < before.scaled_r;
    bool has_halved = now.scaled_r <= before.scaled_r / 2 || now.r <= before.r / 2;
    return has_moved && (has_halved || solve->restarts == 0) ? pk_refine(solve, false)
                                                             : PK_CONVERGED;
}
