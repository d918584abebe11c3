/* A new factor is tested on a system whose solution is known. If refinement cannot make the
 * backward error small, the factor is unsound. If it can, and x is still far off, then B is
 * ill-conditioned or singular, and inverse iteration tells which. */
#include "factor/general/general.h"

#include "core/memory.h"
#include "factor/general/numbers.h"

/* Backward errors: that of a stable solve, and one that an outer iteration soon removes. */
static const double STABLE = 32 * DBL_EPSILON, CONVERGENT = 0x1p-26;

/* A null vector leaves an error of order 1, which is under this with about this probability. */
static const double SMALL_ERROR = 1e-6;

typedef struct {
    pk_refiner *refiner;
    double tolerance;
} solve_task;

typedef struct {
    pk_refiner *refiner;
    double *known; /* its solution */
} problem;

static void run_solve(pk_team *team, void *argument)
{
    const solve_task *task = argument;
    pk_refiner_solve(task->refiner, team, task->tolerance);
}

static void solve(pk_context *context, pk_refiner *refiner, double tolerance)
{
    pk_run_on_host(context, pk_general_threads(context, refiner->factor), run_solve,
                   &(solve_task){refiner, tolerance});
}

static void pose(pk_team *team, void *argument)
{
    const problem *task = argument;
    const pk_csr *B = task->refiner->factor->B;
    pk_kernels_of(team, B->type)
        ->csr(pk_team_share(team, B->rows), B, task->known, task->refiner->b);
}

/* The largest error of x; infinite if it is not finite. */
static double error_at(pk_context *context, const problem *task, double tolerance)
{
    double error = 0;
    solve(context, task->refiner, tolerance);
    for (int64_t i = 0; pk_ok(context) && i < task->refiner->size; i++) {
        double gap = fabs(task->refiner->x[i] - task->known[i]);
        error = gap <= error ? error : isnan(gap) ? INFINITY : gap;
    }
    return error;
}

static int64_t largest_of(pk_type type, const double *x, int64_t n)
{
    int64_t best = 0;
    for (int64_t i = 1; i < n; i++)
        best = pk_size_of(pk_get(type, x, i)) > pk_size_of(pk_get(type, x, best)) ? i : best;
    return best;
}

/* to = from, or its conjugate, with 1 as its largest entry. Returns the row of that. */
static int64_t normalise(const pk_general *factor, bool conjugates, const double *from, double *to)
{
    int64_t n = factor->arrangement->n, row = largest_of(factor->type, from, n);
    double unit = n > 0 ? pk_size_of(pk_get(factor->type, from, row)) : 1;
    for (int64_t i = 0; i < n; i++) {
        pk_number y = pk_get(factor->type, from, i);
        pk_set(factor->type, to, i, (pk_number){y.re / unit, (conjugates ? -y.im : y.im) / unit});
    }
    return row;
}

/* The error e of the first solve is a vector that B shrinks. If the solve of B x = B e loses it
 * too, then the factor makes up for a null vector by a replaced pivot. */
static bool loses_error(pk_context *context, pk_refiner *refiner, double *e)
{
    normalise(refiner->factor, false, e, e);
    pk_run_on_host(context, pk_general_threads(context, refiner->factor), pose,
                   &(problem){refiner, e});
    return !(error_at(context, &(problem){refiner, e}, STABLE) < 0.5);
}

/* y = B^-T u, for a random u, is near the vector that B^T shrinks most. This leaves conj(y) in b,
 * and returns the row of its largest entry. */
static int64_t pose_weakest(pk_context *context, pk_refiner *refiner)
{
    const pk_general *factor = refiner->factor;
    pk_refiner transposed = pk_refiner_create(context, factor, 1, 1);
    for (int64_t i = 0; pk_ok(context) && i < transposed.size; i++)
        transposed.b[i] = 0.5 + pk_noise(-1 - i);
    solve(context, &transposed, INFINITY);
    int64_t row = pk_ok(context) ? normalise(factor, true, transposed.x, refiner->b) : 0;
    pk_refiner_free(&transposed);
    return row;
}

