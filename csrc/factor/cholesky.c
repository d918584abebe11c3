/* The left-looking supernodal Cholesky factorisation (Ng and Peyton, 1993).
 *
 * A block, some rows of one supernode, starts as A's entries, takes the updates of the earlier
 * supernodes in a fixed order, and is solved with the diagonal block. Threads draw whole branches
 * and then the trunk's blocks, in order, so whatever one waits for is already under way. The values
 * do not depend on which thread made them. */
#define _POSIX_C_SOURCE 200809L /* sched_yield */
#include "factor/cholesky.h"

#include "core/memory.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

static const double LEAST_ZERO = -1e-3; /* of the pivots */

typedef struct {
    pk_factor *factor;
    const pk_symmetric *A;
    pk_factor_options options;
    _Atomic int64_t next;       /* of the branches, and then the trunk's blocks */
    _Atomic int32_t fatal;      /* the first column with such a pivot; or n */
    _Atomic int32_t *unmade;    /* of each supernode's blocks */
    _Atomic bool *has_diagonal; /* for each supernode of the trunk */
} factoring;

/* One thread's. */
typedef struct {
    pk_team *team;
    factoring *task;
    const pk_kernels *kernels;
    pk_work_block block;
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

static void load_sparse(const worker *self, const pk_supernode_block *rows)
{
    const pk_analysis *analysis = self->task->factor->analysis;
    const pk_symmetric *A = self->task->A;
    const pk_work_block *block = &self->block;
    const int32_t *columns = A->sparse->columns, last = rows->rows[rows->count - 1];
    const double *values = A->sparse->values, *scale = self->task->factor->scale;
    bool is_single = pk_is_single(self->task->factor->type);
    for (int32_t c = 0; c < rows->width; c++) {
        int32_t j = analysis->order[block->first + c];
        int32_t least = (int32_t)pk_max(block->first + c, rows->rows[0]);
        pk_view_prefetch(&(pk_csr_view){A->sparse, analysis->order, NULL}, block->first + c);
        for (int64_t k = A->sparse->offsets[j]; k < A->sparse->offsets[j + 1]; k++) {
            int32_t row = analysis->position[columns[k]];
            if (row < least || row > last)
                continue;
            double value = values[k] * scale[block->first + c] * scale[row];
            int64_t at = self->place[row] * block->stride + c;
            if (is_single)
                ((float *)block->values)[at] = (float)value;
            else
                ((double *)block->values)[at] = value;
        }
    }
}

static void load_dense(const worker *self, const pk_supernode_block *rows)
{
    const pk_symmetric *A = self->task->A;
    const pk_dense dense = *A->dense;
    const pk_work_block *block = &self->block;
    pk_type type = self->task->factor->type;
    for (int64_t r = 0; r < rows->count; r++) {
        int64_t i = rows->rows[r];
        double row[PK_WIDEST], scale = A->sign * A->scale[i];
        for (int64_t c = 0, j = block->first; c < rows->width; c++, j++)
            row[c] = pk_dense_real_entry(&dense, i, j) * scale * A->scale[j];
        for (int64_t c = 0, j = block->first; A->is_uneven && c < rows->width; c++, j++) {
            double value = pk_dense_real_entry(&dense, i, j),
                   mirror = pk_dense_real_entry(&dense, j, i);
            row[c] = pk_evened(value, mirror, A->scale[i], A->scale[j]) * scale * A->scale[j];
        }
        pk_host_kernels(self->team->context, PK_FLOAT64)
            ->convert(self->team, (pk_range){0, rows->width}, 1, row, type,
                      pk_at(type, block->values, r * block->stride));
    }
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
        pk_supernode_block these = pk_rows_of(factor, source, begin, end);
        pk_supernode_block columns = pk_rows_of(factor, source, update.begin, update.end);
        self->kernels->supernode_update(&self->block, &these, &columns);
    }
    return true;
}

