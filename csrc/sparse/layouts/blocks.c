/* The lower half of a symmetric matrix, in dense 2 x 2 or 3 x 3 blocks; see core/formats.h.
 *
 * A node is `size` consecutive unknowns, which any reordering has kept together. */
#include "core/memory.h"
#include "sparse/layouts/sweep.h"
#include "sparse/nodes.h"

#include <string.h>

typedef struct {
    pk_layout base;
    pk_blocks storage;
} blocks_layout;

typedef struct {
    blocks_layout *layout;
    const pk_csr_view *A;
} build_task;

static int64_t place_of(const pk_csr_view *A, int size, int64_t node)
{
    return A->position ? A->position[node * size] / size : node;
}

static void count_blocks(pk_team *team, void *argument)
{
    const build_task *task = argument;
    const pk_csr_view *A = task->A;
    pk_blocks *storage = &task->layout->storage;
    int size = storage->size;
    pk_range nodes = pk_team_share(team, A->csr->rows / size);
    for (int64_t node = nodes.begin; node < nodes.end && (node % 1024 || pk_team_poll(team));
         node++) {
        int64_t place = place_of(A, size, node), count = 1;
        pk_node_walk walk = pk_node_walk_start(A->csr, size, node);
        while (pk_node_walk_next(&walk))
            count += place_of(A, size, walk.column) < place;
        storage->offsets[place + 1] = count;
    }
}

static void copy_block(const pk_node_walk *walk, void *block)
{
    const pk_csr *A = walk->A;
    for (int r = 0; r < walk->size; r++)
        for (int64_t k = walk->block[r].begin; k < walk->block[r].end; k++)
            pk_move(A->type, block, (r - walk->column) * walk->size + A->columns[k], A->values, k);
}

/* Returns the first column that the node reads. */
static int64_t fill_node(const pk_csr_view *A, pk_blocks *storage, int64_t place)
{
    pk_type type = A->csr->type;
    int size = storage->size;
    int64_t next = storage->offsets[place], last = storage->offsets[place + 1] - 1, least = place;
    memset(pk_at(type, storage->values, next * size * size), 0,
           (size_t)((last + 1 - next) * size * size * pk_sizeof(type)));
    storage->columns[last] = (int32_t)place;
    pk_node_walk walk =
        pk_node_walk_start(A->csr, size, A->order ? A->order[place * size] / size : place);
    while (pk_node_walk_next(&walk)) {
        int64_t column = place_of(A, size, walk.column);
        if (column > place)
            continue;
        int64_t k = column == place ? last : next++;
        storage->columns[k] = (int32_t)column;
        copy_block(&walk, pk_at(type, storage->values, k * size * size));
        least = pk_min(least, column);
    }
    return least * size;
}

static void fill_blocks(pk_team *team, void *argument)
{
    const build_task *task = argument;
    pk_layout *base = &task->layout->base;
    pk_blocks *storage = &task->layout->storage;
    pk_range mine = pk_layout_share(base, team);
    for (int64_t c = mine.begin; c < mine.end && (c % 16 || pk_team_poll(team)); c++) {
        pk_range rows = pk_layout_rows(base, (pk_range){c, c + 1});
        int64_t first = rows.begin;
        for (int64_t place = rows.begin / storage->size; place < rows.end / storage->size; place++)
            first = pk_min(first, fill_node(task->A, storage, place));
        base->chunks[c].reads_from = (int32_t)first;
        base->chunks[c].reads_to = (int32_t)rows.end;
    }
}

static void multiply(const pk_layout *base, const pk_kernels *kernels, pk_stretch on)
{
    (on.on_multivectors ? kernels->multi_blocks : kernels->blocks)(
        on.rows, on.window, &((const blocks_layout *)base)->storage, on.x, on.y);
}

static void destroy(pk_operator *op)
{
    pk_blocks *storage = &((blocks_layout *)op)->storage;
    pk_free(storage->offsets);
    pk_free(storage->columns);
    pk_free(storage->values);
    pk_layout_destroy(op);
}

static pk_layout_fit fit(const pk_layout_kind *kind, const pk_layout_query *query)
{
    const pk_csr *A = query->A;
    int size = kind->node_size;
    double fill = pk_block_fill(A, size);
    double scalar = (double)pk_sizeof(A->type);
    double bytes = (double)pk_csr_entries(A) / 2 * (scalar + 4.0 / size / size);
    if (fill < 0.8 || bytes > fill * (double)query->most_bytes)
        return PK_NO_FIT;
    return pk_fit_by_reach(kind, query);
}

static pk_layout *build(const pk_layout_kind *kind, pk_context *context, const pk_csr_view *A)
{
    blocks_layout *layout = pk_layout_create(context, kind, sizeof *layout, A);
    if (!layout)
        return NULL;
    pk_layout *base = &layout->base;
    pk_blocks *storage = &layout->storage;
    int size = kind->node_size;
    int64_t nodes = A->csr->rows / size, scalar = pk_sizeof(A->csr->type);
    int threads = pk_csr_threads(context, A->csr);
    storage->size = size;
    storage->offsets = pk_alloc_zeros(context, nodes + 1, sizeof(int64_t));
    pk_run_on_host(context, threads, count_blocks, &(build_task){layout, A});
    if (!pk_ok(context))
        return pk_layout_finish(context, base);

    for (int64_t node = 0; node < nodes; node++)
        storage->offsets[node + 1] += storage->offsets[node];
    int64_t count = storage->offsets[nodes];
    for (int64_t c = 0; c <= base->chunk_count; c++) {
        int64_t node = pk_min(nodes, c * PK_CHUNK / size);
        base->chunks[c].work_before = (storage->offsets[node] + 2 * node) * size * size;
    }
    storage->columns = pk_alloc(context, count, sizeof(int32_t));
    storage->values = pk_alloc(context, count, scalar * size * size);
    pk_run_on_host(context, threads, fill_blocks, &(build_task){layout, A});
    base->op.bytes = count * (scalar * size * size + 4) + 8 * nodes;
    return pk_layout_finish(context, base);
}

const pk_layout_kind pk_blocks_of_2_layout = {
    .name = "blocks of 2",
    .node_size = 2,
    .stores_half = true,
    .scatters = true,
    .fit = fit,
    .build = build,
    .multiply = multiply,
    .destroy = destroy,
};

const pk_layout_kind pk_blocks_of_3_layout = {
    .name = "blocks of 3",
    .node_size = 3,
    .stores_half = true,
    .scatters = true,
    .fit = fit,
    .build = build,
    .multiply = multiply,
    .destroy = destroy,
};
