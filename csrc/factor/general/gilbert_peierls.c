/* The left-looking LU with threshold partial pivoting (Gilbert and Peierls, 1988).
 *
 * Step k solves L x = B(:, j). The pattern of x is what B(:, j) reaches in the graph of L, which
 * is pruned as Eisenstat and Liu (1993) do. The rows that have been pivots give U's column; of the
 * others, a large one is the pivot, and the rest give L's. */
#include "factor/general/general.h"

#include "core/memory.h"
#include "core/memory_limit.h"
#include "factor/general/numbers.h"
#include "sparse/builder.h"

#include <string.h>

static const double THRESHOLD = 0.1; /* of the largest, at which the diagonal stays the pivot */

/* Sparse columns, as the rows of a pk_csr that grows. */
typedef struct {
    int64_t *offsets, capacity;
    int32_t *indices;
    double *values;
} columns;

typedef struct {
    const pk_csr *T;
    int64_t n;
    pk_type type;
    pk_thin thin;
    columns L, U;     /* L's by rows of B, and U's by steps */
    int32_t *step_of; /* each row that has been a pivot; else -1 */
    int32_t *pruned;  /* how much of each column of L a search must follow; or -1 for all */
    int32_t *seen;    /* the last step to reach each row */
    int32_t *pattern; /* a search's stack from the start, and the rows of x from `top` on */
    int64_t *next;    /* entry to follow, for each row of the stack */
    int64_t top, first_free;
    double *x;
} eliminator;

/* Room for a whole column after the first `used` entries. */
static bool reserve(pk_context *context, const eliminator *e, columns *list, int64_t used)
{
    if (list->indices && used + e->n <= list->capacity)
        return true;
    int64_t size = pk_sizeof(e->type);
    list->capacity = 2 * (used + e->n);
    if (!pk_memory_has_room((double)list->capacity * (double)(size + 4)))
        pk_fail(context, PK_NO_MEMORY, "the LU factor has over %.3g entries, and no room for more",
                (double)used);
    int32_t *indices = pk_alloc(context, list->capacity, sizeof *indices);
    double *values = pk_alloc(context, list->capacity, size);
    if (indices && values && list->indices) {
        memcpy(indices, list->indices, (size_t)used * sizeof *indices);
        memcpy(values, list->values, (size_t)(used * size));
    }
    pk_free(list->indices);
    pk_free(list->values);
    list->indices = indices;
    list->values = values;
    return indices && values;
}

/* Depth first, so that a row comes before all that it changes. */
static void reach(eliminator *e, int32_t root, int32_t k)
{
    int64_t depth = 0;
    e->pattern[0] = root;
    while (depth >= 0) {
        int32_t i = e->pattern[depth], s = e->step_of[i];
        int64_t begin = s < 0 ? 0 : e->L.offsets[s], at = e->seen[i] == k ? e->next[depth] : begin;
        int64_t end = s < 0 ? 0 : e->pruned[s] < 0 ? e->L.offsets[s + 1] : begin + e->pruned[s];
        e->seen[i] = k;
        while (at < end && e->seen[e->L.indices[at]] == k)
            at++;
        e->next[depth] = at + 1;
        if (at < end) {
            e->pattern[++depth] = e->L.indices[at];
        } else {
            e->pattern[--e->top] = i;
            depth--;
        }
    }
}

PK_SPECIALISED void substitute(const eliminator *e, int parts)
{
    for (int64_t t = e->top; t < e->n; t++) {
        int32_t i = e->pattern[t], s = e->step_of[i];
        if (s < 0)
            continue;
        double own[2] = {e->x[(int64_t)i * parts], e->x[(int64_t)i * parts + parts - 1]};
        for (int64_t at = e->L.offsets[s], end = e->L.offsets[s + 1]; at < end; at++)
            pk_subtract_multiple(parts, 1, e->L.values + at * parts, own,
                                 e->x + (int64_t)e->L.indices[at] * parts);
    }
}

static void solve(eliminator *e, int32_t j, int32_t k)
{
    const pk_csr *T = e->T;
    e->top = e->n;
    for (int64_t at = T->offsets[j]; at < T->offsets[j + 1]; at++) {
        if (e->seen[T->columns[at]] != k)
            reach(e, T->columns[at], k);
        pk_move(e->type, e->x, T->columns[at], T->values, at);
    }
    pk_is_complex(e->type) ? substitute(e, 2) : substitute(e, 1);
}

/* If x has only zeros to offer, B is singular, and any free row gets a small pivot. */
static int32_t choose_pivot(eliminator *e, int32_t j)
{
    int32_t best = -1;
    double most = DBL_EPSILON * DBL_EPSILON;
    for (int64_t t = e->top; t < e->n; t++) {
        int32_t i = e->pattern[t];
        if (e->step_of[i] < 0 && pk_size_of(pk_get(e->type, e->x, i)) > most)
            most = pk_size_of(pk_get(e->type, e->x, best = i));
    }
    if (best >= 0) {
        bool keeps = e->step_of[j] < 0 && pk_size_of(pk_get(e->type, e->x, j)) >= THRESHOLD * most;
        return keeps ? j : best;
    }
    while (e->step_of[e->first_free] >= 0)
        e->first_free++;
    best = e->step_of[j] < 0 ? j : (int32_t)e->first_free;
    pk_set(e->type, e->x, best, (pk_number){PK_SUBSTITUTE_PIVOT, 0});
    return best;
}

