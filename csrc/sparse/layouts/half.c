/* The lower half of any real symmetric matrix, in narrow slices; see core/formats.h. */
#include "core/memory.h"
#include "sparse/layouts/sweep.h"

#include <string.h>

enum { LONGEST = 255 }; /* longer rows sort as equal */

typedef struct {
    pk_layout base;
    pk_half storage;
} half_layout;

typedef struct {
    half_layout *layout;
    const pk_csr_view *A;
} build_task;

/* Sort the chunk's rows, and leave in its `values` and `columns` how many of each it needs. */
static void measure_chunk(const pk_csr_view *A, pk_range rows, pk_half_chunk *chunk)
{
    int32_t lengths[PK_CHUNK] = {0}, starts[LONGEST + 2] = {0}, first = (int32_t)rows.begin;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        pk_view_prefetch(A, i);
        pk_range row = pk_view_row(A, i);
        int32_t length = 0;
        for (int64_t k = row.begin; k < row.end; k++) {
            int32_t column = pk_view_column(A, k);
            length += column < i;
            first = column < first ? column : first;
        }
        lengths[i - rows.begin] = length;
    }
    *chunk = (pk_half_chunk){.first_column = first, .is_near = rows.end - first <= UINT16_MAX};
    for (int r = 0; r < PK_CHUNK; r++)
        starts[pk_min(LONGEST, lengths[r]) + 1]++;
    for (int length = 0; length < LONGEST; length++)
        starts[length + 1] += starts[length];
    for (int r = 0; r < PK_CHUNK; r++) {
        int place = starts[pk_min(LONGEST, lengths[r])]++;
        int32_t *width = &chunk->widths[place / PK_HALF_HEIGHT];
        chunk->rows[place] = (uint8_t)r;
        *width = lengths[r] > *width ? lengths[r] : *width;
    }
    for (int slice = 0; slice < PK_HALF_SLICES; slice++)
        chunk->values += (int64_t)PK_HALF_HEIGHT * chunk->widths[slice];
    chunk->columns = chunk->values * (chunk->is_near ? 2 : 4);
}

static void measure_chunks(pk_team *team, void *argument)
{
    const build_task *task = argument;
    const pk_layout *base = &task->layout->base;
    pk_range mine = pk_layout_share(base, team);
    for (int64_t c = mine.begin; c < mine.end && (c % 16 || pk_team_poll(team)); c++)
        measure_chunk(task->A, pk_layout_rows(base, (pk_range){c, c + 1}),
                      &task->layout->storage.chunks[c]);
}

static void set_column(const pk_half_chunk *chunk, char *columns, int64_t at, int64_t column)
{
    if (chunk->is_near)
        ((uint16_t *)columns)[at] = (uint16_t)(column - chunk->first_column);
    else
        ((uint32_t *)columns)[at] = (uint32_t)(column - chunk->first_column);
}

/* Row i takes every PK_HALF_HEIGHT-th place of `lane`. If it is reordered, no branch could foresee
 * which entries are below the diagonal: each is written, and the next overwrites one that is not.
 * Returns the first place left over. */
PK_SPECIALISED int64_t fill_lane(const pk_csr_view *A, pk_type type, int64_t i, const pk_half *half,
                                 const pk_half_chunk *chunk, pk_range lane)
{
    void *values = pk_at(type, half->values, chunk->values);
    pk_range row = pk_view_row(A, i);
    int64_t at = lane.begin, diagonal = -1;
    for (int64_t k = row.begin; k < row.end && (A->position || diagonal < 0); k++) {
        int32_t column = pk_view_column(A, k);
        diagonal = column == i ? k : diagonal;
        if (at < lane.end) {
            pk_move(type, values, at, A->csr->values, k);
            set_column(chunk, half->columns + chunk->columns, at, column);
            at += (column < i) * PK_HALF_HEIGHT;
        }
    }
    if (diagonal >= 0)
        pk_move(type, half->diagonal, i, A->csr->values, diagonal);
    return at;
}

/* The rows are read in their own order, which can be prefetched. Padding is spread over the chunk's
 * own columns, so that its sums do not wait for each other. */
