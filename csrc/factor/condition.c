/* Inverse iteration finds the x that the factor shrinks most. With B = S A S, x is a null vector if
 * x.Bx is within the rounding of |x|.|B||x|, or if the factor's x.LL'x is far from x.Bx: then the
 * factor holds nothing along x but its own rounding, which long sums make large. */
#include "factor/condition.h"

#include "core/memory.h"

#include <math.h>
#include <string.h>

static const double LARGEST_ZERO = 1e-4; /* of the pivots */

/* The sums over one tree of the elimination forest, or over all. */
typedef struct {
    double xx, by_factor, by_entries, magnitude;
    bool is_suspect;
} quotient;

typedef struct {
    pk_context *context;
    const pk_symmetric *A;
    double noise;
    pk_operator *inverse;
    double *x, *u;    /* x = A^-1 u */
    int32_t *tree_of; /* each row of A; or NULL, to take all as one */
    int32_t trees;
    quotient *quotients;
} search;

static quotient *quotient_of(const search *s, int64_t row)
{
    return &s->quotients[s->tree_of ? s->tree_of[row] : 0];
}

static void solve(pk_team *team, void *argument)
{
    const search *s = argument;
    s->inverse->apply(s->inverse, team, s->u, s->x);
}

/* Returns the squared norm of the scaled x. */
static double step(search *s, int threads)
{
    double total = 0;
    pk_run_on_host(s->context, threads, solve, s);
    memset(s->quotients, 0, (size_t)s->trees * sizeof *s->quotients);
    for (int64_t r = 0; pk_ok(s->context) && r < pk_reals_of(s->A); r++) {
        double x = s->x[r] / pk_scale_of_real(s->A, r);
        quotient *q = quotient_of(s, pk_row_of_real(s->A, r));
        q->by_factor += s->x[r] * s->u[r];
        q->xx += x * x;
        total += x * x;
    }
    return total;
}

/* With Knuth's compensated sum, so that a long row adds no rounding of its own. */
static void add_row(const search *s, int64_t r, quotient *q)
{
    const pk_csr *A = s->A->sparse;
    int64_t i = pk_row_of_real(s->A, r), parts = s->A->parts;
    double sum = 0, lost = 0, magnitude = 0;
    for (int p = 0; p < parts; p++)
        for (int64_t k = A ? A->offsets[i] : 0, end = A ? A->offsets[i + 1] : s->A->n; k < end;
             k++) {
            double entry = A ? ((const double *)A->values)[parts * k + p]
                             : s->A->sign * pk_dense_part(s->A->dense, i, k, p);
            double term =
                entry * pk_partner(s->x + parts * (A ? A->columns[k] : k), p, (int)(r - parts * i));
            double next = sum + term, added = next - sum;
            lost += (sum - (next - added)) + (term - added);
            sum = next;
            magnitude += fabs(term);
        }
    q->by_entries += s->x[r] * (sum + lost);
    q->magnitude += fabs(s->x[r]) * magnitude;
}

static void find_weakest(search *s, const pk_factor *factor)
{
    const pk_symmetric *A = s->A;
    int64_t n = pk_reals_of(A);
    int threads = (int)pk_min(factor->analysis->parts, s->context->threads);
    for (int64_t r = 0; r < n; r++)
        s->u[r] = (0.5 + pk_noise(r)) / pk_scale_of_real(A, r);
    /* Unless u all but misses it, a null vector makes x longer than this. */
    if (sqrt(step(s, threads)) < 1e-4 / pk_share_of_rounding(s->noise) || !pk_ok(s->context))
        return;
    for (int64_t r = 0; r < n; r++)
        s->u[r] = s->x[r] / pk_scale_of_real(A, r) / pk_scale_of_real(A, r);
    step(s, threads);
    for (int64_t r = 0; pk_ok(s->context) && r < n; r++) {
        quotient *q = quotient_of(s, pk_row_of_real(A, r));
        /* n bounds both the norm of |B| and the length of the factor's sums. */
        q->is_suspect = !(q->by_factor > 2 * (double)n * pk_share_of_rounding(s->noise) * q->xx);
        if (q->is_suspect)
            add_row(s, r, q);
    }
}

static bool is_null(const search *s, const quotient *q)
{
    return q->is_suspect && !(q->by_entries > pk_share_of_rounding(s->noise) * q->magnitude &&
                              fabs(q->by_entries - q->by_factor) < q->by_factor / 2);
}

