#include "precond/cholesky/entries.h"

#include "core/memory.h"
#include "sparse/builder.h"

#include <math.h>

typedef struct {
    const pk_entries *entries;
    double *probes; /* two for each row */
    double skew[PK_MAX_THREADS];
    pk_asymmetry worst[PK_MAX_THREADS];
} comparison;

/* Powers of two, which round nothing: the diagonal comes to lie between 1/2 and 2. */
static void choose_scale(double *diagonal, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        int exponent = 0;
        (void)frexp(diagonal[i], &exponent);
        diagonal[i] = ldexp(1, -(exponent >> 1));
    }
}

static void read_dense(pk_context *context, const pk_operator *A, const pk_precond_options *options,
                       pk_entries *out)
{
    out->problem = pk_problem_without_entries(A, options);
    int64_t n = out->A.n = A->rows * out->problem.parts;
    double votes = 0;
    out->own = (pk_share){0, n, n};
    out->scale = pk_alloc(context, n, sizeof *out->scale);
    for (int64_t i = 0; out->scale && i < n; i++) {
        out->scale[i] = pk_dense_real_entry(A->dense, i, i);
        votes += (out->scale[i] > 0) - (out->scale[i] < 0);
    }
    out->A.dense = A->dense;
    out->A.sign = out->problem.sign = votes < 0 ? -1 : 1;
}

void pk_entries_read(pk_context *context, const pk_operator *A, const pk_precond_options *options,
                     pk_entries *out)
{
    *out = (pk_entries){0};
    if (A->dense) {
        read_dense(context, A, options, out);
    } else {
        out->problem = pk_problem_create(context, A, options);
        out->own = out->problem.A.own;
        if (pk_has_ranks(context))
            out->gathered = pk_rows_collect(context, &out->problem.A);
        out->whole = pk_has_ranks(context) ? out->gathered.csr : out->problem.A.csr;
        out->A = (pk_symmetric){.n = out->whole.rows, .sparse = &out->whole};
        out->scale = pk_csr_new_diagonal(context, &out->whole);
    }
    if (out->scale)
        choose_scale(out->scale, out->A.n);
    out->A.scale = out->scale;
}

/* u.Av - v.Au for two random vectors, which is about the norm of A - A^T. */
static void probe(pk_team *team, void *argument)
{
    comparison *task = argument;
    const pk_csr *A = &task->entries->whole;
    const double *values = A->values;
    double *probes = task->probes, skew = 0;
    pk_range rows = pk_team_share(team, A->rows);
    for (int64_t k = 2 * rows.begin; k < 2 * rows.end; k++)
        probes[k] = pk_noise(k) * task->entries->scale[k / 2];
    pk_team_barrier(team);
    for (int64_t i = rows.begin; i < rows.end; i++) {
        double Au = 0, Av = 0;
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++) {
            Au += values[k] * probes[2 * (int64_t)A->columns[k]];
            Av += values[k] * probes[2 * (int64_t)A->columns[k] + 1];
        }
        skew += probes[2 * i] * Av - probes[2 * i + 1] * Au;
    }
    task->skew[team->index] = skew;
}

static void note(pk_asymmetry *worst, const double *scale, int64_t i, int64_t j, double difference)
{
    double gap = fabs(difference) * scale[i] * scale[j];
    if (gap > worst->gap)
        *worst = (pk_asymmetry){gap, i, j};
}

static void compare_sparse(pk_team *team, void *argument)
{
    comparison *task = argument;
    const pk_csr *A = &task->entries->whole;
    const double *values = A->values;
    pk_asymmetry worst = {0};
    pk_range rows = pk_team_share(team, A->rows);
    for (int64_t i = rows.begin; i < rows.end; i++)
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++) {
            int64_t at = pk_csr_find(A, A->columns[k], i);
            double mirror = at < 0 ? 0 : values[at];
            task->entries->evened[k] = fabs(mirror) < fabs(values[k]) ? mirror : values[k];
            note(&worst, task->entries->scale, i, A->columns[k], values[k] - mirror);
        }
    task->worst[team->index] = worst;
}

static void compare_dense(pk_team *team, void *argument)
{
    enum { BAND = 16 }; /* of rows, so that their mirror images share cache lines */
    comparison *task = argument;
    const pk_symmetric *A = &task->entries->A;
    pk_asymmetry worst = {0};
    for (int64_t first = (int64_t)team->index * BAND; first < A->n && pk_team_poll(team);
         first += (int64_t)team->size * BAND)
        for (int64_t j = 0, end = pk_min(A->n, first + BAND); j < end; j++)
            for (int64_t i = first; i < end; i++)
                note(&worst, A->scale, i, j,
                     pk_dense_real_entry(A->dense, i, j) - pk_dense_real_entry(A->dense, j, i));
    task->worst[team->index] = worst;
}

pk_asymmetry pk_entries_even_out(pk_context *context, pk_entries *entries)
{
    comparison task = {.entries = entries};
    int64_t n = entries->A.n;
    int threads = entries->A.dense ? pk_threads_for(context, n * n)
                                   : pk_csr_threads(context, &entries->whole);
    double skew = 0, noise = entries->problem.noise;
    if (entries->A.dense) {
        pk_run_on_host(context, threads, compare_dense, &task);
    } else {
        task.probes = pk_alloc(context, 2 * n, sizeof *task.probes);
        pk_run_on_host(context, threads, probe, &task);
        pk_free(task.probes);
        for (int thread = 0; thread < threads; thread++)
            skew += task.skew[thread];
    }
    if (!(fabs(skew) <= noise)) {
        entries->evened = pk_alloc(context, pk_csr_entries(&entries->whole), sizeof(double));
        pk_run_on_host(context, threads, compare_sparse, &task);
        entries->whole.values = entries->evened;
    }
    pk_asymmetry worst = {0};
    for (int thread = 0; thread < threads; thread++)
        worst = task.worst[thread].gap > fmax(worst.gap, 100 * noise) ? task.worst[thread] : worst;
    return worst;
}

uint64_t pk_entries_hash_pattern(const pk_entries *entries)
{
    const pk_csr *A = entries->A.sparse;
    uint64_t hash = pk_hash(A ? entries->A.n : -entries->A.n);
    for (int64_t i = 0; A && i < A->rows; i++)
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
            hash += pk_hash(i << 32 | A->columns[k]);
    return hash;
}

void pk_entries_free(pk_entries *entries)
{
    pk_rows_free(&entries->gathered);
    pk_free(entries->scale);
    pk_free(entries->evened);
}
