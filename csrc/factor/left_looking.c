/* The left-looking supernodal factorisation (Ng and Peyton, 1993), for every form of factor.
 *
 * A block, some rows of one supernode, starts as A's entries, takes the updates of the earlier
 * supernodes in a fixed order, and is solved with the diagonal block. Threads draw whole branches
 * and then the trunk's blocks, in order, so whatever one waits for is already under way. The values
 * do not depend on which thread made them. */
#define _POSIX_C_SOURCE 200809L /* sched_yield */
#include "factor/factor.h"

#include "core/memory.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

typedef struct {
    pk_factor *factor;
    pk_block_steps steps;
    _Atomic int64_t next;       /* of the branches, and then the trunk's blocks */
    _Atomic int32_t fatal;      /* the first column with such a pivot; or n */
    _Atomic int32_t *unmade;    /* of each supernode's blocks */
    _Atomic bool *has_diagonal; /* for each supernode of the trunk */
} factoring;

/* One thread's. */
typedef struct {
    pk_team *team;
    factoring *task;
    pk_block block;
    int32_t *place;
    int64_t unpolled; /* entries made since the last look for Ctrl-C */
} worker;

static int32_t blocks_in(const pk_supernode *node)
{
    return (int32_t)pk_ceil_div(node->height, PK_BLOCK_ROWS);
}

/* They are of even length; the first has the whole diagonal block. */
static int64_t block_start(const pk_supernode *node, int32_t k)
{
    return k == 0 ? 0 : pk_max(node->width, (int64_t)node->height * k / blocks_in(node));
}

static bool is_abandoned(const worker *self, const pk_supernode *node)
{
    return self->task->fatal < node->first + node->width || !pk_ok(self->team->context);
}

/* Once more round a wait. Returns false if there is no point in it. */
static bool waits(const worker *self, const pk_supernode *node)
{
    sched_yield();
    pk_team_poll(self->team);
    return !is_abandoned(self, node);
}