/* It leaves x all zeros. */
static void store(eliminator *e, int32_t pivot_row, int32_t k)
{
    pk_set(e->type, e->thin.inverses, k, pk_reciprocal(pk_get(e->type, e->x, pivot_row)));
    e->L.offsets[k + 1] = e->L.offsets[k];
    e->U.offsets[k + 1] = e->U.offsets[k];
    for (int64_t t = e->top; t < e->n; t++) {
        int32_t i = e->pattern[t], s = e->step_of[i];
        if (i == pivot_row)
            continue;
        columns *list = s < 0 ? &e->L : &e->U;
        pk_number inverse = pk_get(e->type, e->thin.inverses, s < 0 ? k : s);
        int64_t at = list->offsets[k + 1]++;
        list->indices[at] = s < 0 ? i : s;
        pk_set(e->type, list->values, at, pk_product(pk_get(e->type, e->x, i), inverse));
        pk_set(e->type, e->x, i, (pk_number){0, 0});
    }
    pk_set(e->type, e->x, pivot_row, (pk_number){0, 0});
    e->step_of[e->thin.at[PK_ROWS][k] = pivot_row] = k;
    e->pruned[k] = -1;
}

/* If column s has changed the new column and has its pivot's row, then the new column has all the
 * rows of s that are still free. A search need not follow those, so they go last. */
static void prune(eliminator *e, int32_t s, int32_t pivot_row)
{
    int64_t begin = e->L.offsets[s], end = e->L.offsets[s + 1], at = begin, kept = begin;
    while (at < end && e->L.indices[at] != pivot_row)
        at++;
    if (at == end)
        return;
    for (at = begin; at < end; at++) {
        int32_t i = e->L.indices[at];
        if (e->step_of[i] < 0)
            continue;
        pk_number value = pk_get(e->type, e->L.values, at);
        e->L.indices[at] = e->L.indices[kept];
        pk_set(e->type, e->L.values, at, pk_get(e->type, e->L.values, kept));
        e->L.indices[kept] = i;
        pk_set(e->type, e->L.values, kept++, value);
    }
    e->pruned[s] = (int32_t)(kept - begin);
}

static void eliminate(pk_context *context, eliminator *e, const int32_t *order)
{
    memset(e->step_of, -1, (size_t)e->n * sizeof *e->step_of);
    memset(e->seen, -1, (size_t)e->n * sizeof *e->seen);
    for (int32_t k = 0; k < e->n && (k % 16 || pk_poll(context)); k++) {
        if (!reserve(context, e, &e->L, e->L.offsets[k]) ||
            !reserve(context, e, &e->U, e->U.offsets[k]))
            return;
        solve(e, e->thin.at[PK_COLUMNS][k] = order[k], k);
        int32_t pivot_row = choose_pivot(e, order[k]);
        store(e, pivot_row, k);
        for (int64_t at = e->U.offsets[k]; at < e->U.offsets[k + 1]; at++)
            if (e->pruned[e->U.indices[at]] < 0)
                prune(e, e->U.indices[at], pivot_row);
    }
}

static pk_csr matrix_of(const eliminator *e, columns list)
{
    return (pk_csr){e->type, e->n, e->n, list.offsets, list.indices, list.values};
}

pk_thin pk_gilbert_peierls(pk_context *context, const pk_csr *T, const int32_t *order)
{
    int64_t n = T->rows;
    eliminator e = {T, n, T->type, .thin = pk_thin_alloc(context, T->type, n)};
    e.L.offsets = pk_alloc_zeros(context, n + 1, sizeof(int64_t));
    e.U.offsets = pk_alloc_zeros(context, n + 1, sizeof(int64_t));
    e.next = pk_alloc(context, n, sizeof *e.next);
    e.x = pk_alloc_zeros(context, n, pk_sizeof(e.type));
    e.step_of = pk_alloc(context, 4 * n, sizeof *e.step_of);
    if (e.step_of) {
        e.pruned = e.step_of + n;
        e.seen = e.step_of + 2 * n;
        e.pattern = e.step_of + 3 * n;
        eliminate(context, &e, order);
    }
    pk_csr U = matrix_of(&e, e.U), *W = &e.thin.sides[PK_COLUMNS];
    e.thin.sides[PK_ROWS] = matrix_of(&e, e.L);
    if (pk_ok(context))
        *W = pk_csr_transpose(context, &U);
    for (int64_t at = 0, end = pk_ok(context) ? pk_csr_entries(W) : 0; at < end; at++)
        ((int32_t *)W->columns)[at] = order[W->columns[at]];
    pk_csr_free(&U);
    pk_free(e.next);
    pk_free(e.x);
    pk_free(e.step_of);
    return e.thin;
}
