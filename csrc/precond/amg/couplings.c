#include "core/memory.h"
#include "precond/amg/amg.h"
#include "sparse/nodes.h"

#include <math.h>

typedef struct {
    const pk_csr *A;
    int size;
} nodes;

/* The sum of the entries' sizes, which unlike their squares cannot overflow. */
static double block_norm(const pk_node_walk *walk)
{
    double sum = 0;
    for (int r = 0; r < walk->size; r++)
        for (int64_t k = walk->block[r].begin; k < walk->block[r].end; k++)
            sum += fabs(((const double *)walk->A->values)[k]);
    return sum;
}

static void condense(pk_team *team, pk_builder *builder, pk_range mine, const void *argument)
{
    const nodes *task = argument;
    int64_t most = task->A->cols / task->size;
    int32_t *columns = pk_alloc(team->context, most, sizeof *columns);
    double *norms = pk_alloc(team->context, most, sizeof *norms);
    for (int64_t i = mine.begin; norms && i < mine.end && (i % 1024 || pk_team_poll(team)); i++) {
        pk_node_walk walk = pk_node_walk_start(task->A, task->size, i);
        int64_t count = 0;
        for (; pk_node_walk_next(&walk); count++) {
            columns[count] = (int32_t)walk.column;
            norms[count] = block_norm(&walk);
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

pk_csr pk_amg_couplings(pk_context *context, const pk_csr *A, int size)
{
    return pk_csr_build(context, pk_csr_threads(context, A), A->rows / size, 1, A->cols / size,
                        condense, &(nodes){A, size});
}