/* The first of rows[begin..end) that is at least `row`. */
static int32_t search(const int32_t *rows, int32_t begin, int32_t end, int32_t row)
{
    while (begin < end) {
        int32_t middle = begin + (end - begin) / 2;
        if (rows[middle] < row)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

static bool apply_updates(worker *self, int32_t s, const pk_supernode_block *rows)
{
    const pk_factor *factor = self->task->factor;
    const pk_analysis *analysis = factor->analysis;
    const pk_supernode *node = &analysis->supernodes[s];
    for (int64_t k = analysis->first_update[s]; k < analysis->first_update[s + 1]; k++) {
        pk_update update = analysis->updates[k];
        const pk_supernode *source = &analysis->supernodes[update.source];
        int32_t begin = update.begin, end = source->height;
        if (rows->count < node->height) {
            const int32_t *numbers = analysis->rows + source->rows;
            begin = search(numbers, begin, end, rows->rows[0]);
            end = search(numbers, begin, end, rows->rows[rows->count - 1] + 1);
        }
        if (begin == end)
            continue;
        while (self->task->unmade[update.source] > 0)
            if (!waits(self, node))
                return false;
        for (int side = 0; side < pk_sides_of(factor->form); side++) {
            pk_supernode_block these = pk_side_of(factor, side, source, begin, end);
            pk_supernode_block columns =
                pk_side_of(factor, !side, source, update.begin, update.end);
            columns.D = factor->D ? pk_diagonal_of(factor, source).D : NULL;
            self->block.kernels->supernode_update(&self->block.sides[side], &these, &columns);
        }
    }
    return true;
}

static void report_fatal(factoring *task, int32_t column)
{
    int32_t first = task->fatal;
    while (column < first && !atomic_compare_exchange_weak(&task->fatal, &first, column))
        continue;
}

/* Returns false if the factorisation has no more use for this thread's later columns. */
static bool make_block(worker *self, int32_t s, int32_t k)
{
    factoring *task = self->task;
    const pk_factor *factor = task->factor;
    const pk_supernode *node = &factor->analysis->supernodes[s];
    pk_supernode_block rows =
        pk_rows_of(factor, node, block_start(node, k), block_start(node, k + 1));
    if ((self->unpolled += rows.count * rows.width) > 16384 && pk_team_poll(self->team))
        self->unpolled = 0;
    if (is_abandoned(self, node))
        return false;

    pk_block *block = &self->block;
    block->node = node;
    block->rows = (pk_range){block_start(node, k), block_start(node, k + 1)};
    for (pk_work_block *side = block->sides; side < block->sides + pk_sides_of(factor->form);
         side++) {
        side->first = node->first;
        side->stride = block->kernels->supernode_stride(node->width);
        memset(side->values, 0, (size_t)(rows.count * side->stride * pk_sizeof(factor->type)));
    }
    for (int32_t r = 0; r < rows.count; r++)
        self->place[rows.rows[r]] = r;
    task->steps.load(block, task->steps.matrix);
    if (!apply_updates(self, s, &rows))
        return false;

    int32_t in_trunk = s - factor->analysis->trunk;
    while (k > 0 && in_trunk >= 0 && !task->has_diagonal[in_trunk])
        if (!waits(self, node))
            return false;
    int fatal = task->steps.finish(block, task->steps.matrix);
    if (fatal >= 0) {
        report_fatal(task, node->first + fatal);
        return false;
    }
    if (in_trunk >= 0)
        task->has_diagonal[in_trunk] = true;
    task->unmade[s]--;
    return true;
}

static void make_branch(worker *self, pk_range supernodes)
{
    const pk_analysis *analysis = self->task->factor->analysis;
    for (int32_t s = (int32_t)supernodes.begin; s < supernodes.end; s++)
        for (int32_t k = 0; k < blocks_in(&analysis->supernodes[s]); k++)
            if (!make_block(self, s, k))
                return;
}

static void draw_work(worker *self)
{
    factoring *task = self->task;
    const pk_analysis *analysis = task->factor->analysis;
    int64_t drawn;
    while ((drawn = task->next++) < analysis->branch_count)
        make_branch(self, analysis->branches[drawn].supernodes);
    int64_t first = analysis->branch_count; /* the number of a supernode's first block */
    for (int32_t s = analysis->trunk; s < analysis->count; s++) {
        int64_t end = first + blocks_in(&analysis->supernodes[s]);
        for (; drawn < end; drawn = task->next++)
            if (!make_block(self, s, (int32_t)(drawn - first)))
                return;
        first = end;
    }
}

static void factorise(pk_team *team, void *argument)
{
    factoring *task = argument;
    pk_factor *factor = task->factor;
    int64_t n = factor->analysis->n, widest = pk_min(n, PK_WIDEST);
    int64_t row_bytes = (widest + PK_ROW_PADDING) * pk_sizeof(factor->type);
    int64_t side_bytes = pk_ceil_div(pk_min(n, PK_BLOCK_ROWS) * row_bytes, 64) * 64;
    worker self = {team,
                   task,
                   {team, pk_kernels_of(team, factor->type), .factor = factor},
                   .place = pk_alloc(team->context, n, sizeof *self.place)};
    char *values = pk_alloc(team->context, pk_sides_of(factor->form), side_bytes);
    void *packed = pk_alloc(team->context, pk_parts(factor->type) * widest, row_bytes);
    if (self.place && values && packed) {
        for (int side = 0; side < pk_sides_of(factor->form); side++)
            self.block.sides[side] = (pk_work_block){.values = values + side * side_bytes,
                                                     .place = self.place,
                                                     .packed = packed,
                                                     .is_hermitian = pk_conjugates(factor)};
        draw_work(&self);
    }
    pk_free(self.place);
    pk_free(values);
    pk_free(packed);
}

int32_t pk_factor_fill(pk_context *context, pk_factor *factor, pk_block_steps steps)
{
    const pk_analysis *analysis = factor->analysis;
    factoring task = {factor, steps, .fatal = (int32_t)analysis->n};
    task.unmade = pk_alloc(context, analysis->count, sizeof *task.unmade);
    task.has_diagonal =
        pk_alloc_zeros(context, analysis->count - analysis->trunk, sizeof *task.has_diagonal);
    for (int32_t s = 0; task.unmade && s < analysis->count; s++)
        atomic_init(&task.unmade[s], blocks_in(&analysis->supernodes[s]));
    pk_run_on_host(context, (int)pk_min(analysis->parts, context->threads), factorise, &task);
    pk_free((void *)task.unmade);
    pk_free((void *)task.has_diagonal);
    return task.fatal < analysis->n ? task.fatal : -1;
}
