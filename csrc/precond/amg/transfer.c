#include "precond/amg/transfer.h"

#include "core/memory.h"
#include "precond/amg/amg.h"

#include <math.h>

static const double STRONG = 0.2;      /* of the strongest coupling, to share an aggregate */
static const double WIDENS = 0.25;     /* and to widen the prolongator */
static const double MOST_GROWTH = 3;   /* of the entries, from a level to the next */
static const double LEAST_GAIN = 1.25; /* a level that is not so much smaller is not worth having */

/* The tentative prolongator Q = B R^-1, on A's columns: the own nodes, and then the ghosts. */
typedef struct {
    pk_amg_modes modes;
    double *R_inverse;
    pk_share coarse;        /* this rank's coarse unknowns */
    int64_t *coarse_ghosts; /* the other ranks' that Q reaches */
    bool owns_modes;
} tentative;

static pk_share share_of_nodes(pk_share unknowns, int size)
{
    return (pk_share){unknowns.first / size, unknowns.count / size, unknowns.total / size};
}

static pk_route route_of_nodes(pk_context *context, const pk_rows *A, int size)
{
    int64_t count = pk_ghost_count(A) / size, *nodes = pk_alloc(context, count, sizeof *nodes);
    for (int64_t k = 0; nodes && k < count; k++)
        nodes[k] = A->ghosts[k * size] / size;
    pk_route route = pk_route_create(context, share_of_nodes(A->own, size), nodes, count);
    pk_free(nodes);
    return route;
}

/* Number the aggregates of the ghost nodes after this rank's own. Their global numbers are left in
 * `foreign`, and their count is returned. */
static int64_t number_aggregates(const pk_amg_aggregates *own, int64_t nodes, const int64_t *global,
                                 int64_t *foreign, int32_t *of_node)
{
    int64_t count = 0;
    for (int64_t k = own->nodes; k < nodes; k++)
        if (global[k] >= 0)
            foreign[count++] = global[k];
    count = pk_sort_numbers(foreign, count);
    for (int64_t k = 0; k < nodes; k++)
        if (k < own->nodes)
            of_node[k] = own->of_node[k];
        else if (global[k] < 0)
            of_node[k] = -1;
        else
            of_node[k] = (int32_t)(own->count + pk_place_of_number(foreign, count, global[k]));
    return count;
}

/* Fetch each ghost node's modes and aggregate, and that aggregate's R^-1. */
static void extend_to_ghosts(pk_context *context, const pk_amg_grid *grid,
                             const pk_amg_aggregates *own, tentative *Q)
{
    int size = grid->node_size, m = grid->mode_count;
    int64_t nodes = grid->A.csr.cols / size, real = sizeof(double);
    pk_share aggregates = share_of_nodes(Q->coarse, m);
    int64_t *mine = pk_alloc(context, own->nodes, sizeof *mine);
    for (int64_t k = 0; mine && own->of_node && k < own->nodes; k++)
        mine[k] = own->of_node[k] < 0 ? -1 : aggregates.first + own->of_node[k];

    pk_route route = route_of_nodes(context, &grid->A, size);
    int64_t *global = pk_route_extend(context, &route, mine, own->nodes, sizeof *mine);
    Q->modes.vectors = pk_route_extend(context, &route, grid->modes, own->nodes, real * size * m);
    pk_route_free(&route);

    int64_t *foreign = pk_alloc(context, nodes - own->nodes, sizeof *foreign);
    int32_t *of_node = pk_alloc(context, nodes, sizeof *of_node);
    int64_t count =
        of_node && own->of_node ? number_aggregates(own, nodes, global, foreign, of_node) : 0;
    Q->modes.aggregate_of = of_node;
    Q->modes.aggregates += count;
    Q->owns_modes = true;
    Q->coarse_ghosts = pk_unknowns_of(context, foreign, count, m);

    double *own_inverses = Q->R_inverse;
    route = pk_route_create(context, aggregates, foreign, count);
    Q->R_inverse = pk_route_extend(context, &route, own_inverses, own->count, real * m * m);
    pk_route_free(&route);
    pk_free(own_inverses);
    pk_free(foreign);
    pk_free(global);
    pk_free(mine);
}

