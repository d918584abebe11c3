/* The finest level's nodes and near-nullspace. */
#include "core/memory.h"
#include "precond/amg/transfer.h"
#include "sparse/nodes.h"

#include <math.h>

static const double FULL_ENOUGH = 0.85;

/* The largest whose blocks are nearly full, on every rank that has rows. */
int pk_amg_find_block_size(pk_context *context, const pk_problem *problem)
{
    enum { CANDIDATES = 3 };
    static const int sizes[CANDIDATES] = {6, 3, 2};
    const pk_csr *A = &problem->A.csr;
    double objections[CANDIDATES + 1];
    for (int k = 0; k < CANDIDATES; k++)
        objections[k] = A->rows > 0 && pk_block_fill(A, sizes[k] * problem->parts) < FULL_ENOUGH;
    pk_add_ranks(context, objections, CANDIDATES);
    for (int k = 0; k < CANDIDATES; k++)
        if (objections[k] == 0)
            return sizes[k];
    return 1;
}

static void fill_with_constants(pk_amg_grid *grid)
{
    int count = grid->mode_count;
    for (int64_t i = 0; i < grid->A.csr.rows; i++)
        for (int k = 0; k < count; k++)
            grid->modes[i * count + k] = i % count == k;
}

/* Each vector is scaled to a largest entry of 1. A complex v stands for v and i v. */
static void fill_with_given(pk_context *context, pk_amg_grid *grid, const pk_problem *problem,
                            const void *vectors)
{
    pk_type type = problem->parts == 2 ? PK_COMPLEX128 : PK_FLOAT64;
    int parts = problem->parts, count = grid->mode_count / parts;
    double largest[PK_MAX_NODE] = {0};
    for (int64_t k = 0; k < grid->A.csr.rows / parts * count; k++) {
        pk_number entry = pk_get(type, vectors, k);
        double size = parts == 2 ? hypot(entry.re, entry.im) : fabs(entry.re);
        largest[k % count] = fmax(largest[k % count], size);
    }
    pk_max_over_ranks(context, largest, count);
    for (int64_t i = 0; grid->modes && i < grid->A.csr.rows; i++) {
        int64_t real = problem->order ? problem->order[i] : i;
        bool is_imaginary = real % parts == 1;
        for (int k = 0; k < count; k++) {
            pk_number entry = pk_get(type, vectors, real / parts * count + k);
            double unit = largest[k] > 0 ? largest[k] : 1;
            double *out = grid->modes + (i * count + k) * parts;
            out[0] = (is_imaginary ? entry.im : entry.re) / unit;
            if (parts == 2)
                out[1] = (is_imaginary ? entry.re : -entry.im) / unit;
        }
    }
}

pk_amg_grid pk_amg_finest_grid(pk_context *context, pk_problem *problem,
                               const pk_precond_options *options, int block_size)
{
    int count = options->near_nullity ? (int)options->near_nullity : block_size;
    pk_amg_grid grid = {.A = problem->A,
                        .diagonal = problem->diagonal,
                        .node_size = block_size * problem->parts,
                        .mode_count = count * problem->parts};
    problem->A = (pk_rows){0};
    problem->diagonal = NULL;
    grid.modes = pk_alloc(context, grid.A.csr.rows * grid.mode_count, sizeof *grid.modes);
    if (options->near_nullity)
        fill_with_given(context, &grid, problem, options->near_nullspace);
    else if (grid.modes)
        fill_with_constants(&grid);
    pk_rows_complete_nodes(context, &grid.A, grid.node_size);
    return grid;
}
