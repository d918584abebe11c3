#include "sparse/layouts/layout.h"

#include "core/memory.h"
#include "core/multivector.h"
#include "sparse/layouts/sweep.h"
#include "sparse/ordering.h"

enum { ROW_WORK = 6 }; /* a row's vector traffic, in entries */

static void sweep(const pk_operator *op, pk_team *team, const pk_fusion *fusion, const void *x,
                  void *y)
{
    pk_sweep((const pk_layout *)op, team, fusion, false, x, y);
}

static void sweep_multivectors(const pk_operator *op, pk_team *team, const pk_fusion *fusion,
                               const void *x, void *y)
{
    pk_sweep(pk_plain_of(op), team, fusion, true, x, y);
}

static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    pk_operator *view = pk_view_on_multivectors(context, forms, op, pk_apply_by_sweep);
    if (view)
        view->sweep = sweep_multivectors;
    return view;
}

static void count_work(pk_layout *layout, const pk_csr_view *A)
{
    int64_t work = 0;
    for (int64_t c = 0; c <= layout->chunk_count; c++) {
        layout->chunks[c] = (pk_chunk){work, 0, (int32_t)A->csr->cols};
        pk_range rows = pk_layout_rows(layout, (pk_range){c, c + 1});
        work += ROW_WORK * (rows.end - rows.begin);
        if (!A->order)
            work += A->csr->offsets[rows.end] - A->csr->offsets[rows.begin];
        for (int64_t i = rows.begin; A->order && i < rows.end; i++)
            work += pk_view_row(A, i).end - pk_view_row(A, i).begin;
    }
}

bool pk_has_short_reach(const pk_csr_view *A, int threads)
{
    return pk_reach(A) * threads <= 0.75 * (double)A->csr->rows;
}

pk_layout_fit pk_fit_by_reach(const pk_layout_kind *kind, const pk_layout_query *query)
{
    const pk_csr *A = query->A;
    if (query->may_reorder && (pk_is_scattered(A, kind->node_size) || pk_reaches_far(A)))
        return PK_FITS_IF_REORDERED;
    return pk_has_short_reach(&(pk_csr_view){.csr = A}, query->threads) ? PK_FITS : PK_NO_FIT;
}

const pk_layout_kind *pk_layout_kind_of(const pk_operator *op)
{
    return op && op->sweep == sweep ? ((const pk_layout *)op)->kind : NULL;
}

void *pk_layout_create(pk_context *context, const pk_layout_kind *kind, size_t size,
                       const pk_csr_view *A)
{
    const pk_csr *csr = A->csr;
    int64_t chunk_count = pk_ceil_div(csr->rows, PK_CHUNK);
    pk_layout *layout = pk_alloc_zeros(context, 1, (int64_t)size);
    pk_chunk *chunks = pk_alloc(context, chunk_count + 1, sizeof *chunks);
    if (!layout || !chunks) {
        pk_free(layout);
        return NULL;
    }
    layout->op = (pk_operator){.type = csr->type,
                               .rows = csr->rows,
                               .cols = csr->cols,
                               .name = kind->name,
                               .apply = pk_apply_by_sweep,
                               .apply_dot = pk_apply_dot_by_sweep,
                               .sweep = sweep,
                               .on_multivectors = on_multivectors,
                               .destroy = kind->destroy};
    layout->kind = kind;
    layout->chunk_count = chunk_count;
    layout->chunks = chunks;
    count_work(layout, A);
    return layout;
}

void pk_layout_destroy(pk_operator *op)
{
    pk_free(((pk_layout *)op)->chunks);
    pk_free(op);
}

pk_layout *pk_layout_finish(pk_context *context, pk_layout *layout)
{
    pk_chunk *chunks = layout->chunks;
    int64_t count = layout->chunk_count;
    if (!pk_ok(context)) {
        pk_operator_destroy(&layout->op);
        return NULL;
    }
    chunks[count].reads_from = (int32_t)layout->op.cols;
    for (int64_t c = count - 1; c >= 0; c--)
        chunks[c].reads_from = (int32_t)pk_min(chunks[c].reads_from, chunks[c + 1].reads_from);
    for (int64_t c = 1; c < count; c++)
        chunks[c].reads_to = (int32_t)pk_max(chunks[c].reads_to, chunks[c - 1].reads_to);
    /* The owner of a chunk that is scattered into reads all the rows that do so. */
    for (int64_t c = 0, last = 0; layout->kind->scatters && c < count; c++) {
        while (last < count && chunks[last].reads_from < (c + 1) * PK_CHUNK)
            last++;
        chunks[c].reads_to = (int32_t)pk_min(layout->op.rows, last * PK_CHUNK);
    }
    return layout;
}
