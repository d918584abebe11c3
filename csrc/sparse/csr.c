#include "sparse/csr.h"

#include "core/team.h"

#include <math.h>

typedef struct {
    const pk_csr *A;
    void *out;
} extraction;

int64_t pk_csr_find(const pk_csr *A, int64_t i, int64_t j)
{
    int64_t first = A->offsets[i], count = A->offsets[i + 1] - first;
    while (count > 1) {
        int64_t half = count / 2;
        first += A->columns[first + half] <= j ? half : 0;
        count -= half;
    }
    return count == 1 && A->columns[first] == j ? first : -1;
}

static void extract_diagonal(pk_team *team, void *argument)
{
    const extraction *task = argument;
    const pk_csr *A = task->A;
    pk_range rows = pk_team_share(team, pk_min(A->rows, A->cols));
    for (int64_t i = rows.begin; i < rows.end; i++) {
        int64_t k = pk_csr_find(A, i, i);
        if (k < 0)
            pk_set(A->type, task->out, i, (pk_number){0, 0});
        else
            pk_move(A->type, task->out, i, A->values, k);
    }
}

void pk_csr_diagonal(pk_context *context, const pk_csr *A, void *out)
{
    pk_run_on_host(context, pk_csr_threads(context, A), extract_diagonal, &(extraction){A, out});
}

double pk_csr_typical_diagonal(const pk_csr *A)
{
    double mean = 1, count = 0;
    for (int64_t i = 0; i < A->rows; i += 1 + A->rows / 1024) {
        int64_t k = pk_csr_find(A, i, i);
        double size = k < 0 ? 0 : fabs(pk_get(A->type, A->values, k).re);
        if (size > 0)
            mean = count++ == 0 ? size : mean + (size - mean) / count;
    }
    return mean;
}

int pk_csr_threads(const pk_context *context, const pk_csr *A)
{
    return pk_ok(context) ? pk_threads_for(context, pk_csr_bytes(A)) : 1;
}

typedef struct {
    const pk_csr *A;
    _Atomic uint64_t sum; /* of integers, so in any order */
} hashing;

static void hash_rows(pk_team *team, void *argument)
{
    hashing *task = argument;
    const pk_csr *A = task->A;
    pk_range rows = pk_team_share(team, A->rows);
    uint64_t sum = 0;
    for (int64_t i = rows.begin; i < rows.end; i++)
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
            sum += pk_hash(i << 32 | A->columns[k]);
    task->sum += sum;
}

uint64_t pk_csr_hash_pattern(pk_context *context, const pk_csr *A)
{
    hashing task = {A, pk_hash(A->rows)};
    pk_run_on_host(context, pk_csr_threads(context, A), hash_rows, &task);
    return task.sum;
}
