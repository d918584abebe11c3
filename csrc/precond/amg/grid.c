#include "precond/amg/grid.h"

#include "core/memory.h"
#include "sparse/nodes.h"

#include <math.h>

/* The largest whose blocks are nearly full, on every rank that has rows. */
int pk_amg_find_block_size(pk_context *context, const pk_problem *problem)
{
    const pk_csr *A = &problem->A.csr;
    double objections[PK_NODE_SIZES + 1];
    for (int k = 0; k < PK_NODE_SIZES; k++)
        objections[k] = A->rows > 0 && !pk_has_nodes(A, pk_node_sizes[k] * problem->parts);
    pk_add_ranks(context, objections, PK_NODE_SIZES);
    for (int k = 0; k < PK_NODE_SIZES; k++)
        if (objections[k] == 0)
            return pk_node_sizes[k];
    return 1;
}

static void fill_with_constants(pk_amg_grid *grid)
{
    int count = grid->modes.count;
    for (int64_t i = 0; i < grid->A.csr.rows; i++)
        for (int k = 0; k < count; k++)
            grid->modes.values[i * count + k] = i % count == k;
}

/* Each vector is scaled to a largest entry of 1. A complex v stands for v and i v. */
static void fill_with_given(pk_context *context, pk_amg_grid *grid, const pk_problem *problem,
                            const void *vectors)
{
    pk_type type = problem->parts == 2 ? PK_COMPLEX128 : PK_FLOAT64;
    int parts = problem->parts, count = grid->modes.count / parts;
    double largest[PK_MAX_NODE] = {0};
    for (int64_t k = 0; k < grid->A.csr.rows / parts * count; k++) {
        pk_number entry = pk_get(type, vectors, k);
        double size = parts == 2 ? hypot(entry.re, entry.im) : fabs(entry.re);
        largest[k % count] = fmax(largest[k % count], size);
    }
    pk_max_over_ranks(context, largest, count);
    for (int64_t i = 0; grid->modes.values && i < grid->A.csr.rows; i++) {
        int64_t real = problem->order ? problem->order[i] : i;
        bool is_imaginary = real % parts == 1;
        for (int k = 0; k < count; k++) {
            pk_number entry = pk_get(type, vectors, real / parts * count + k);
            double unit = largest[k] > 0 ? largest[k] : 1;
            double *out = grid->modes.values + (i * count + k) * parts;
            out[0] = (is_imaginary ? entry.im : entry.re) / unit;
            if (parts == 2)
                out[1] = (is_imaginary ? entry.re : -entry.im) / unit;
        }
    }
}

pk_amg_grid pk_amg_finest_grid(pk_context *context, pk_problem *problem,
                               const pk_precond_options *options, int block_size)
{
    int count = (options->near_nullity ? (int)options->near_nullity : block_size) * problem->parts;
    pk_amg_grid grid = {.A = problem->A,
                        .diagonal = problem->diagonal,
                        .is_finest = true,
                        .node_size = block_size * problem->parts,
                        .modes = {.count = count, .exact = count, .kept = count}};
    problem->A = (pk_rows){0};
    problem->diagonal = NULL;
    grid.modes.values = pk_alloc(context, grid.A.csr.rows * count, sizeof(double));
    grid.modes.give_scaling = options->near_nullity == 1 && block_size == 1;
    if (options->near_nullity)
        fill_with_given(context, &grid, problem, options->near_nullspace);
    else if (grid.modes.values)
        fill_with_constants(&grid);
    pk_rows_complete_nodes(context, &grid.A, grid.node_size);
    return grid;
}

pk_route pk_amg_route_of_nodes(pk_context *context, const pk_amg_grid *grid)
{
    int size = grid->node_size;
    int64_t count = pk_ghost_count(&grid->A) / size,
            *nodes = pk_alloc(context, count, sizeof *nodes);
    for (int64_t k = 0; nodes && k < count; k++)
        nodes[k] = grid->A.ghosts[k * size] / size;
    pk_route route = pk_route_create(context, pk_amg_nodes(grid), nodes, count);
    pk_free(nodes);
    return route;
}

void pk_amg_grid_free(pk_amg_grid *grid)
{
    pk_rows_free(&grid->A);
    pk_free(grid->diagonal);
    pk_free(grid->modes.values);
    *grid = (pk_amg_grid){0};
}