/* The factors R become the coarse level's modes. */
static tentative create_tentative(pk_context *context, const pk_amg_grid *grid,
                                  const pk_amg_aggregates *own, pk_share coarse, double *R)
{
    int m = grid->mode_count;
    tentative Q = {.modes = {grid->node_size, m, grid->modes, own->of_node, own->count},
                   .R_inverse = pk_alloc(context, own->count * m * m, sizeof(double)),
                   .coarse = coarse};
    if (Q.R_inverse)
        pk_amg_factor_modes(&Q.modes, own->nodes, R, Q.R_inverse);
    if (pk_has_ranks(context))
        extend_to_ghosts(context, grid, own, &Q);
    return Q;
}

static void free_tentative(tentative *Q)
{
    if (Q->owns_modes) {
        pk_free((void *)Q->modes.vectors);
        pk_free((void *)Q->modes.aggregate_of);
    }
    pk_free(Q->R_inverse);
    pk_free(Q->coarse_ghosts);
}

/* P = (I - damping D^-1 A) Q, and R = P^T */
static void smooth(pk_context *context, const pk_amg_grid *grid, const pk_csr *couplings,
                   const tentative *Q, double damping, pk_amg_transfer *transfer)
{
    pk_rows_free(&transfer->P);
    pk_rows_free(&transfer->R);
    pk_csr P = pk_amg_prolongator(context, &grid->A.csr, couplings, &Q->modes, Q->R_inverse,
                                  damping > 0 ? WIDENS : INFINITY, damping);
    int64_t *ghosts =
        pk_alloc_copy(context, Q->coarse_ghosts, P.cols - Q->coarse.count, sizeof *ghosts);
    transfer->P = pk_rows_owning(P, Q->coarse, ghosts);
    transfer->R = pk_rows_transpose(context, &transfer->P, grid->A.own);
}

/* Would R A P be far denser than A, as in a random graph? By its first rows, on one rank. */
static bool fills_in(pk_context *context, const pk_amg_grid *grid, const pk_amg_transfer *transfer)
{
    int64_t sampled = (int64_t)16 * grid->mode_count, rows = transfer->R.csr.rows;
    if (!pk_ok(context) || pk_has_ranks(context) || rows <= sampled)
        return false;
    pk_amg_factors first = {.R = transfer->R.csr,
                            .A = grid->A.csr,
                            .P = transfer->P.csr,
                            .group = grid->mode_count,
                            .diagonal = grid->diagonal};
    first.R.rows = sampled;
    pk_csr sample = pk_amg_galerkin(context, &first);
    double per_row = pk_ok(context) ? (double)pk_csr_entries(&sample) / (double)sampled : 0;
    pk_csr_free(&sample);
    return per_row * (double)rows > MOST_GROWTH * (double)pk_csr_entries(&grid->A.csr);
}

static void free_parts(pk_amg_transfer *transfer)
{
    pk_rows_free(&transfer->P);
    pk_rows_free(&transfer->R);
    pk_free(transfer->coarse_modes);
    pk_csr_free(&transfer->pattern);
}

static pk_amg_transfer *create(pk_context *context, const pk_amg_grid *grid,
                               const pk_csr *couplings, const pk_amg_aggregates *aggregates,
                               double largest)
{
    int m = grid->mode_count;
    pk_share coarse = pk_share_of(context, aggregates->count * m);
    if (coarse.total == 0 || (double)coarse.total * LEAST_GAIN > (double)grid->A.own.total)
        return NULL;
    pk_amg_transfer made = {.coarse_modes = pk_alloc(context, coarse.count * m, sizeof(double))};
    tentative Q = create_tentative(context, grid, aggregates, coarse, made.coarse_modes);
    smooth(context, grid, couplings, &Q, 4.0 / 3 / largest, &made);
    if (fills_in(context, grid, &made))
        smooth(context, grid, couplings, &Q, 0, &made);
    free_tentative(&Q);
    pk_amg_transfer *transfer = pk_alloc_copy(context, &made, 1, sizeof made);
    if (pk_agree(context))
        return transfer;
    free_parts(&made);
    pk_free(transfer);
    return NULL;
}

