/* S A S + shift I is about L L^T, where S scales the diagonal to 1; M = S (L L^T)^-1 S.
 *
 * The shift grows until no pivot breaks down (Manteuffel), which it must once the matrix is
 * diagonally dominant. Each part of the rows is factored, and solved with, by itself. */
#include "core/memory.h"
#include "core/multivector.h"
#include "precond/fill.h"
#include "precond/problem.h"

#include <math.h>

enum {
    FEWEST_PART_ROWS = 16384,
    FEWEST_REORDERED_ROWS = 32768, /* below, the caller's order factors better than one for SIMD */
};

typedef struct {
    pk_operator op;
    int parts;
    pk_csr L;        /* below the diagonal */
    double *scale;   /* S */
    double *inverse; /* of L's diagonal */
} ic;

typedef struct {
    ic *M;
    const pk_csr *A;
    double noise;
    double *row; /* zero between uses */
    double shifts[PK_MAX_THREADS];
} factoring;

/* rest - the sum over k < j of l_ik l_jk, where `before` is row i's entries left of j. A hub's row
 * is searched, or each of its neighbours would read all of it. */
static double less_products(const factoring *task, double rest, pk_range before, int32_t j)
{
    const pk_csr *L = &task->M->L;
    const double *values = L->values;
    if (L->offsets[j + 1] - L->offsets[j] <= 16 * (before.end - before.begin + 1)) {
        for (int64_t t = L->offsets[j]; t < L->offsets[j + 1]; t++)
            rest -= values[t] * task->row[L->columns[t]];
        return rest;
    }
    for (int64_t k = before.begin; k < before.end; k++) {
        int64_t t = pk_csr_find(L, j, L->columns[k]);
        rest -= t < 0 ? 0 : values[t] * values[k];
    }
    return rest;
}

/* l_ij = (a_ij - the sum over k < j of l_ik l_jk) / l_jj, on L's pattern. Returns the pivot. */
static double factor_row(const factoring *task, int64_t first, int64_t i, double shift)
{
    const pk_csr *A = task->A, *L = &task->M->L;
    const double *scale = task->M->scale;
    double *values = (double *)L->values, *row = task->row, pivot = 1 + shift;
    for (int64_t k = A->offsets[i]; k < A->offsets[i + 1] && A->columns[k] < i; k++)
        if (A->columns[k] >= first)
            row[A->columns[k]] = scale[i] * ((const double *)A->values)[k] * scale[A->columns[k]];
    for (int64_t k = L->offsets[i]; k < L->offsets[i + 1]; k++) {
        int32_t j = L->columns[k];
        double rest = less_products(task, row[j], (pk_range){L->offsets[i], k}, j);
        values[k] = row[j] = rest * task->M->inverse[j];
        pivot -= row[j] * row[j];
    }
    for (int64_t k = L->offsets[i]; k < L->offsets[i + 1]; k++)
        row[L->columns[k]] = 0;
    return pivot;
}

static bool factor_part(pk_team *team, const factoring *task, pk_range rows, double shift)
{
    const int64_t *offsets = task->M->L.offsets;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        if ((i % 1024 == 0 || offsets[i + 1] - offsets[i] > 64) && !pk_team_poll(team))
            break;
        double pivot = factor_row(task, rows.begin, i, shift);
        if (!(pivot > -task->noise))
            return false;
        task->M->inverse[i] = pivot > task->noise ? 1 / sqrt(pivot) : 1;
    }
    return true;
}

static void factor(pk_team *team, void *argument)
{
    factoring *task = argument;
    for (int part = team->index; part < task->M->parts; part += team->size) {
        pk_range rows = pk_part_rows(task->A->rows, task->M->parts, part);
        double shift = 0;
        while (isfinite(shift) && !factor_part(team, task, rows, shift))
            shift = shift < 1e3 ? fmax(1e-3, 2 * shift) : shift * shift;
        /* The least shift that works leaves pivots that are nearly zero. */
        if (shift > 0 && !factor_part(team, task, rows, shift *= 1.5))
            pk_fail(team->context, PK_INVALID,
                    "A's entries are too large for its diagonal to factor");
        task->shifts[part] = shift;
    }
    pk_team_await_others(team);
}

