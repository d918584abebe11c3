#include "precond/amg/transfer.h"

#include "core/memory.h"

#include <math.h>

static const double LEAST_GAIN = 1.25; /* a level that is not so much smaller is not worth having */

/* Where R A P fills in, as in a random graph, fewer nodes are smoothed: those of paths and trees,
 * and then none. */
static const int64_t MOST_LINKS[] = {INT64_MAX, 4, 0};

static pk_csr copy_pattern(pk_context *context, const pk_csr *A)
{
    pk_csr copy = {.type = A->type, .rows = A->rows, .cols = A->cols};
    copy.offsets = pk_alloc_copy(context, A->offsets, A->rows + 1, sizeof *A->offsets);
    copy.columns = pk_alloc_copy(context, A->columns, pk_csr_entries(A), sizeof *A->columns);
    return copy;
}

/* R A P; or some of its rows, with over `most_entries`. */
static pk_rows multiply(pk_context *context, const pk_amg_transfer *transfer,
                        const pk_amg_grid *grid, double noise, int64_t most_entries)
{
    pk_rows A = pk_rows_right_factor(context, &transfer->R, &grid->A);
    pk_rows P = pk_rows_right_factor(context, &A, &transfer->P);
    pk_amg_factors factors = {.R = transfer->R.csr,
                              .A = A.csr,
                              .P = P.csr,
                              .group = transfer->coarse_modes.kept,
                              .diagonal = grid->diagonal,
                              .owned = grid->A.csr.rows,
                              .noise = noise};
    pk_csr product;
    if (transfer->pattern.offsets) {
        product = copy_pattern(context, &transfer->pattern);
        product.values = pk_alloc(context, pk_csr_entries(&transfer->pattern), sizeof(double));
        pk_amg_galerkin_again(context, &factors, &product);
    } else {
        product = pk_amg_galerkin(context, &factors, most_entries);
    }
    int64_t *ghosts = pk_alloc_copy(context, P.ghosts, pk_ghost_count(&P), sizeof *ghosts);
    pk_rows coarse = pk_rows_owning(product, P.own, ghosts);
    pk_rows_free(&A);
    pk_rows_free(&P);
    return coarse;
}

static pk_amg_grid grid_of(pk_context *context, const pk_amg_transfer *transfer, pk_rows A)
{
    pk_amg_grid grid = {.A = A, .modes = transfer->coarse_modes};
    grid.node_size = grid.modes.kept;
    pk_rows_complete_nodes(context, &grid.A, grid.node_size);
    grid.diagonal = pk_csr_new_diagonal(context, &grid.A.csr);
    grid.modes.values =
        pk_alloc_copy(context, grid.modes.values, A.csr.rows * grid.modes.count, sizeof(double));
    return grid;
}

/* P = (I - damping D^-1 A) Q, and R = P^T */
static void smooth(pk_context *context, const pk_amg_smoothing *smoothing, pk_share aggregates,
                   pk_amg_transfer *transfer)
{
    const pk_amg_tentative *Q = smoothing->Q;
    int kept = Q->coarse.kept;
    pk_share coarse = {aggregates.first * kept, aggregates.count * kept, aggregates.total * kept};
    pk_rows_free(&transfer->P);
    pk_rows_free(&transfer->R);
    pk_csr P = pk_amg_prolongator(context, smoothing);
    transfer->P =
        pk_rows_owning(P, coarse, pk_unknowns_of(context, Q->remote, Q->remote_count, kept));
    transfer->R = pk_rows_transpose(context, &transfer->P, smoothing->grid->A.own);
}

/* A rank's part of `most`, with room for some imbalance. */
static double most_here(pk_context *context, const pk_amg_grid *grid, double most)
{
    double entries = pk_ok(context) ? (double)pk_csr_entries(&grid->A.csr) : 0;
    double share = entries / fmax(1, pk_sum_over_ranks(context, entries));
    return most * fmin(1, 2 * fmax(share, 1 / fmax(1, context->ranks.size)));
}