static pk_pivoting pivoting_of(pk_factor_options options, const pk_supernode *node,
                               bool *has_replaced)
{
    double least = options.least_pivot;
    bool is_root = node->height == node->width;
    return (pk_pivoting){least, options.may_be_singular && is_root ? LEAST_ZERO : least,
                         has_replaced};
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

    pk_work_block *block = &self->block;
    block->first = node->first;
    block->stride = self->kernels->supernode_stride(node->width);
    memset(block->values, 0, (size_t)(rows.count * block->stride * pk_sizeof(factor->type)));
    for (int32_t r = 0; r < rows.count; r++)
        self->place[rows.rows[r]] = r;
    (task->A->sparse ? load_sparse : load_dense)(self, &rows);
    for (int64_t c = 0; k == 0 && task->options.shift > 0 && c < node->width; c++) {
        pk_number entry = pk_get(factor->type, block->values, c * block->stride + c);
        entry.re += task->options.shift;
        pk_set(factor->type, block->values, c * block->stride + c, entry);
    }
    if (!apply_updates(self, s, &rows))
        return false;

    int32_t in_trunk = s - factor->analysis->trunk;
    while (k > 0 && in_trunk >= 0 && !task->has_diagonal[in_trunk])
        if (!waits(self, node))
            return false;
    void *diagonal = pk_at(factor->type, factor->values, node->values);
    bool has_replaced = false;
    int fatal = self->kernels->supernode_finish(block, diagonal, &rows,
                                                pivoting_of(task->options, node, &has_replaced));
    if (has_replaced)
        task->factor->is_altered = true;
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
    pk_type type = task->factor->type;
    int64_t n = task->factor->analysis->n, widest = pk_min(n, PK_WIDEST);
    int64_t row_bytes = (widest + PK_ROW_PADDING) * pk_sizeof(type);
    worker self = {.team = team,
                   .task = task,
                   .kernels = pk_kernels_of(team, type),
                   .place = pk_alloc(team->context, n, sizeof *self.place)};
    self.block =
        (pk_work_block){.values = pk_alloc(team->context, pk_min(n, PK_BLOCK_ROWS), row_bytes),
                        .packed = pk_alloc(team->context, widest, row_bytes),
                        .place = self.place};
    if (self.place && self.block.values && self.block.packed)
        draw_work(&self);
    pk_free(self.place);
    pk_free(self.block.values);
    pk_free(self.block.packed);
}

static pk_factor *create(pk_context *context, pk_analysis *analysis, const pk_symmetric *A,
                         pk_type type)
{
    pk_factor *factor = pk_alloc_zeros(context, 1, sizeof *factor);
    if (!factor)
        return NULL;
    analysis->sharers++;
    factor->analysis = analysis;
    factor->type = type;
    factor->values = pk_alloc(context, analysis->stored + PK_ROW_PADDING, pk_sizeof(type));
    factor->scale = pk_alloc(context, A->n, sizeof *factor->scale);
    if (factor->scale)
        memset(pk_at(type, factor->values, analysis->stored), 0,
               (size_t)(PK_ROW_PADDING * pk_sizeof(type)));
    for (int64_t j = 0; factor->scale && j < A->n; j++)
        factor->scale[j] = A->scale[analysis->order[j]];
    return factor;
}

pk_factor *pk_cholesky_factorise(pk_context *context, pk_analysis *analysis, const pk_symmetric *A,
                                 pk_factor_options options, int64_t *row)
{
    factoring task = {.factor = create(context, analysis, A, options.type),
                      .A = A,
                      .options = options,
                      .fatal = (int32_t)A->n};
    if (task.factor)
        task.factor->is_altered = options.shift > 0;
    task.unmade = pk_alloc(context, analysis->count, sizeof *task.unmade);
    task.has_diagonal =
        pk_alloc_zeros(context, analysis->count - analysis->trunk, sizeof *task.has_diagonal);
    for (int32_t s = 0; task.unmade && s < analysis->count; s++)
        atomic_init(&task.unmade[s], blocks_in(&analysis->supernodes[s]));
    pk_run_on_host(context, (int)pk_min(analysis->parts, context->threads), factorise, &task);
    pk_free((void *)task.unmade);
    pk_free((void *)task.has_diagonal);
    *row = task.fatal < A->n ? analysis->order[task.fatal] : -1;
    if (pk_ok(context) && *row < 0)
        return task.factor;
    pk_factor_destroy(task.factor);
    return NULL;
}

double pk_factor_log_determinant(const pk_factor *factor)
{
    const pk_analysis *analysis = factor->analysis;
    double sum = 0;
    for (const pk_supernode *node = analysis->supernodes;
         node < analysis->supernodes + analysis->count; node++)
        for (int64_t c = 0; c < node->width; c++) {
            int64_t at = node->values + c * node->width + c;
            sum +=
                log(pk_get(factor->type, factor->values, at).re * factor->scale[node->first + c]);
        }
    return -2 * sum;
}

void pk_factor_destroy(pk_factor *factor)
{
    if (!factor || factor->sharers-- > 0)
        return;
    pk_analysis_destroy(factor->analysis);
    pk_free(factor->values);
    pk_free(factor->scale);
    pk_free(factor);
}