int64_t pk_factor_singular_row(pk_context *context, pk_factor *factor, const pk_symmetric *A,
                               double noise, double *weakest)
{
    quotient all = {0};
    search s = {context,          A, noise, pk_factor_inverse(context, factor), .trees = 1,
                .quotients = &all};
    s.x = weakest;
    s.u = pk_alloc(context, pk_reals_of(A), sizeof *s.u);
    if (pk_ok(context))
        find_weakest(&s, factor);
    int64_t largest = pk_ok(context) && is_null(&s, &all) ? 0 : -1;
    for (int64_t r = 0; largest >= 0 && r < pk_reals_of(A); r++)
        if (fabs(s.x[r] / pk_scale_of_real(A, r)) >
            fabs(s.x[largest] / pk_scale_of_real(A, largest)))
            largest = r;
    pk_operator_destroy(s.inverse);
    pk_free(s.u);
    return largest < 0 ? -1 : pk_row_of_real(A, largest);
}

/* Where L has 1 / sqrt(pivot). */
static int64_t place_of_pivot(const pk_supernode *node, int64_t column)
{
    return node->values + column * node->width + column;
}

/* Its last column whose pivot is small enough to be the rounding of those before it; or -1. */
static int32_t last_doubtful(const pk_factor *factor, const pk_supernode *node, double noise)
{
    double terms = (double)pk_parts(factor->type) * node->descendants;
    double least = fmin(LARGEST_ZERO, noise * (16 + terms));
    int32_t column = node->width - 1;
    for (; column >= 0; column--) {
        double entry = pk_get(factor->type, factor->values, place_of_pivot(node, column)).re;
        if (entry * entry * least >= 1)
            break;
    }
    return column;
}

static bool has_doubtful(const pk_factor *factor, double noise)
{
    for (int32_t k = factor->analysis->count - 1; k >= 0; k--)
        if (last_doubtful(factor, &factor->analysis->supernodes[k], noise) >= 0)
            return true;
    return false;
}

static void number_trees(search *s, const pk_analysis *analysis)
{
    for (int32_t k = analysis->count - 1; k >= 0; k--) {
        const pk_supernode *node = &analysis->supernodes[k];
        int32_t tree = node->height == node->width
                           ? s->trees++
                           : s->tree_of[analysis->order[analysis->rows[node->rows + node->width]]];
        for (int32_t c = 0; c < node->width; c++)
            s->tree_of[analysis->order[node->first + c]] = tree;
    }
}

typedef enum { SETTLED, REPLACED, SPOILT } verdict;

/* In each singular tree, the last doubtful pivot becomes 1, if next to nothing depends on it: it is
 * one of the root's last two. */
static verdict replace_zeros(const search *s, pk_factor *factor)
{
    const pk_analysis *analysis = factor->analysis;
    verdict found = SETTLED;
    for (int32_t k = analysis->count - 1; k >= 0; k--) {
        const pk_supernode *node = &analysis->supernodes[k];
        quotient *q = quotient_of(s, analysis->order[node->first]);
        int32_t column = is_null(s, q) ? last_doubtful(factor, node, s->noise) : -1;
        if (column < 0)
            continue;
        if (node->height > node->width || column + 2 < node->width)
            return SPOILT;
        pk_set(factor->type, factor->values, place_of_pivot(node, column), (pk_number){1, 0});
        factor->is_altered = true;
        q->is_suspect = false;
        found = REPLACED;
    }
    return found;
}

bool pk_factor_settle_pivots(pk_context *context, pk_factor *factor, const pk_symmetric *A,
                             double noise)
{
    if (!has_doubtful(factor, noise))
        return true;
    search s = {context, A, noise, .inverse = pk_factor_inverse(context, factor)};
    s.x = pk_alloc(context, pk_reals_of(A), sizeof *s.x);
    s.u = pk_alloc(context, pk_reals_of(A), sizeof *s.u);
    s.tree_of = pk_alloc(context, A->n, sizeof *s.tree_of);
    if (pk_ok(context))
        number_trees(&s, factor->analysis);
    s.quotients = pk_alloc(context, s.trees, sizeof *s.quotients);
    verdict found = REPLACED;
    while (found == REPLACED && pk_ok(context) && has_doubtful(factor, noise)) {
        find_weakest(&s, factor);
        found = replace_zeros(&s, factor);
    }
    pk_operator_destroy(s.inverse);
    pk_free(s.x);
    pk_free(s.u);
    pk_free(s.tree_of);
    pk_free(s.quotients);
    return found != SPOILT && pk_ok(context);
}
