#include "precond/blocks.h"
#include "core/memory.h"

#include <math.h>
#include <string.h>

typedef struct {
    const pk_csr *A;
    int64_t size;
    double noise, typical;
    bool squared;
    double *out;
} inversion;

static double dot(int64_t n, const double *x, const double *y)
{
    double sum = 0;
    for (int64_t k = 0; k < n; k++)
        sum += x[k] * y[k];
    return sum;
}

/* A row costs the square of its number, so only the later ones of a large block ask. */
static bool goes_on(pk_team *team, int64_t row)
{
    return row < 64 || pk_team_poll(team);
}

/* L L^T = the block. An unknown with no sound pivot is cut loose from the later ones. */
static void factor(pk_team *team, const inversion *task, int64_t first, double *L,
                   double *inverse_pivots)
{
    const pk_csr *A = task->A;
    int64_t n = task->size;
    memset(L, 0, (size_t)(n * n) * sizeof *L);
    for (int64_t i = 0; i < n && goes_on(team, i); i++) {
        double *row = L + i * n;
        for (int64_t k = A->offsets[first + i]; k < A->offsets[first + i + 1]; k++)
            if (A->columns[k] >= first && A->columns[k] <= first + i)
                row[A->columns[k] - first] = ((const double *)A->values)[k];
        for (int64_t j = 0; j < i; j++)
            row[j] = (row[j] - dot(j, row, L + j * n)) * inverse_pivots[j];
        double entry = row[i] != 0 ? fabs(row[i]) : task->typical,
               pivot = row[i] - dot(i, row, row);
        bool sound = pivot > task->noise * entry;
        if (pivot < -1e-3 * entry) /* indefinite, so these would only grow */
            memset(row, 0, (size_t)i * sizeof *row);
        row[i] = sqrt(sound ? pivot : entry);
        inverse_pivots[i] = sound ? 1 / row[i] : 0;
    }
}

static void invert_lower(pk_team *team, int64_t n, const double *L, double *W)
{
    memset(W, 0, (size_t)(n * n) * sizeof *W);
    for (int64_t i = 0; i < n && goes_on(team, i); i++) {
        double *row = W + i * n;
        row[i] = 1;
        for (int64_t k = 0; k < i; k++)
            for (int64_t j = 0; j <= k; j++)
                row[j] -= L[i * n + k] * W[k * n + j];
        for (int64_t j = 0; j <= i; j++)
            row[j] /= L[i * n + i];
    }
}

static void square(pk_team *team, int64_t n, const double *W, double *out)
{
    memset(out, 0, (size_t)(n * n) * sizeof *out);
    for (int64_t k = 0; k < n && goes_on(team, k); k++)
        for (int64_t i = 0; i <= k; i++)
            for (int64_t j = 0; j <= k; j++)
                out[i * n + j] += W[k * n + i] * W[k * n + j];
}

static void invert_some(pk_team *team, void *argument)
{
    const inversion *task = argument;
    int64_t n = task->size;
    pk_range blocks = pk_team_share(team, task->A->rows / n);
    double *L = pk_alloc(team->context, (2 * n + 1) * n, sizeof *L);
    for (int64_t k = blocks.begin; L && k < blocks.end && pk_team_poll(team); k++) {
        double *out = task->out + k * n * n, *W = task->squared ? L + n * n : out;
        factor(team, task, k * n, L, L + 2 * n * n);
        if (pk_ok(team->context))
            invert_lower(team, n, L, W);
        if (task->squared && pk_ok(team->context))
            square(team, n, W, out);
    }
    pk_team_await_others(team);
    pk_free(L);
}

void pk_invert_blocks(pk_context *context, const pk_csr *A, int size, double noise, bool squared,
                      double *out)
{
    inversion task = {A, size, noise, pk_csr_typical_diagonal(A), squared, out};
    pk_run_on_host(context, pk_threads_for(context, 64 * A->rows * size), invert_some, &task);
}

typedef struct {
    inversion each;
    const int32_t *starts;
} uneven_inversion;

/* A block that two threads share is inverted by both. */
static void make_rows(pk_team *team, pk_builder *builder, pk_range rows, const void *argument)
{
    const uneven_inversion *task = argument;
    inversion block = task->each;
    double *L = pk_alloc(team->context, (2 * block.size + 1) * block.size, sizeof *L);
    for (const int32_t *start = task->starts; L && *start < rows.end; start++) {
        if (start[1] <= rows.begin)
            continue;
        int64_t n = block.size = start[1] - *start;
        double *W = L + n * n;
        factor(team, &block, *start, L, W + n * n);
        if (!pk_team_poll(team))
            break;
        invert_lower(team, n, L, W);
        for (int64_t i = pk_max(0, rows.begin - *start); i < pk_min(n, rows.end - *start); i++) {
            pk_row row = pk_builder_row(builder, *start + i, i + 1);
            for (int32_t j = 0; row.values && j <= i; j++) {
                row.columns[j] = *start + j;
                row.values[j] = W[i * n + j];
            }
        }
    }
    pk_free(L);
}

pk_csr pk_invert_uneven_blocks(pk_context *context, const pk_csr *A, const int32_t *starts,
                               double noise)
{
    if (!pk_ok(context))
        return (pk_csr){0};
    uneven_inversion task = {{A, 0, noise, pk_csr_typical_diagonal(A), false, NULL}, starts};
    for (const int32_t *start = starts; *start < A->rows; start++)
        task.each.size = pk_max(task.each.size, start[1] - *start);
    return pk_csr_build(context, pk_csr_threads(context, A), A->rows, 1, A->rows, make_rows, &task);
}
