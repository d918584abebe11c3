/* A batch on a GPU: pack the systems, launch once, and hand out the answers. */
#include "core/kernels.h"
#include "core/memory.h"
#include "solver/batch.h"

#include <math.h>
#include <string.h>

enum { MOST_PAGES = 1 << 20 }; /* of history: a batch that may need more takes several launches */

typedef struct {
    pk_batch_system *systems;
    int64_t count, entries, pages;
    pk_type type;
    pk_batch_args host, device;
} packing;

static int64_t most_steps(const pk_batch_system *system, const pk_request *request)
{
    int64_t steps = pk_min(pk_default_maxiter(system->A.rows), (int64_t)MOST_PAGES * PK_MAX_STEPS);
    return request->callers_maxiter ? pk_min(steps, request->maxiter) : steps;
}

/* A dense matrix too becomes compressed rows. */
static void pack_one(pk_context *alone, const packing *batch, const pk_batch_system *system,
                     pk_packed_system *place)
{
    const pk_raw_csr *A = &system->A;
    const pk_batch_args *to = &batch->host;
    int64_t n = A->rows, entries = n * n, size = pk_sizeof(A->type);
    if (A->offsets) {
        pk_csr_report report = pk_csr_check(alone, A);
        place->magnitude = report.fault || !report.sorted ? INFINITY : report.magnitude;
        entries = pk_raw_offset(A, n);
    } else {
        place->magnitude =
            pk_host_kernels(alone, A->type)->largest((pk_range){0, entries}, A->values);
    }
    memcpy(pk_at(A->type, to->b, place->first_row), system->b, (size_t)(n * size));
    memcpy(pk_at(A->type, to->x, place->first_row), system->x, (size_t)(n * size));
    place->usable = isfinite(place->magnitude) && n <= INT32_MAX / 2;
    if (!place->usable)
        return;
    long long *ends = (long long *)to->ends + place->first_row;
    int *columns = (int *)to->columns + place->first_entry;
    for (int64_t i = 1; i <= n; i++)
        ends[i - 1] = A->offsets ? pk_raw_offset(A, i) : i * n;
    for (int64_t k = 0; k < entries; k++)
        columns[k] = (int)(A->offsets ? pk_raw_column(A, k) : k % n);
    memcpy(pk_at(A->type, to->values, place->first_entry), A->values, (size_t)(entries * size));
}

static void pack_some(pk_team *team, void *argument)
{
    const packing *batch = argument;
    pk_context alone = {.backend = team->backend, .threads = 1};
    pk_range mine = pk_team_share(team, batch->count);
    for (int64_t k = mine.begin; k < mine.end && pk_team_poll(team); k++)
        pack_one(&alone, batch, &batch->systems[k], &batch->host.systems[k]);
    if (!pk_ok(&alone))
        pk_fail(team->context, alone.status, "%s", alone.message);
}

static void pack(pk_context *context, packing *batch, const pk_request *request)
{
    pk_batch_args *host = &batch->host;
    int64_t size = pk_sizeof(batch->type);
    host->systems = pk_alloc(context, batch->count, sizeof *host->systems);
    for (int64_t k = 0; host->systems && k < batch->count; k++) {
        const pk_batch_system *system = &batch->systems[k];
        int64_t steps = most_steps(system, request);
        host->systems[k] = (pk_packed_system){.first_row = host->rows,
                                              .first_entry = batch->entries,
                                              .n = (int)system->A.rows,
                                              .most_steps = (int)steps,
                                              .callers_maxiter = request->callers_maxiter &&
                                                                 steps == request->maxiter};
        host->rows += system->A.rows;
        batch->entries += system->A.capacity;
    }
    host->ends = pk_alloc(context, host->rows, sizeof *host->ends);
    host->columns = pk_alloc(context, batch->entries, sizeof *host->columns);
    host->values = pk_alloc(context, batch->entries, size);
    host->b = pk_alloc(context, host->rows, size);
    host->x = pk_alloc(context, host->rows, size);
    pk_run_on_host(context, pk_threads_for(context, batch->entries * size), pack_some, batch);
}