/* With the most smoothing that keeps R A P within its bounds. Returns whether any does. */
static bool coarsen(pk_context *context, pk_amg_smoothing *smoothing, pk_share aggregates,
                    const pk_amg_coarsening *how, pk_amg_transfer *transfer, pk_rows *product)
{
    for (size_t k = how->is_sparing; k < sizeof MOST_LINKS / sizeof *MOST_LINKS && !context->failed;
         k++) {
        smoothing->most_links = MOST_LINKS[k];
        transfer->is_sparing = k > 0;
        double most = MOST_LINKS[k] > 0 ? how->most_if_smoothed : how->most;
        double here = MOST_LINKS[k] > 0 ? most_here(context, smoothing->grid, most) : most;
        smooth(context, smoothing, aggregates, transfer);
        *product = multiply(context, transfer, smoothing->grid, how->noise, (int64_t)here);
        double entries = pk_ok(context) ? (double)pk_csr_entries(&product->csr) : 0;
        if (pk_sum_over_ranks(context, entries > here ? 2 * most + 1 : entries) <= most)
            return true;
        pk_rows_free(product);
    }
    return false;
}

static void free_parts(pk_amg_transfer *transfer)
{
    pk_rows_free(&transfer->P);
    pk_rows_free(&transfer->R);
    pk_free(transfer->coarse_modes.values);
    pk_csr_free(&transfer->pattern);
}

static pk_amg_transfer *create(pk_context *context, pk_amg_smoothing *smoothing,
                               pk_share aggregates, const pk_amg_coarsening *how,
                               pk_amg_grid *coarse)
{
    pk_amg_transfer made = {.coarse_modes = smoothing->Q->coarse}, *transfer = NULL;
    pk_amg_modes *modes = &made.coarse_modes;
    pk_rows product = {0};
    modes->values = pk_alloc_copy(context, modes->values,
                                  aggregates.count * modes->kept * modes->count, sizeof(double));
    bool fits = coarsen(context, smoothing, aggregates, how, &made, &product);
    if (fits) {
        if (how->keeps_pattern && pk_ok(context))
            made.pattern = copy_pattern(context, &product.csr);
        *coarse = grid_of(context, &made, product);
        transfer = pk_alloc_copy(context, &made, 1, sizeof made);
    }
    if (pk_agree(context) && fits)
        return transfer;
    pk_amg_grid_free(coarse);
    free_parts(&made);
    pk_free(transfer);
    return NULL;
}

pk_amg_transfer *pk_amg_transfer_create(pk_context *context, const pk_amg_grid *grid,
                                        pk_amg_aggregates *aggregates, const pk_amg_coarsening *how,
                                        pk_amg_grid *coarse)
{
    const pk_amg_modes *modes = &grid->modes;
    pk_route ghosts = {0}, *route = pk_has_ranks(context) ? &ghosts : NULL;
    double *B = modes->values;
    if (route) {
        ghosts = pk_amg_route_of_nodes(context, grid);
        B = pk_route_extend(context, route, B, pk_amg_nodes(grid).count,
                            (int64_t)sizeof *B * grid->node_size * modes->count);
    }
    pk_rows couplings = pk_amg_couplings(context, grid, B);
    if (!aggregates->of_node) /* several modes need a factor of all their aggregate's rows */
        *aggregates =
            pk_amg_aggregate(context, grid, &couplings.csr, modes->count == 1 ? route : NULL);

    pk_amg_transfer *transfer = NULL;
    double rows = (double)aggregates->own.total * modes->kept;
    *coarse = (pk_amg_grid){0};
    if (!context->failed && rows > 0 && rows * LEAST_GAIN <= (double)grid->A.own.total) {
        pk_amg_tentative Q = pk_amg_tentative_create(context, grid, B, aggregates, route);
        pk_amg_smoothing smoothing = {grid, &couplings.csr, &Q, 4.0 / 3 / how->largest, 0};
        transfer = create(context, &smoothing, aggregates->own, how, coarse);
        pk_amg_tentative_free(&Q);
    }
    pk_rows_free(&couplings);
    pk_route_free(&ghosts);
    if (route)
        pk_free(B);
    return transfer;
}

void pk_amg_transfer_destroy(pk_amg_transfer *transfer)
{
    if (transfer && transfer->sharers-- == 0) {
        free_parts(transfer);
        pk_free(transfer);
    }
}

pk_amg_grid pk_amg_coarsen_again(pk_context *context, const pk_amg_transfer *transfer,
                                 const pk_amg_grid *grid, double noise)
{
    return grid_of(context, transfer, multiply(context, transfer, grid, noise, INT64_MAX));
}