PK_SPECIALISED void fill_chunk(pk_csr_view A, pk_type type, pk_range rows, pk_half half,
                               pk_half_chunk *chunk)
{
    const pk_csr csr = *A.csr;
    const pk_half_chunk own = *chunk; /* copies, which no store can change */
    A.csr = &csr;
    pk_range lanes[PK_CHUNK];
    for (int64_t place = 0, start = 0; place < PK_CHUNK; place++) {
        int64_t end = start + (int64_t)PK_HALF_HEIGHT * own.widths[place / PK_HALF_HEIGHT];
        lanes[own.rows[place]] = (pk_range){start + place % PK_HALF_HEIGHT, end};
        start = place % PK_HALF_HEIGHT == PK_HALF_HEIGHT - 1 ? end : start;
    }
    for (int64_t i = rows.begin; i < rows.end; i++) {
        pk_view_prefetch(&A, i);
        lanes[i - rows.begin].begin = fill_lane(&A, type, i, &half, &own, lanes[i - rows.begin]);
    }
    for (int64_t place = 0, spare = rows.begin; place < PK_CHUNK; place++) {
        pk_range left = lanes[own.rows[place]];
        for (int64_t at = left.begin; at < left.end; at += PK_HALF_HEIGHT) {
            pk_set(type, half.values, own.values + at, (pk_number){0, 0});
            spare = spare + 1 < rows.end ? spare + 1 : rows.begin;
            set_column(&own, half.columns + own.columns, at, spare);
        }
        if (rows.begin + own.rows[place] >= rows.end)
            chunk->rows[place] = 0; /* which adds zero to that one */
    }
}

static void fill_chunks(pk_team *team, void *argument)
{
    const build_task *task = argument;
    pk_layout *base = &task->layout->base;
    const pk_half *half = &task->layout->storage;
    pk_type type = base->op.type;
    pk_range mine = pk_layout_share(base, team);
    for (int64_t c = mine.begin; c < mine.end && (c % 16 || pk_team_poll(team)); c++) {
        pk_range rows = pk_layout_rows(base, (pk_range){c, c + 1});
        memset(pk_at(type, half->diagonal, rows.begin), 0,
               (size_t)((rows.end - rows.begin) * pk_sizeof(type)));
        if (type == PK_FLOAT32)
            fill_chunk(*task->A, PK_FLOAT32, rows, *half, &half->chunks[c]);
        else
            fill_chunk(*task->A, PK_FLOAT64, rows, *half, &half->chunks[c]);
        base->chunks[c].reads_from = half->chunks[c].first_column;
        base->chunks[c].reads_to = (int32_t)rows.end;
    }
}

static void multiply(const pk_layout *base, const pk_kernels *kernels, pk_stretch on)
{
    (on.on_multivectors ? kernels->multi_half : kernels->half)(
        on.rows, on.window, &((const half_layout *)base)->storage, on.x, on.y);
}

static void destroy(pk_operator *op)
{
    pk_half *storage = &((half_layout *)op)->storage;
    pk_free(storage->chunks);
    pk_free(storage->diagonal);
    pk_free(storage->values);
    pk_free(storage->columns);
    pk_layout_destroy(op);
}

static pk_layout_fit fit(const pk_layout_kind *kind, const pk_layout_query *query)
{
    const pk_csr *A = query->A;
    int64_t scalar = pk_sizeof(A->type), lower = (pk_csr_entries(A) - A->rows) / 2;
    if (lower * (scalar + 2) * 11 / 10 + A->rows * (scalar + 2) > query->most_bytes)
        return PK_NO_FIT;
    return pk_fit_by_reach(kind, query);
}

static pk_layout *build(const pk_layout_kind *kind, pk_context *context, const pk_csr_view *A)
{
    half_layout *layout = pk_layout_create(context, kind, sizeof *layout, A);
    if (!layout)
        return NULL;
    pk_layout *base = &layout->base;
    pk_half *half = &layout->storage;
    int threads = pk_csr_threads(context, A->csr);
    int64_t scalar = pk_sizeof(A->csr->type), values = 0, columns = 0;
    half->n = A->csr->rows;
    half->chunks = pk_alloc(context, base->chunk_count, sizeof *half->chunks);
    pk_run_on_host(context, threads, measure_chunks, &(build_task){layout, A});
    if (!pk_ok(context) || !half->chunks)
        return pk_layout_finish(context, base);

    for (int64_t c = 0; c < base->chunk_count; c++) {
        pk_half_chunk *chunk = &half->chunks[c];
        base->chunks[c].work_before = values + 4 * c * PK_CHUNK;
        values += chunk->values;
        columns += chunk->columns;
        chunk->values = values - chunk->values;
        chunk->columns = columns - chunk->columns;
    }
    base->chunks[base->chunk_count].work_before = values + 4 * base->chunk_count * PK_CHUNK;
    half->diagonal = pk_alloc(context, half->n, scalar);
    half->values = pk_alloc(context, values, scalar);
    half->columns = pk_alloc(context, columns, 1);
    pk_run_on_host(context, threads, fill_chunks, &(build_task){layout, A});
    base->op.bytes =
        (half->n + values) * scalar + columns + base->chunk_count * (int64_t)sizeof *half->chunks;
    return pk_layout_finish(context, base);
}

const pk_layout_kind pk_half_layout = {
    .name = "half slices",
    .node_size = 1,
    .stores_half = true,
    .scatters = true,
    .fit = fit,
    .build = build,
    .multiply = multiply,
    .destroy = destroy,
};