pk_amg_transfer *pk_amg_transfer_create(pk_context *context, const pk_amg_grid *grid,
                                        pk_amg_aggregates *aggregates, double largest)
{
    const pk_csr *A = &grid->A.csr;
    pk_csr couplings = grid->node_size > 1 ? pk_amg_couplings(context, A, grid->node_size) : *A;
    if (!aggregates->of_node) {
        aggregates->nodes = couplings.rows;
        aggregates->of_node = pk_alloc(context, couplings.rows, sizeof *aggregates->of_node);
        if (aggregates->of_node)
            aggregates->count = pk_amg_aggregate(context, &couplings, STRONG, aggregates->of_node);
    }
    pk_amg_transfer *transfer = create(context, grid, &couplings, aggregates, largest);
    if (grid->node_size > 1)
        pk_csr_free(&couplings);
    return transfer;
}

void pk_amg_transfer_destroy(pk_amg_transfer *transfer)
{
    if (transfer && transfer->sharers-- == 0) {
        free_parts(transfer);
        pk_free(transfer);
    }
}

static pk_csr copy_pattern(pk_context *context, const pk_csr *A)
{
    pk_csr copy = {.type = A->type, .rows = A->rows, .cols = A->cols};
    copy.offsets = pk_alloc_copy(context, A->offsets, A->rows + 1, sizeof *A->offsets);
    copy.columns = pk_alloc_copy(context, A->columns, pk_csr_entries(A), sizeof *A->columns);
    return copy;
}

static pk_csr multiply(pk_context *context, const pk_amg_factors *factors, pk_csr *pattern,
                       bool keeps_pattern)
{
    if (pattern->offsets) {
        pk_csr product = copy_pattern(context, pattern);
        product.values = pk_alloc(context, pk_csr_entries(pattern), sizeof(double));
        pk_amg_galerkin_again(context, factors, &product);
        return product;
    }
    pk_csr product = pk_amg_galerkin(context, factors);
    if (keeps_pattern && pk_ok(context))
        *pattern = copy_pattern(context, &product);
    return product;
}

pk_amg_grid pk_amg_coarsen(pk_context *context, pk_amg_transfer *transfer, const pk_amg_grid *grid,
                           double noise, bool keeps_pattern)
{
    int m = grid->mode_count;
    pk_amg_grid coarse = {.node_size = m, .mode_count = m};
    pk_rows A = pk_rows_right_factor(context, &transfer->R, &grid->A);
    pk_rows P = pk_rows_right_factor(context, &A, &transfer->P);
    if (pk_ok(context)) {
        pk_amg_factors factors = {.R = transfer->R.csr,
                                  .A = A.csr,
                                  .P = P.csr,
                                  .group = m,
                                  .diagonal = grid->diagonal,
                                  .owned = grid->A.csr.rows,
                                  .noise = noise};
        pk_csr product = multiply(context, &factors, &transfer->pattern, keeps_pattern);
        int64_t *ghosts = pk_alloc_copy(context, P.ghosts, pk_ghost_count(&P), sizeof *ghosts);
        coarse.A = pk_rows_owning(product, P.own, ghosts);
    }
    pk_rows_free(&A);
    pk_rows_free(&P);
    pk_rows_complete_nodes(context, &coarse.A, m);
    coarse.diagonal = pk_csr_new_diagonal(context, &coarse.A.csr);
    coarse.modes =
        pk_alloc_copy(context, transfer->coarse_modes, coarse.A.csr.rows * m, sizeof(double));
    return coarse;
}

void pk_amg_grid_free(pk_amg_grid *grid)
{
    pk_rows_free(&grid->A);
    pk_free(grid->diagonal);
    pk_free(grid->modes);
    *grid = (pk_amg_grid){0};
}