/* On vectors, or on multivectors `width` wide. */
static inline __attribute__((always_inline)) void solve_part(const ic *M, pk_range rows, int width,
                                                             const double *x, double *y)
{
    const int64_t *offsets = M->L.offsets;
    const int32_t *columns = M->L.columns;
    const double *values = M->L.values;
    double own[PK_WIDTH];
    for (int64_t i = rows.begin; i < rows.end; i++) {
        for (int c = 0; c < width; c++)
            own[c] = M->scale[i] * x[i * width + c];
        for (int64_t k = offsets[i]; k < offsets[i + 1]; k++)
            for (int c = 0; c < width; c++)
                own[c] -= values[k] * y[(int64_t)columns[k] * width + c];
        double inverse = M->inverse[i];
        for (int c = 0; c < width; c++)
            y[i * width + c] = own[c] * inverse;
    }
    for (int64_t i = rows.end - 1; i >= rows.begin; i--) {
        for (int c = 0; c < width; c++)
            own[c] = y[i * width + c] * M->inverse[i];
        for (int64_t k = offsets[i + 1] - 1; k >= offsets[i]; k--) {
            double value = values[k], *other = y + (int64_t)columns[k] * width;
            for (int c = 0; c < width; c++)
                other[c] -= value * own[c];
        }
        double scale = M->scale[i];
        for (int c = 0; c < width; c++)
            y[i * width + c] = scale * own[c];
    }
}

static void apply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    const ic *M = (const ic *)op;
    for (int part = team->index; part < M->parts; part += team->size)
        solve_part(M, pk_part_rows(op->rows, M->parts, part), 1, x, y);
}

static void apply_to_multivectors(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    const ic *M = pk_plain_of(op);
    for (int part = team->index; part < M->parts; part += team->size)
        solve_part(M, pk_part_rows(M->op.rows, M->parts, part), PK_WIDTH, x, y);
}

static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    return pk_view_on_multivectors(context, forms, op, apply_to_multivectors);
}

static void destroy(pk_operator *op)
{
    ic *M = (ic *)op;
    pk_csr_free(&M->L);
    pk_free(M->scale);
    pk_free(M->inverse);
    pk_free(M);
}

static void summarise(const factoring *task, int fill, pk_precond *out)
{
    const ic *M = task->M;
    double shift = 0; /* the most that any part needed, relative to the diagonal */
    for (int part = 0; part < M->parts; part++)
        shift = fmax(shift, task->shifts[part]);
    pk_summarise_incomplete(out, fill, pk_csr_entries(&M->L) + M->op.rows, M->parts, shift);
}

/* A pivot below `noise`, as in a singular A, is replaced by 1. Ghost columns are ignored. */
static pk_operator *create(pk_context *context, const pk_csr *A, int fill, double noise,
                           pk_precond *out)
{
    int64_t n = A->rows;
    ic *M = pk_alloc_zeros(context, 1, sizeof *M);
    if (!M)
        return NULL;
    M->op = (pk_operator){.type = PK_FLOAT64,
                          .rows = n,
                          .cols = n,
                          .name = "ic",
                          .apply = apply,
                          .on_multivectors = on_multivectors,
                          .destroy = destroy};
    M->parts = pk_part_count(context, n, FEWEST_PART_ROWS);
    M->L = pk_fill_pattern(context, A, M->parts, fill, false);
    M->scale = pk_alloc(context, n, sizeof(double));
    M->inverse = pk_alloc(context, n, sizeof(double));
    factoring task = {M, A, noise, pk_alloc_zeros(context, n, sizeof(double)), {0}};
    if (pk_ok(context)) {
        double typical = pk_csr_typical_diagonal(A);
        pk_csr_diagonal(context, A, M->scale);
        for (int64_t i = 0; i < n; i++)
            M->scale[i] = 1 / sqrt(M->scale[i] != 0 ? fabs(M->scale[i]) : typical);
        pk_run_on_host(context, M->parts, factor, &task);
        summarise(&task, fill, out);
        M->op.bytes = 24 * (pk_csr_entries(&M->L) + n) + 32 * n;
    }
    pk_free(task.row);
    return pk_operator_if_ok(context, &M->op);
}

/* Each rank factors its own block. */
static void build(pk_context *context, pk_operator *A, const pk_precond_options *options,
                  pk_precond *M)
{
    pk_problem problem = pk_problem_create(context, A, options);
    bool is_large = problem.A.csr.rows >= FEWEST_REORDERED_ROWS;
    pk_problem_reorder(context, &problem, is_large ? pk_tuned_position(context, A) : NULL, 1);
    pk_operator *inner = create(context, &problem.A.csr, options->fill, problem.noise, M);
    M->op = pk_problem_finish(context, &problem, inner, 1);
}

const pk_precond_kind pk_ic_kind = {
    .name = "ic", .needs = PK_NEEDS_ENTRIES | PK_NEEDS_HOST, .build = build};
