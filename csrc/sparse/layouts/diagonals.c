/* The lower diagonals of a symmetric matrix that has few: a stencil with varying coefficients.
 *
 * No column is stored, and each value is read from memory once for its two uses. */
#include "core/memory.h"
#include "sparse/layouts/layout.h"

#include <string.h>

enum { SAMPLE_STEP = 61 }; /* rows, to tell whether it is worth reading them all */

typedef struct {
    pk_layout base;
    pk_diagonals storage;
} diagonals_layout;

typedef struct {
    const pk_csr *A;
    const pk_diagonals *storage;
} build_task;

/* The distances below the diagonal at which every step-th row has entries, increasing. False if
 * they are too many. */
static bool find_offsets(const pk_csr *A, int64_t step, pk_diagonals *storage)
{
    int32_t *offsets = storage->offsets;
    storage->count = 1;
    for (int64_t i = 0; i < A->rows; i += step) {
        int d = storage->count - 1;
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1] && A->columns[k] < i; k++) {
            int32_t offset = (int32_t)(i - A->columns[k]);
            while (offsets[d] > offset)
                d--;
            if (offsets[d] == offset)
                continue;
            if (storage->count == PK_MAX_DIAGONALS)
                return false;
            d++;
            memmove(&offsets[d + 1], &offsets[d], (size_t)(storage->count++ - d) * sizeof offset);
            offsets[d] = offset;
        }
    }
    return true;
}

static void fill(pk_team *team, void *argument)
{
    const build_task *task = argument;
    const pk_csr *A = task->A;
    const pk_diagonals *storage = task->storage;
    pk_range rows = pk_team_share(team, A->rows);
    for (int64_t i = rows.begin; i < rows.end && (i % 4096 || pk_team_poll(team)); i++) {
        int64_t k = A->offsets[i];
        for (int d = storage->count - 1; d >= 0; d--)
            if (k < A->offsets[i + 1] && A->columns[k] == i - storage->offsets[d])
                pk_move(A->type, storage->values, d * storage->stride + i, A->values, k++);
            else
                pk_set(A->type, storage->values, d * storage->stride + i, (pk_number){0, 0});
    }
}

static void multiply(const pk_layout *base, const pk_kernels *kernels, pk_stretch on)
{
    (on.on_multivectors ? kernels->multi_diagonals : kernels->diagonals)(
        on.rows, &((const diagonals_layout *)base)->storage, on.x, on.y);
}

static void destroy(pk_operator *op)
{
    pk_free(((diagonals_layout *)op)->storage.values);
    pk_layout_destroy(op);
}

static pk_layout_fit fit(const pk_layout_kind *kind, const pk_layout_query *query)
{
    (void)kind;
    const pk_csr *A = query->A;
    pk_diagonals storage = {0};
    if (query->scattered || !find_offsets(A, SAMPLE_STEP, &storage))
        return PK_NO_FIT;
    return storage.count * A->rows * pk_sizeof(A->type) <= query->most_bytes ? PK_FITS : PK_NO_FIT;
}

/* It never asks for an order, so the view has none. */
static pk_layout *build(const pk_layout_kind *kind, pk_context *context, const pk_csr_view *view)
{
    const pk_csr *A = view->csr;
    /* An odd number of cache lines apart, so that the diagonals fall in different cache sets. */
    int64_t size = pk_sizeof(A->type), line = 64 / size;
    pk_diagonals storage = {.n = A->rows,
                            .stride = (pk_ceil_div(A->rows, 2 * line) * 2 + 9) * line};
    if (!find_offsets(A, 1, &storage))
        return NULL;
    diagonals_layout *layout = pk_layout_create(context, kind, sizeof *layout, view);
    if (!layout)
        return NULL;
    pk_layout *base = &layout->base;
    storage.values = pk_alloc(context, storage.count * storage.stride, size);
    layout->storage = storage;
    pk_run_on_host(context, pk_csr_threads(context, A), fill, &(build_task){A, &storage});

    int64_t reach = storage.offsets[storage.count - 1];
    for (int64_t c = 0; c < base->chunk_count; c++) {
        base->chunks[c].reads_from = (int32_t)pk_max(0, c * PK_CHUNK - reach);
        base->chunks[c].reads_to = (int32_t)pk_min(A->rows, (c + 1) * PK_CHUNK + reach);
    }
    base->op.bytes = storage.count * A->rows * size;
    return pk_layout_finish(context, base);
}

const pk_layout_kind pk_diagonals_layout = {
    .name = "diagonals",
    .node_size = 1,
    .stores_half = true,
    .fit = fit,
    .build = build,
    .multiply = multiply,
    .destroy = destroy,
};
