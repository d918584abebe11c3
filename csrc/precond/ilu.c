/* A is about D (I + L) (I + U), for strict triangles L and U on a given pattern, and M inverts
 * that.
 *
 * L and U do not depend on the scales of A's rows, so single precision holds them; all sums are in
 * double. Each part of the rows is factored, and solved with, by itself. */
#include "core/memory.h"
#include "core/multivector.h"
#include "precond/fill.h"
#include "precond/precond.h"
#include "sparse/rows.h"

#include <complex.h>
#include <math.h>

enum { FEWEST_PART_ROWS = 4096, MOST_SHIFT = 10 };

/* A pivot is lost below this share of its diagonal entry, or its square of the row's largest. */
static const double NOISE = FLT_EPSILON;

/* L fills the arrays from their start, and U from their end, so that both sweeps read forwards and
 * meet the unknown that was found last at the end of a row. Columns count from the part's first. */
typedef struct {
    pk_range rows;
    int64_t *lower; /* row i of L is from lower[i] to lower[i + 1] */
    int64_t *upper; /* and of U from upper[i + 1] to upper[i] */
    int32_t *columns;
    float *values;
    void *inverse; /* of D, in A's type */
    double shift;
} part;

typedef struct {
    pk_operator op;
    int count;
    part parts[];
} ilu;

/* With a constant `type`, these leave no trace of an imaginary part in real code. */
PK_SPECIALISED pk_type narrow(pk_type type)
{
    return pk_is_complex(type) ? PK_COMPLEX64 : PK_FLOAT32;
}

PK_SPECIALISED pk_type wide(pk_type type)
{
    return pk_is_complex(type) ? PK_COMPLEX128 : PK_FLOAT64;
}

PK_SPECIALISED double size_of(pk_type type, pk_number a)
{
    return pk_is_complex(type) ? fabs(a.re) + fabs(a.im) : fabs(a.re);
}

