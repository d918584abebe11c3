/* A is about D (I + L) (I + U), for strict triangles L and U on a given pattern (Meijerink and van
 * der Vorst). Row i is eliminated in a dense vector w, with the rows of U before it.
 *
 * L and U do not depend on the scales of A's rows, so single precision holds them. */
#include "precond/elimination.h"

#include "core/kernels.h"
#include "core/memory.h"
#include "sparse/builder.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

enum { SAMPLES = 32, MOST_SHIFT = 10 };

/* A pivot is lost below this share of its diagonal entry, or its square of the row's largest. */
static const double NOISE = FLT_EPSILON;

typedef struct {
    const pk_csr *A, *pattern;
    pk_range rows; /* of A; those of F count from the first */
    pk_incomplete F;
    int8_t *diagonal_at; /* each column - row: positive for a far diagonal of L or U, its number */
    void *w;             /* in double; only the columns of the present row have a meaning */
    double shift;
} elimination;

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
    double size = pk_is_complex(type) ? hypot(a.re, a.im) : 1;
    double complex inverse = pk_is_complex(type) ? (a.re - a.im * I) / size / size : 1 / a.re;
    return (pk_number){creal(inverse), cimag(inverse)};
}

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

/* Give L and U the far diagonals on which half of some sampled rows have an entry. */
static void find_diagonals(elimination *e)
{
    int64_t n = e->rows.end - e->rows.begin;
    for (int64_t sample = 0; n > 0 && sample < SAMPLES; sample++) {
        int64_t i = e->rows.begin + (int64_t)(pk_hash(sample) % (uint64_t)n);
        pk_range row = within(e->pattern, e->rows, i);
        for (int64_t k = row.begin; k < row.end; k++) {
            int32_t offset = (int32_t)(e->pattern->columns[k] - i);
            pk_triangle *T = offset < 0 ? &e->F.L : &e->F.U;
            int8_t *seen = &e->diagonal_at[offset]; /* counts downwards */
            if (abs(offset) >= PK_RUN && *seen <= 0 && --*seen == -SAMPLES / 2 &&
                T->count < PK_MOST_RUNS) {
                *seen = (int8_t)T->count;
                T->offsets[T->count++] = offset;
            }
        }
    }
}

/* The `room` that no entry takes is never touched. */
static void allocate(pk_context *context, pk_type type, int64_t n, int64_t room, pk_triangle *T)
{
    T->runs = pk_alloc(context, pk_ceil_div(n, PK_RUN) * PK_RUN * T->count, pk_sizeof(type));
    T->rest = (pk_csr){.type = type, .rows = n, .cols = n};
    T->rest.offsets = pk_alloc_zeros(context, n + 1, sizeof(int64_t));
    T->rest.columns = pk_alloc(context, room, sizeof(int32_t));
    T->rest.values = pk_alloc(context, room, pk_sizeof(type));
}

/* w = row i of A, with its diagonal entry `shift` times the row's size further from zero */
PK_SPECIALISED void scatter_row(pk_type type, const elimination *e, int64_t i)
{
    const pk_csr *A = e->A;
    pk_range row = within(A, e->rows, e->rows.begin + i);
    pk_set(wide(type), e->w, i, (pk_number){0, 0});
    for (int64_t k = row.begin; k < row.end; k++)
        pk_set(wide(type), e->w, A->columns[k] - e->rows.begin, pk_get(type, A->values, k));
    if (e->shift == 0)
        return;
    pk_number own = pk_get(wide(type), e->w, i);
    for (int64_t k = row.begin; k < row.end; k++)
        own.re += copysign(e->shift * size_of(type, pk_get(type, A->values, k)), own.re);
    pk_set(wide(type), e->w, i, own);
}

/* w_j -= factor values[k] */
PK_SPECIALISED void subtract(pk_type type, void *w, int64_t j, pk_number factor, const void *values,
                             int64_t k)
{
    pk_number product = times(type, factor, pk_get(narrow(type), values, k));
    pk_set(wide(type), w, j, minus(pk_get(wide(type), w, j), product));
}

