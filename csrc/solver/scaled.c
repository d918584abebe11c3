/* The scaled test, |r / D| <= rtol |b / D|, where D is A's diagonal.
 *
 * A few heavy rows, such as a penalty's, can swamp |b| and so meet the plain test alone. Once x
 * meets that test it is refined until it meets this one too, or can get no nearer. The recurrence
 * still stops on its plain norm, so the iteration costs no more: it is asked for the fall that the
 * scaled norm needs, a digit at most at a time. */
#include "solver/scaled.h"

#include "core/memory.h"
#include "core/ranks.h"

static const double NEAR_MISS = 100; /* within this factor, the search direction is worth keeping */
static const double WIDE_DIAGONAL = 1e6;

/* |b / D| is at most a few times |x|, unless unknowns in small units are coupled to others in large
 * ones. It would then hide an error as large as x, so x bounds it. */
static double reference(const pk_solution *solution)
{
    bool is_bounded = solution->request->tests_scaled && !solution->x_is_zero;
    return fmin(solution->at_zero.scaled_r, is_bounded ? 16 * solution->at_x.x : INFINITY);
}

/* Such a coupling magnifies an error in the large units as much as it magnifies b / D. */
static double wanted(const pk_solution *solution)
{
    double bound = reference(solution), whole = solution->at_zero.scaled_r;
    return solution->request->rtol * bound * (bound < whole ? bound / whole : 1);
}

/* False without a diagonal, and where atol is what was met. */
static bool misses(const pk_solution *solution, double tolerance)
{
    return solution->at_x.r > solution->request->atol && solution->at_x.scaled_r > tolerance;
}

bool pk_needs_polishing(const pk_solution *solution)
{
    return solution->request->tests_scaled && misses(solution, wanted(solution));
}

static void *host_copy(const pk_solution *solution, const void *x)
{
    pk_space space = solution->it.space;
    void *copy = pk_alloc(space.context, space.n, pk_sizeof(space.type));
    space.context->backend->download(space.context, copy, x, space.n * pk_sizeof(space.type));
    return copy;
}

static bool has_wide_diagonal(const pk_solution *solution)
{
    void *inverse_diagonal = host_copy(solution, solution->it.work->system.inverse_diagonal);
    double largest[2] = {0}; /* of the inverse_diagonal, and of their inverses */
    for (int64_t i = 0; pk_ok(solution->it.space.context) && i < solution->it.space.n; i++) {
        double weight = fabs(pk_get(solution->it.space.type, inverse_diagonal, i).re);
        largest[0] = fmax(largest[0], weight);
        largest[1] = fmax(largest[1], 1 / weight);
    }
    pk_free(inverse_diagonal);
    pk_max_over_ranks(solution->it.space.context, largest, 2);
    return largest[0] * largest[1] > WIDE_DIAGONAL;
}

bool pk_is_doubtful(const pk_solution *solution)
{
    return misses(solution, sqrt(solution->request->rtol) * reference(solution)) &&
           (solution->request->tests_scaled || has_wide_diagonal(solution));
}

/* Zero the entries of r that together come to less than `negligible` in the scaled norm. The
 * rounding of heavy rows is among them, and would take all of the recurrence's range. */
static void drop_settled_rows(const pk_solution *solution, void *r, double negligible)
{
    pk_space space = solution->it.space;
    double each = negligible / sqrt(pk_sum_over_ranks(space.context, (double)space.n));
    void *values = host_copy(solution, r),
         *inverse_diagonal = host_copy(solution, solution->it.work->system.inverse_diagonal);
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
    pk_iteration_resume(&solve->solution.it,
                        next_target(solve, pk_iteration_residual(&solve->solution.it), scaled));
    return PK_UNDECIDED;
}

static pk_reason restart(pk_solve *solve, double tolerance)
{
    void *r = solve->solution.it.work->krylov.q;
    if (solve->solution.at_x.r <=
        solve->solution.tolerance / 2) /* what is dropped stays in the plain residual */
        drop_settled_rows(&solve->solution, r, tolerance / 4);
    pk_project(&solve->solution.it, r);
    double norm = pk_vector_norm(solve->solution.it.space, r);
    if (!(norm > 0))
        return PK_CONVERGED;
    solve->restarts++;
    solve->scaled_target = tolerance / 2;
    solve->least_target = pk_epsilon(solve->solution.it.space.type) * norm;
    pk_iteration_record_start(&solve->solution.it, norm / solve->solution.at_zero.r);
    pk_iteration_start(&solve->solution.it, r, norm,
                       next_target(solve, norm, solve->solution.at_x.scaled_r));
    return PK_UNDECIDED;
}

static double scaled_norm_of_recurrence(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solution.it.work;
    pk_vector_scatter(solve->solution.it.space, solver->order, solver->krylov.r, solver->scratch);
    return pk_scaled_norm(&solve->solution.it, solver->scratch) / solve->solution.it.scale;
}

pk_reason pk_polish(pk_solve *solve, bool may_resume)
{
    if (!pk_needs_polishing(&solve->solution) ||
        solve->solution.it.made == solve->solution.request->maxiter)
        return PK_CONVERGED;
    solve->solution.is_polishing = true;
    double tolerance = wanted(&solve->solution), scaled = solve->solution.at_x.scaled_r;
    bool has_drifted = !may_resume || scaled_norm_of_recurrence(solve) < scaled / 2;
    if (has_drifted || scaled > NEAR_MISS * tolerance)
        return restart(solve, tolerance);
    pk_vector_zero(solve->solution.it.space,
                   solve->solution.it.work->krylov.x); /* x has taken the correction in */
    solve->solution.it.has_best = false;
    solve->scaled_target = tolerance;
    solve->least_target = pk_epsilon(solve->solution.it.space.type) * solve->solution.at_x.r;
    return resume(solve, scaled);
}

pk_reason pk_polish_at_target(pk_solve *solve)
{
    pk_iteration_settle(&solve->solution.it);
    double scaled = scaled_norm_of_recurrence(solve),
           plain = pk_iteration_residual(&solve->solution.it);
    if (scaled > solve->scaled_target && plain > solve->least_target &&
        solve->solution.it.made < solve->solution.request->maxiter)
        return resume(solve, scaled);

    /* As in core/stopping.h, a restart must halve the residual: here, in either norm. */
    pk_norms before = solve->solution.at_x, now = pk_check(&solve->solution, 0);
    bool has_moved = solve->solution.at_x.scaled_r < before.scaled_r;
    bool has_halved = now.scaled_r <= before.scaled_r / 2 || now.r <= before.r / 2;
    return has_moved && (has_halved || solve->restarts == 0) ? pk_polish(solve, false)
                                                             : PK_CONVERGED;
}