PK_SPECIALISED pk_number times(pk_type type, pk_number a, pk_number b)
{
    if (!pk_is_complex(type))
        return (pk_number){a.re * b.re, 0};
    return (pk_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

PK_SPECIALISED pk_number minus(pk_number a, pk_number b)
{
    return (pk_number){a.re - b.re, a.im - b.im};
}

PK_SPECIALISED pk_number inverse_of(pk_type type, pk_number a)
{
    double complex inverse = pk_is_complex(type) ? 1 / (a.re + a.im * I) : 1 / a.re;
    return (pk_number){creal(inverse), cimag(inverse)};
}

/* Entry i of a vector whose reals lie `step` apart. */
PK_SPECIALISED pk_number load(pk_type type, const void *x, int64_t i, int step)
{
    pk_type real = pk_real_type(type);
    if (!pk_is_complex(type))
        return pk_get(real, x, i * step);
    return (pk_number){pk_get(real, x, 2 * i * step).re, pk_get(real, x, (2 * i + 1) * step).re};
}

PK_SPECIALISED void store(pk_type type, void *x, int64_t i, int step, pk_number value)
{
    pk_set(pk_real_type(type), x, (pk_is_complex(type) ? 2 * i : i) * step, value);
    if (pk_is_complex(type))
        pk_set(pk_real_type(type), x, (2 * i + 1) * step, (pk_number){value.im, 0});
}

/* rest - the product of some entries with y */
PK_SPECIALISED pk_number less_row(pk_type type, const part *F, pk_range entries, pk_number rest,
                                  const void *y, int step)
{
    for (int64_t k = entries.begin; k < entries.end; k++)
        rest = minus(rest, times(type, pk_get(narrow(type), F->values, k),
                                 load(type, y, F->columns[k], step)));
    return rest;
}

/* y = (I + U)^-1 (I + L)^-1 D^-1 x, where y may be x */
PK_SPECIALISED void substitute(pk_type type, part F, const void *x, void *y, int step)
{
    int64_t n = F.rows.end - F.rows.begin;
    for (int64_t i = 0; i < n; i++) {
        pk_number own = times(type, pk_get(type, F.inverse, i), load(type, x, i, step));
        pk_range row = {F.lower[i], F.lower[i + 1]};
        store(type, y, i, step, less_row(type, &F, row, own, y, step));
    }
    for (int64_t i = n - 1; i >= 0; i--) {
        pk_range row = {F.upper[i + 1], F.upper[i]};
        store(type, y, i, step, less_row(type, &F, row, load(type, y, i, step), y, step));
    }
}

static void solve_part(pk_type type, const part *F, const void *x, void *y, int step)
{
    if (type == PK_FLOAT64 && step == 1)
        substitute(PK_FLOAT64, *F, x, y, 1);
    else if (type == PK_FLOAT64)
        substitute(PK_FLOAT64, *F, x, y, step);
    else if (type == PK_FLOAT32)
        substitute(PK_FLOAT32, *F, x, y, step);
    else if (type == PK_COMPLEX64)
        substitute(PK_COMPLEX64, *F, x, y, step);
    else
        substitute(PK_COMPLEX128, *F, x, y, step);
}

/* On vectors, or on multivectors `width` wide. */
static void solve(const ilu *M, pk_team *team, int width, const void *x, void *y)
{
    pk_type type = M->op.type, real = pk_real_type(type);
    for (int p = team->index; p < M->count; p += team->size)
        for (int c = 0; c < width; c++) {
            int64_t first = M->parts[p].rows.begin * width * (pk_is_complex(type) ? 2 : 1) + c;
            solve_part(type, &M->parts[p], pk_at(real, x, first), pk_at(real, y, first), width);
        }
}

typedef struct {
    ilu *M;
    const pk_csr *A, *pattern;
} factoring;

/* The entries of row i that lie in the part's columns. */
static inline pk_range within(const pk_csr *A, pk_range rows, int64_t i)
{
    pk_range row = {A->offsets[i], A->offsets[i + 1]};
    while (row.begin < row.end && A->columns[row.begin] < rows.begin)
        row.begin++;
    while (row.begin < row.end && A->columns[row.end - 1] >= rows.end)
        row.end--;
    return row;
}

/* The first of some entries of U whose column is j or less. */
static int64_t search(const part *F, pk_range entries, int64_t j)
{
    while (entries.begin < entries.end) {
        int64_t middle = (entries.begin + entries.end) / 2;
        entries = F->columns[middle] > j ? (pk_range){middle + 1, entries.end}
                                         : (pk_range){entries.begin, middle};
    }
    return entries.begin;
}

/* w -= w_j (some entries of row j of U) */
PK_SPECIALISED void subtract(pk_type type, const part *F, pk_range entries, int64_t j, void *w)
{
    pk_number factor = pk_get(wide(type), w, j);
    for (int64_t k = entries.begin; k < entries.end; k++)
        pk_set(wide(type), w, F->columns[k],
               minus(pk_get(wide(type), w, F->columns[k]),
                     times(type, factor, pk_get(narrow(type), F->values, k))));
}

/* w -= w_j u_j, for each j < i among the `count` columns. What falls outside them is never read.
 * A hub's row is searched, or each of its neighbours would read all of it. */
PK_SPECIALISED void eliminate(pk_type type, const part *F, int64_t i, const int32_t *columns,
                              int64_t count, void *w)
{
    int64_t first = F->rows.begin;
    for (int64_t k = 0; k < count && columns[k] - first < i; k++) {
        int64_t j = columns[k] - first;
        pk_range u = {F->upper[j + 1], F->upper[j]};
        bool is_hub = u.end - u.begin > 16 * count;
        if (!is_hub)
            subtract(type, F, u, j, w);
        for (int64_t t = k + 1; is_hub && t < count; t++) {
            int64_t at = search(F, u, columns[t] - first);
            if (at < u.end && F->columns[at] == columns[t] - first)
                subtract(type, F, (pk_range){at, at + 1}, j, w);
        }
    }
}

/* w = row i of A, with its diagonal entry `shift` times the row's size further from zero */
PK_SPECIALISED void scatter_row(pk_type type, const pk_csr *A, const part *F, int64_t i, void *w)
{
    pk_range row = within(A, F->rows, F->rows.begin + i);
    pk_set(wide(type), w, i, (pk_number){0, 0});
    for (int64_t k = row.begin; k < row.end; k++)
        pk_set(wide(type), w, A->columns[k] - F->rows.begin, pk_get(type, A->values, k));
    if (F->shift == 0)
        return;
    pk_number own = pk_get(wide(type), w, i);
    for (int64_t k = row.begin; k < row.end; k++)
        own.re += copysign(F->shift * size_of(type, pk_get(type, A->values, k)), own.re);
    pk_set(wide(type), w, i, own);
}

/* Row i of L, D and U, from the eliminated w. A lost pivot is replaced by the row's largest entry,
 * and a row that is out of range by the identity's. */
PK_SPECIALISED void gather_row(pk_type type, const part *F, int64_t i, const int32_t *columns,
                               int64_t count, double diagonal, const void *w)
{
    double least = pk_is_single(type) ? FLT_MIN : DBL_MIN, most = diagonal, total = 0;
    for (int64_t k = 0; k < count; k++) {
        double size = size_of(type, pk_get(wide(type), w, columns[k] - F->rows.begin));
        most = size > most ? size : most;
        total += size;
    }
    pk_number pivot = pk_get(wide(type), w, i);
    double size = size_of(type, pivot);
    if (!(most > least && isfinite(total + size)))
        pivot = (pk_number){1, 0}, count = 0;
    else if (size <= NOISE * diagonal || size <= NOISE * NOISE * most || size < least)
        pivot = (pk_number){most, 0};

    pk_number inverse = inverse_of(type, pivot);
    int64_t lower = F->lower[i], upper = F->upper[i];
    for (int64_t k = 0; k < count; k++) {
        int64_t j = columns[k] - F->rows.begin;
        if (j == i)
            continue;
        int64_t at = j < i ? lower++ : --upper;
        F->columns[at] = (int32_t)j;
        pk_set(narrow(type), F->values, at, times(type, inverse, pk_get(wide(type), w, j)));
    }
    F->lower[i + 1] = lower;
    F->upper[i + 1] = upper;
    pk_set(type, F->inverse, i, inverse);
}

PK_SPECIALISED void factor_rows(pk_type type, pk_team *team, const factoring *task, part F, void *w)
{
    const pk_csr *pattern = task->pattern;
    for (int64_t i = 0; i < F.rows.end - F.rows.begin; i++) {
        pk_range row = within(pattern, F.rows, F.rows.begin + i);
        const int32_t *columns = pattern->columns + row.begin;
        int64_t count = row.end - row.begin;
        if ((i % 1024 == 0 || count > 64) && !pk_team_poll(team))
            return;
        for (int64_t k = 0; pattern != task->A && k < count; k++)
            pk_set(wide(type), w, columns[k] - F.rows.begin, (pk_number){0, 0});
        scatter_row(type, task->A, &F, i, w);
        double diagonal = size_of(type, pk_get(wide(type), w, i));
        eliminate(type, &F, i, columns, count, w);
        gather_row(type, &F, i, columns, count, diagonal, w);
    }
}

/* Do the two sweeps magnify a random vector by less than 1 / eps (after Chow and Saad, 1997)? They
 * may grow exponentially, however sound the pivots. */
static bool is_stable(const pk_context *context, pk_type type, const part *F, void *y)
{
    int64_t n = F->rows.end - F->rows.begin;
    part sweeps = *F;
    sweeps.inverse = y; /* in the place of D^-1, which would bring in the scales of the rows */
    for (int64_t i = 0; i < n; i++)
        pk_set(type, y, i, (pk_number){pk_noise(i), 0});
    solve_part(type, &sweeps, y, y, 1);
    return pk_host_kernels(context, type)->largest((pk_range){0, n}, y) < 1 / pk_epsilon(type);
}

/* The shift grows until the factors are stable, which they are once the diagonal dominates. */
static void factor_part(pk_team *team, const factoring *task, part *F)
{
    pk_context *context = team->context;
    pk_type type = task->A->type;
    int64_t n = F->rows.end - F->rows.begin;
    int64_t room = task->pattern->offsets[F->rows.end] - task->pattern->offsets[F->rows.begin];
    F->lower = pk_alloc(context, n + 1, sizeof *F->lower);
    F->upper = pk_alloc(context, n + 1, sizeof *F->upper);
    F->columns = pk_alloc(context, room, sizeof *F->columns);
    F->values = pk_alloc(context, room, pk_sizeof(narrow(type)));
    F->inverse = pk_alloc(context, n, pk_sizeof(type));
    void *w = pk_alloc_zeros(context, n, pk_sizeof(wide(type)));
    while (pk_ok(context)) {
        F->lower[0] = 0;
        F->upper[0] = room;
        if (type == PK_FLOAT64)
            factor_rows(PK_FLOAT64, team, task, *F, w);
        else
            factor_rows(type, team, task, *F, w);
        if (!pk_ok(context) || F->shift >= MOST_SHIFT || is_stable(context, type, F, w))
            break;
        F->shift = fmax(0.01, 4 * F->shift);
    }
    pk_free(w);
}

static void factor(pk_team *team, void *argument)
{
    const factoring *task = argument;
    ilu *M = task->M;
    for (int p = team->index; p < M->count; p += team->size) {
        M->parts[p].rows = pk_part_rows(M->op.rows, M->count, p);
        factor_part(team, task, &M->parts[p]);
    }
    pk_team_await_others(team);
}

static void apply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    solve((const ilu *)op, team, 1, x, y);
}

static void apply_to_multivectors(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    solve(pk_plain_of(op), team, PK_WIDTH, x, y);
}

static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    return pk_view_on_multivectors(context, forms, op, apply_to_multivectors);
}