/* w -= w_j (row j of U), for each j < i among the `count` columns. A hub's row is searched, or each
 * of its neighbours would read all of it. */
PK_SPECIALISED void eliminate(pk_type type, const elimination *e, int64_t i, const int32_t *columns,
                              int64_t count)
{
    const pk_triangle *U = &e->F.U;
    int64_t first = e->rows.begin;
    for (int64_t k = 0; k < count && columns[k] - first < i; k++) {
        int64_t j = columns[k] - first, place = pk_run_place(U, j, 0);
        pk_number factor = pk_get(wide(type), e->w, j);
        for (int t = 0; t < U->count; t++)
            subtract(type, e->w, j + U->offsets[t], factor, U->runs, place + (int64_t)t * PK_RUN);
        pk_range rest = {U->rest.offsets[j], U->rest.offsets[j + 1]};
        bool is_hub = rest.end - rest.begin > 16 * count;
        for (int64_t at = rest.begin; !is_hub && at < rest.end; at++)
            subtract(type, e->w, U->rest.columns[at], factor, U->rest.values, at);
        for (int64_t later = k + 1; is_hub && later < count; later++) {
            int64_t at = pk_csr_find(&U->rest, j, columns[later] - first);
            if (at >= 0)
                subtract(type, e->w, columns[later] - first, factor, U->rest.values, at);
        }
    }
}

/* 1 / w_i, where a lost pivot is replaced by the row's largest entry. 0 if the row is out of range.
 */
PK_SPECIALISED pk_number invert_pivot(pk_type type, const elimination *e, int64_t i,
                                      const int32_t *columns, int64_t count, double diagonal)
{
    pk_number pivot = pk_get(wide(type), e->w, i);
    double least = pk_is_single(type) ? FLT_MIN : DBL_MIN, most = diagonal;
    double own = size_of(type, pivot), total = own;
    for (int64_t k = 0; k < count; k++) {
        double size = size_of(type, pk_get(wide(type), e->w, columns[k] - e->rows.begin));
        most = size > most ? size : most;
        total += size;
    }
    if (!(most > least && isfinite(total)))
        return (pk_number){0, 0};
    bool is_lost = own <= NOISE * diagonal || own <= NOISE * NOISE * most || own < least;
    return inverse_of(type, is_lost ? (pk_number){most, 0} : pivot);
}

/* Row i of L and U is w times the `inverse` of its pivot; without one, the row is the identity's.
 */
PK_SPECIALISED void gather_row(pk_type type, const elimination *e, int64_t i,
                               const int32_t *columns, int64_t count, pk_number inverse)
{
    bool has_inverse = size_of(type, inverse) > 0;
    pk_set(type, e->F.inverse, i, has_inverse ? inverse : (pk_number){1, 0});
    int64_t k = 0;
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        const pk_triangle *T = is_upper ? &e->F.U : &e->F.L;
        int64_t end = T->rest.offsets[i], place = pk_run_place(T, i, 0);
        for (int t = 0; t < T->count; t++)
            pk_set(narrow(type), T->runs, place + (int64_t)t * PK_RUN, (pk_number){0, 0});
        for (; has_inverse && k < count && (is_upper || columns[k] - e->rows.begin < i); k++) {
            int64_t j = columns[k] - e->rows.begin, t = (int64_t)e->diagonal_at[j - i];
            pk_number value = times(type, inverse, pk_get(wide(type), e->w, j));
            if (t > 0 && pk_has_run(T, i - i % PK_RUN, (int)t)) {
                pk_set(narrow(type), T->runs, place + t * PK_RUN, value);
            } else if (j - i == T->offsets[0]) {
                pk_set(narrow(type), T->runs, place, value);
            } else if (j != i) {
                ((int32_t *)T->rest.columns)[end] = (int32_t)j;
                pk_set(narrow(type), (void *)T->rest.values, end++, value);
            }
        }
        ((int64_t *)T->rest.offsets)[i + 1] = end;
    }
}