/* With z = B^-1 conj(y), y.Bz should be |y|^2. B is singular if that is within the rounding of
 * |y|.|B||z|; or if y.Bz is far from it, so that the factor holds nothing along z but its own
 * errors. Neither test depends on the scales of the rows and columns. */
static bool is_null(pk_context *context, pk_refiner *refiner, double noise)
{
    const pk_csr *B = refiner->factor->B;
    double by_factor = 0, magnitude = 0;
    pk_number missed = {0, 0};
    solve(context, refiner, STABLE);
    for (int64_t i = 0; pk_ok(context) && i < B->rows; i++) {
        pk_number y = pk_get(B->type, refiner->b, i);
        pk_number term = pk_product((pk_number){y.re, -y.im}, pk_get(B->type, refiner->r, i));
        missed = (pk_number){missed.re + term.re, missed.im + term.im};
        by_factor += y.re * y.re + y.im * y.im;
        for (int64_t k = B->offsets[i]; k < B->offsets[i + 1]; k++)
            magnitude += pk_size_of(y) * pk_size_of(pk_get(B->type, B->values, k)) *
                         pk_size_of(pk_get(B->type, refiner->x, B->columns[k]));
    }
    return !(by_factor > pk_share_of_rounding(noise) * magnitude &&
             pk_size_of(missed) < by_factor / 2);
}

static pk_soundness judge(pk_context *context, pk_general *factor, problem *test,
                          pk_general_options options)
{
    const pk_arrangement *arrangement = factor->arrangement;
    pk_refiner *refiner = test->refiner;
    double small = SMALL_ERROR * DBL_EPSILON / options.noise;
    factor->tolerance = options.is_exact ? STABLE : CONVERGENT;
    double error = error_at(context, test, factor->tolerance);
    if (arrangement->spare_row >= 0) {
        factor->weakest_row = arrangement->spare_row;
        return isfinite(error) ? PK_SINGULAR : PK_UNSOUND;
    }
    if (error > small && factor->tolerance > STABLE && refiner->backward_error > STABLE)
        error = error_at(context, test, factor->tolerance = STABLE);
    bool is_stable = refiner->backward_error <= factor->tolerance;

    /* The test's x suits the scales. If a matching chose them, the caller's x may not. */
    bool is_altered = factor->core && factor->core->is_altered;
    bool is_doubtful = !arrangement->is_plain || !factor->core || is_altered;
    if (refiner->steps == 0 && !(options.is_exact && is_doubtful))
        factor->tolerance = INFINITY;
    if (!pk_ok(context) || (is_stable && error <= small))
        return PK_SOUND;
    for (int64_t i = 0; i < refiner->size; i++)
        test->known[i] -= refiner->x[i];
    bool is_lost =
        is_stable && is_altered && error > 0.5 && loses_error(context, refiner, test->known);
    factor->weakest_row = arrangement->order[PK_ROWS][pose_weakest(context, refiner)];
    if (!is_stable)
        return PK_UNSOUND;
    return is_lost || is_null(context, refiner, options.noise) ? PK_SINGULAR : PK_SOUND;
}

void pk_general_test(pk_context *context, pk_general *factor, pk_general_options options)
{
    factor->tolerance = STABLE;
    pk_refiner refiner = pk_refiner_create(context, factor, 0, 1);
    problem test = {&refiner, pk_alloc(context, refiner.size, sizeof(double))};
    for (int64_t i = 0; test.known && i < refiner.size; i++)
        test.known[i] = pk_noise(i) + copysign(1, pk_noise(i)); /* from 1 to 2 in size */
    pk_run_on_host(context, pk_general_threads(context, factor), pose, &test);
    if (test.known)
        factor->soundness = judge(context, factor, &test, options);
    if (factor->soundness != PK_SOUND)
        factor->tolerance = INFINITY;
    pk_refiner_free(&refiner);
    pk_free(test.known);
}