static void destroy(pk_operator *op)
{
    ilu *M = (ilu *)op;
    for (part *F = M->parts; F < M->parts + M->count; F++) {
        pk_free(F->lower);
        pk_free(F->upper);
        pk_free(F->columns);
        pk_free(F->values);
        pk_free(F->inverse);
    }
    pk_free(M);
}

static void summarise(ilu *M, int fill, pk_precond *out)
{
    pk_type type = M->op.type;
    int64_t entries = 0;
    double shift = 0;
    for (const part *F = M->parts; F < M->parts + M->count; F++) {
        int64_t n = F->rows.end - F->rows.begin;
        entries += F->lower[n] + F->upper[0] - F->upper[n];
        shift = fmax(shift, F->shift);
    }
    M->op.bytes = entries * (4 + pk_sizeof(narrow(type))) + M->op.rows * (16 + 3 * pk_sizeof(type));
    pk_summarise_incomplete(out, fill, entries + M->op.rows, M->count, shift);
}

/* Each rank factors its own block, in the caller's order and from the caller's own entries. */
static void build(pk_context *context, pk_operator *A, const pk_precond_options *options,
                  pk_precond *out)
{
    pk_rows rows = A->local_rows(A, context);
    int count = pk_part_count(context, A->rows, FEWEST_PART_ROWS), fill = options->fill;
    pk_csr filled = {0};
    if (fill > 0 && pk_ok(context))
        filled = pk_fill_pattern(context, &rows.csr, count, fill, true);
    ilu *M = pk_alloc_zeros(context, 1, (int64_t)(sizeof *M + (size_t)count * sizeof(part)));
    if (M) {
        M->op = (pk_operator){.type = A->type,
                              .rows = A->rows,
                              .cols = A->rows,
                              .name = "ilu",
                              .apply = apply,
                              .on_multivectors = on_multivectors,
                              .destroy = destroy};
        M->count = count;
        pk_run_on_host(context, count, factor,
                       &(factoring){M, &rows.csr, fill > 0 ? &filled : &rows.csr});
        if (pk_ok(context))
            summarise(M, fill, out);
        out->op = pk_operator_if_ok(context, &M->op);
    }
    pk_csr_free(&filled);
    pk_rows_free(&rows);
}

const pk_precond_kind pk_ilu_kind = {.name = "ilu",
                                     .needs = PK_NEEDS_ENTRIES | PK_NEEDS_HOST,
                                     .suits = PK_UNSYMMETRIC,
                                     .is_general = true,
                                     .build = build};
