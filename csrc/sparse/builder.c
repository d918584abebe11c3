#include "sparse/builder.h"

#include "core/memory.h"

#include <string.h>

enum { SMALLEST_PAGE = 1 << 10, LARGEST_PAGE = 330000 }; /* entries: two huge pages */

struct pk_page {
    pk_page *next;
    int64_t used, capacity;
    double values[]; /* and then the columns */
};

typedef struct {
    int64_t groups;
    int group_size;
    pk_row_maker *make;
    const void *argument;
    int64_t *offsets;
    int32_t *columns;
    double *values;
} build;

static int32_t *columns_of(pk_page *page)
{
    return (int32_t *)(page->values + page->capacity);
}

pk_row pk_builder_row(pk_builder *builder, int64_t i, int64_t length)
{
    pk_page *page = builder->last;
    if (!page || page->used + length > page->capacity) {
        int64_t capacity =
            pk_max(length, page ? pk_min(LARGEST_PAGE, 4 * page->capacity) : SMALLEST_PAGE);
        page = pk_alloc(builder->context, 1, (int64_t)sizeof *page + 12 * capacity);
        if (!page)
            return (pk_row){NULL, NULL};
        *page = (pk_page){.capacity = capacity};
        *(builder->last ? &builder->last->next : &builder->first) = page;
        builder->last = page;
    }
    pk_row row = {columns_of(page) + page->used, page->values + page->used};
    page->used += builder->lengths[i] = length;
    return row;
}

static void allocate_entries(pk_context *context, build *task)
{
    int64_t rows = task->groups * task->group_size;
    for (int64_t i = 0; i < rows; i++)
        task->offsets[i + 1] += task->offsets[i];
    task->columns = pk_alloc(context, task->offsets[rows], sizeof *task->columns);
    task->values = pk_alloc(context, task->offsets[rows], sizeof *task->values);
}

/* Each page is freed as it is copied, so the matrix is never held twice. */
static void build_rows(pk_team *team, void *argument)
{
    build *task = argument;
    pk_builder builder = {.context = team->context, .lengths = task->offsets + 1};
    pk_range groups = pk_team_share(team, task->groups);
    task->make(team, &builder, groups, task->argument);
    pk_team_await_others(team);
    if (team->index == 0)
        allocate_entries(team->context, task);
    pk_team_barrier(team);
    int64_t at = task->offsets[groups.begin * task->group_size];
    for (pk_page *page = builder.first, *next; page; page = next) {
        if (task->values) {
            memcpy(task->columns + at, columns_of(page), (size_t)page->used * sizeof(int32_t));
            memcpy(task->values + at, page->values, (size_t)page->used * sizeof(double));
        }
        at += page->used;
        next = page->next;
        pk_free(page);
    }
}

pk_csr pk_csr_build(pk_context *context, int threads, int64_t groups, int group_size, int64_t cols,
                    pk_row_maker *make, const void *argument)
{
    build task = {.groups = groups, .group_size = group_size, .make = make, .argument = argument};
    task.offsets = pk_alloc_zeros(context, groups * group_size + 1, sizeof *task.offsets);
    pk_run_on_host(context, threads, build_rows, &task);
    pk_csr A = {PK_FLOAT64, groups * group_size, cols, task.offsets, task.columns, task.values};
    if (!pk_ok(context))
        pk_csr_free(&A);
    return A;
}

void pk_csr_free(pk_csr *A)
{
    pk_free((void *)A->offsets);
    pk_free((void *)A->columns);
    pk_free((void *)A->values);
    *A = (pk_csr){0};
}

double *pk_csr_new_diagonal(pk_context *context, const pk_csr *A)
{
    double *diagonal = pk_alloc(context, pk_parts(A->type) * A->rows, sizeof *diagonal);
    if (diagonal)
        pk_csr_diagonal(context, A, diagonal);
    for (int64_t i = 0; diagonal && pk_is_complex(A->type) && i < A->rows; i++)
        diagonal[i] = diagonal[2 * i];
    return diagonal;
}

/* Shell's sort, which for the usual short row is insertion alone. */
void pk_sort_keys(uint64_t *keys, int64_t count)
{
    int64_t gap = 1;
    while (gap < count / 12)
        gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3)
        for (int64_t k = gap; k < count; k++) {
            uint64_t key = keys[k];
            int64_t at = k;
            for (; at >= gap && keys[at - gap] > key; at -= gap)
                keys[at] = keys[at - gap];
            keys[at] = key;
        }
}

enum { FEW = 32, LANES = 8 };

/* Each column's place is the number of smaller ones. */
static void sort_by_rank(int32_t *columns, int64_t count)
{
    int32_t given[FEW + LANES];
    memcpy(given, columns, (size_t)count * sizeof *columns);
    memset(given + count, 0, LANES * sizeof *given);
    for (int64_t first = 0; first < count; first += LANES) {
        int32_t ranks[LANES] = {0};
        for (int64_t k = 0; k < count; k++)
#ifndef __clang__
#pragma GCC unroll 1 /* so that this loop is the one that is vectorised */
#endif
            for (int lane = 0; lane < LANES; lane++)
                ranks[lane] += given[k] < given[first + lane];
        for (int64_t lane = 0; lane < pk_min(LANES, count - first); lane++)
            columns[ranks[lane]] = given[first + lane];
    }
}

/* Quicksort with no branch on the data. The pivot is the mean, which leaves neither part empty, and
 * the larger part is looped on, which bounds the stack. */
void pk_sort_columns(int32_t *columns, int64_t count)
{
    while (count > FEW) {
        int64_t sum = 0, low = 0;
        for (int64_t k = 0; k < count; k++)
            sum += columns[k];
        int64_t mean = sum / count;
        for (int64_t k = 0; k < count; k++) {
            int32_t column = columns[k];
            columns[k] = columns[low];
            columns[low] = column;
            low += column <= mean;
        }
        if (2 * low > count) {
            pk_sort_columns(columns + low, count - low);
            count = low;
        } else {
            pk_sort_columns(columns, low);
            columns += low;
            count -= low;
        }
    }
    sort_by_rank(columns, count);
}
