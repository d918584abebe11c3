#include "core/memory.h"
#include "precond/amg/amg.h"
#include "sparse/nodes.h"

#include <math.h>

typedef struct {
    const pk_amg_grid *grid;
    const double *B;
    double *values;
} measuring;

static double scale_of(const measuring *task, int64_t i)
{
    const pk_amg_modes *modes = &task->grid->modes;
    double scale = modes->give_scaling ? 0 : 1;
    for (int c = 0; modes->give_scaling && c < modes->exact; c++)
        scale += fabs(task->B[i * modes->count + c]);
    return scale;
}

/* The sum of the entries' sizes, which unlike their squares cannot overflow. */
static double block_norm(const measuring *task, const pk_node_walk *walk, int64_t node)
{
    const double *values = walk->A->values;
    bool has_scaling = task->grid->modes.give_scaling;
    double norm = 0;
    for (int r = 0; r < walk->size; r++) {
        double sum = 0;
        for (int64_t k = walk->block[r].begin; k < walk->block[r].end; k++)
            sum += fabs(values[k]) * (has_scaling ? scale_of(task, walk->A->columns[k]) : 1);
        norm += sum * (has_scaling ? scale_of(task, node * walk->size + r) : 1);
    }
    return norm;
}

static void condense(pk_team *team, pk_builder *builder, pk_range mine, const void *argument)
{
    const measuring *task = argument;
    const pk_csr *A = &task->grid->A.csr;
    int size = task->grid->node_size;
    int32_t *columns = pk_alloc(team->context, A->cols / size, sizeof *columns);
    double *norms = pk_alloc(team->context, A->cols / size, sizeof *norms);
    for (int64_t i = mine.begin; norms && i < mine.end && (i % 1024 || pk_team_poll(team)); i++) {
        pk_node_walk walk = pk_node_walk_start(A, size, i);
        int64_t count = 0;
        for (; pk_node_walk_next(&walk); count++) {
            columns[count] = (int32_t)walk.column;
            norms[count] = block_norm(task, &walk, i);
        }
        pk_row row = pk_builder_row(builder, i, count);
        for (int64_t k = 0; row.values && k < count; k++) {
            row.columns[k] = columns[k];
            row.values[k] = columns[k] == i ? norms[k] : -norms[k];
        }
    }
    pk_free(columns);
    pk_free(norms);
}

/* b_i a_ij b_j, on which the constants do what b does on A */
static void rescale(pk_team *team, void *argument)
{
    const measuring *task = argument;
    const pk_csr *A = &task->grid->A.csr;
    const double *values = A->values, *B = task->B;
    int m = task->grid->modes.count;
    pk_range mine = pk_team_share(team, A->rows);
    for (int64_t i = mine.begin; i < mine.end; i++)
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
            task->values[k] = B[i * m] * values[k] * B[(int64_t)A->columns[k] * m];
}

pk_rows pk_amg_couplings(pk_context *context, const pk_amg_grid *grid, const double *B)
{
    const pk_csr *A = &grid->A.csr;
    int size = grid->node_size, threads = pk_csr_threads(context, A);
    measuring task = {grid, B, NULL};
    pk_rows couplings = {.csr = *A, .own = pk_amg_nodes(grid)};
    if (size > 1) {
        couplings.csr =
            pk_csr_build(context, threads, A->rows / size, 1, A->cols / size, condense, &task);
        couplings.owns_pattern = couplings.owns_values = true;
    } else if (grid->modes.give_scaling && pk_ok(context)) {
        couplings.csr.values = task.values = pk_alloc(context, pk_csr_entries(A), sizeof(double));
        couplings.owns_values = true;
        pk_run_on_host(context, threads, rescale, &task);
    }
    return couplings;
}