static void upload(pk_context *context, packing *batch)
{
    const pk_batch_args *host = &batch->host;
    pk_batch_args *device = &batch->device;
    int64_t size = pk_sizeof(batch->type);
    *device = *host;
    device->systems =
        pk_backend_copy(context, host->systems, batch->count * (int64_t)sizeof *host->systems);
    device->ends = pk_backend_copy(context, host->ends, 8 * host->rows);
    device->columns = pk_backend_copy(context, host->columns, 4 * batch->entries);
    device->values = pk_backend_copy(context, host->values, size * batch->entries);
    device->b = pk_backend_copy(context, host->b, size * host->rows);
    device->x = pk_backend_copy(context, host->x, size * host->rows);
    device->workspace = pk_backend_alloc(context, PK_BATCH_WORKSPACE * host->rows, size);
    device->pages = pk_backend_alloc(context, batch->pages, sizeof *device->pages);
    device->pages_used = pk_backend_copy(context, &(int){0}, sizeof(int));
}

static void launch(pk_team *team, void *argument)
{
    const packing *batch = argument;
    pk_kernels_of(team, batch->type)->batch(team, batch->count, &batch->device);
}

/* Returns the pages of history. */
static int download(pk_context *context, packing *batch)
{
    pk_batch_args *host = &batch->host;
    const pk_batch_args *device = &batch->device;
    const pk_backend *gpu = context->backend;
    int used = 0;
    gpu->download(context, &used, device->pages_used, sizeof used);
    host->pages = pk_alloc(context, used, sizeof *host->pages);
    gpu->download(context, host->pages, device->pages, used * (int64_t)sizeof *host->pages);
    gpu->download(context, host->x, device->x, host->rows * pk_sizeof(batch->type));
    gpu->download(context, host->systems, device->systems,
                  batch->count * (int64_t)sizeof *host->systems);
    return used;
}

static void unpack(pk_context *context, const packing *batch, int pages)
{
    for (int64_t k = 0; k < batch->count && pk_ok(context); k++) {
        const pk_packed_system *solved = &batch->host.systems[k];
        if (solved->verdict == PK_VERDICT_NONE)
            continue;
        pk_step *history = pk_alloc(context, solved->iterations + 1, sizeof *history);
        if (history)
            *history = (pk_step){solved->first_residual, 0, 0};
        batch->systems[k].outcome = (pk_outcome){.reason = pk_reason_for(solved->verdict),
                                                 .iterations = solved->iterations,
                                                 .residual = solved->residual,
                                                 .history = history};
        memcpy(batch->systems[k].x, pk_at(batch->type, batch->host.x, solved->first_row),
               (size_t)(solved->n * pk_sizeof(batch->type)));
    }
    for (int k = 0; k < pages && pk_ok(context); k++) {
        const pk_history_page *page = &batch->host.pages[k];
        const pk_outcome *outcome = &batch->systems[page->system].outcome;
        int64_t steps = pk_min(PK_MAX_STEPS, outcome->iterations - page->first);
        if (outcome->history)
            memcpy(&outcome->history[1 + page->first], page->steps,
                   (size_t)steps * sizeof *page->steps);
    }
}

static void release(const pk_backend *backend, const pk_batch_args *args)
{
    const void *blocks[] = {args->systems, args->ends,      args->columns, args->values,    args->b,
                            args->x,       args->workspace, args->pages,   args->pages_used};
    for (size_t k = 0; k < sizeof blocks / sizeof *blocks; k++)
        pk_backend_free(backend, (void *)blocks[k]);
}

void pk_solve_batch_on_device(pk_context *context, pk_batch_system *systems, int64_t count,
                              const pk_request *request, bool jacobi)
{
    for (int64_t first = 0; first < count && pk_ok(context);) {
        packing batch = {.systems = systems + first, .type = systems->A.type};
        batch.host = (pk_batch_args){.rtol = request->rtol,
                                     .atol = request->atol,
                                     .epsilon = pk_epsilon(batch.type),
                                     .has_guess = request->has_guess,
                                     .jacobi = jacobi};
        for (; first < count && batch.pages < MOST_PAGES; first++, batch.count++)
            batch.pages += 1 + most_steps(&systems[first], request) / PK_MAX_STEPS;
        pack(context, &batch, request);
        upload(context, &batch);
        pk_run(context, 1, launch, &batch);
        unpack(context, &batch, download(context, &batch));
        release(context->backend->host, &batch.host);
        release(context->backend, &batch.device);
    }
}