/* Returns the entries of the pattern. */
PK_SPECIALISED int64_t factor_rows(pk_type type, pk_team *team, elimination e)
{
    int64_t entries = 0;
    for (int64_t i = 0; i < e.rows.end - e.rows.begin; i++) {
        pk_range row = within(e.pattern, e.rows, e.rows.begin + i);
        const int32_t *columns = e.pattern->columns + row.begin;
        int64_t count = row.end - row.begin;
        if ((i % 1024 == 0 || count > 64) && !pk_team_poll(team))
            break;
        for (int64_t k = 0; e.pattern != e.A && k < count; k++)
            pk_set(wide(type), e.w, columns[k] - e.rows.begin, (pk_number){0, 0});
        scatter_row(type, &e, i);
        double diagonal = size_of(type, pk_get(wide(type), e.w, i));
        eliminate(type, &e, i, columns, count);
        gather_row(type, &e, i, columns, count,
                   invert_pivot(type, &e, i, columns, count, diagonal));
        entries += count;
    }
    return entries;
}

/* Do the two sweeps magnify a random vector by less than 1 / eps (after Chow and Saad, 1997)? They
 * may grow exponentially, however sound the pivots. */
static bool is_stable(const pk_context *context, pk_type type, pk_incomplete F, void *y)
{
    const pk_kernels *kernels = pk_host_kernels(context, type);
    pk_range all = {0, F.L.rest.rows};
    for (int64_t i = 0; i < all.end; i++)
        pk_set(type, y, i, (pk_number){pk_noise(i), 0});
    F.inverse = y; /* in the place of D^-1, which would bring in the scales of the rows */
    kernels->incomplete(&F, 1, y, y);
    return kernels->largest(all, y) < 1 / pk_epsilon(type);
}

/* The shift grows until the factors are stable, which they are once the diagonal dominates. */
pk_ilu_part pk_eliminate(pk_team *team, const pk_csr *A, const pk_csr *pattern, pk_range rows)
{
    pk_context *context = team->context;
    pk_type type = A->type;
    int64_t n = rows.end - rows.begin, entries = 0;
    int64_t room = pattern->offsets[rows.end] - pattern->offsets[rows.begin];
    elimination e = {A, pattern, rows,
                     .F = {.L = {.count = 1, .offsets = {-1}}, .U = {.count = 1, .offsets = {1}}}};
    int8_t *table = pk_alloc_zeros(context, 2 * n, sizeof *table);
    if (table) {
        e.diagonal_at = table + n;
        find_diagonals(&e);
    }
    allocate(context, narrow(type), n, room, &e.F.L);
    allocate(context, narrow(type), n, room, &e.F.U);
    e.F.inverse = pk_alloc(context, n, pk_sizeof(type));
    e.w = pk_alloc_zeros(context, 2 * n, pk_sizeof(wide(type))); /* diagonals run past the edge */
    while (table && pk_ok(context)) {
        entries =
            type == PK_FLOAT64 ? factor_rows(PK_FLOAT64, team, e) : factor_rows(type, team, e);
        if (!pk_ok(context) || e.shift >= MOST_SHIFT || is_stable(context, type, e.F, e.w))
            break;
        e.shift = fmax(0.01, 4 * e.shift);
    }
    pk_free(table);
    pk_free(e.w);
    return (pk_ilu_part){rows, e.F, entries, e.shift};
}

void pk_ilu_part_free(pk_ilu_part *part)
{
    pk_csr_free(&part->F.L.rest);
    pk_csr_free(&part->F.U.rest);
    pk_free(part->F.L.runs);
    pk_free(part->F.U.runs);
    pk_free(part->F.inverse);
}
