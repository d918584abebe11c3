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

/* What P is made from; or R^T, on the grid of A^T. */
typedef struct {
    const pk_amg_grid *grid;
    pk_route route; /* of its ghost nodes, on several ranks */
    double *B;      /* on all its columns */
    pk_rows couplings;
    pk_amg_tentative Q;
} side;

static side open_side(pk_context *context, const pk_amg_grid *grid)
{
    side s = {.grid = grid, .B = grid->modes.values};
    if (pk_has_ranks(context)) {
        s.route = pk_amg_route_of_nodes(context, grid);
        s.B = pk_route_extend(context, &s.route, s.B, pk_amg_nodes(grid).count,
                              (int64_t)sizeof *s.B * grid->node_size * grid->modes.count);
    }
    s.couplings = pk_amg_couplings(context, grid, s.B);
    return s;
}

static const pk_route *route_of(const pk_context *context, const side *s)
{
    return pk_has_ranks(context) ? &s->route : NULL;
}

static void add_tentative(pk_context *context, side *s, const pk_amg_aggregates *aggregates)
{
    s->Q = pk_amg_tentative_create(context, s->grid, s->B, aggregates, route_of(context, s));
}

static void close_side(const pk_context *context, side *s)
{
    pk_amg_tentative_free(&s->Q);
    pk_rows_free(&s->couplings);
    pk_route_free(&s->route);
    if (pk_has_ranks(context))
        pk_free(s->B);
}

/* (I - damping D^-1 A) Q */
static pk_rows smoothed(pk_context *context, const side *s, pk_share aggregates, double damping,
                        int64_t most_links)
{
    const pk_amg_tentative *Q = &s->Q;
    int kept = Q->coarse.kept;
    pk_share coarse = {aggregates.first * kept, aggregates.count * kept, aggregates.total * kept};
    pk_amg_smoothing smoothing = {s->grid, &s->couplings.csr, Q, damping, most_links};
    pk_csr P = pk_amg_prolongator(context, &smoothing);
    return pk_rows_owning(P, coarse, pk_unknowns_of(context, Q->remote, Q->remote_count, kept));
}

/* R = P^T, unless there is a `left` side: then R = Q^T (I - damping A D^-1), as Sala and Tuminaro
 * have it. Both then lean upwind, and R A P gains the diffusion that keeps it stable. */
static void smooth(pk_context *context, const side *right, const side *left, pk_share aggregates,
                   double damping, int64_t most_links, pk_amg_transfer *transfer)
{
    pk_rows_free(&transfer->P);
    pk_rows_free(&transfer->R);
    transfer->P = smoothed(context, right, aggregates, damping, most_links);
    pk_rows other = left ? smoothed(context, left, aggregates, damping, most_links) : (pk_rows){0};
    transfer->R = pk_rows_transpose(context, left ? &other : &transfer->P, right->grid->A.own);
    pk_rows_free(&other);
}

/* A rank's part of `most`, with room for some imbalance. */
static double most_here(pk_context *context, const pk_amg_grid *grid, double most)
{
    double entries = pk_ok(context) ? (double)pk_csr_entries(&grid->A.csr) : 0;
    double share = entries / fmax(1, pk_sum_over_ranks(context, entries));
    return most * fmin(1, 2 * fmax(share, 1 / fmax(1, context->ranks.size)));
}

/* With the most smoothing that keeps R A P within its bounds. Returns whether any does. */
static bool coarsen(pk_context *context, const side *right, const side *left, pk_share aggregates,
                    const pk_amg_coarsening *how, pk_amg_transfer *transfer, pk_rows *product)
{
    for (size_t k = how->is_sparing; k < sizeof MOST_LINKS / sizeof *MOST_LINKS && !context->failed;
         k++) {
        transfer->is_sparing = k > 0;
        double most = MOST_LINKS[k] > 0 ? how->most_if_smoothed : how->most;
        double here = MOST_LINKS[k] > 0 ? most_here(context, right->grid, most) : most;
        smooth(context, right, left, aggregates, 4.0 / 3 / how->largest, MOST_LINKS[k], transfer);
        *product = multiply(context, transfer, right->grid, how->noise, (int64_t)here);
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

static pk_amg_transfer *create(pk_context *context, const side *right, const side *left,
                               pk_share aggregates, const pk_amg_coarsening *how,
                               pk_amg_grid *coarse)
{
    pk_amg_transfer made = {.coarse_modes = right->Q.coarse}, *transfer = NULL;
    pk_amg_modes *modes = &made.coarse_modes;
    pk_rows product = {0};
    modes->values = pk_alloc_copy(context, modes->values,
                                  aggregates.count * modes->kept * modes->count, sizeof(double));
    bool fits = coarsen(context, right, left, aggregates, how, &made, &product);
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

static pk_amg_transfer *create_general(pk_context *context, const side *right,
                                       const pk_amg_aggregates *aggregates,
                                       const pk_amg_coarsening *how, pk_amg_grid *coarse)
{
    pk_amg_grid transposed = *right->grid;
    transposed.A = pk_rows_transpose(context, &right->grid->A, right->grid->A.own);
    pk_rows_complete_nodes(context, &transposed.A, transposed.node_size);
    pk_amg_transfer *transfer = NULL;
    if (pk_agree(context)) {
        side left = open_side(context, &transposed);
        add_tentative(context, &left, aggregates);
        transfer = create(context, right, &left, aggregates->own, how, coarse);
        close_side(context, &left);
    }
    pk_rows_free(&transposed.A);
    return transfer;
}

pk_amg_transfer *pk_amg_transfer_create(pk_context *context, const pk_amg_grid *grid,
                                        pk_amg_aggregates *aggregates, const pk_amg_coarsening *how,
                                        pk_amg_grid *coarse)
{
    const pk_amg_modes *modes = &grid->modes;
    side right = open_side(context, grid);
    if (!aggregates->of_node) /* several modes need a factor of all their aggregate's rows */
        *aggregates = pk_amg_aggregate(context, grid, &right.couplings.csr,
                                       modes->count == 1 ? route_of(context, &right) : NULL);

    pk_amg_transfer *transfer = NULL;
    double rows = (double)aggregates->own.total * modes->kept;
    *coarse = (pk_amg_grid){0};
    if (!context->failed && rows > 0 && rows * LEAST_GAIN <= (double)grid->A.own.total) {
        add_tentative(context, &right, aggregates);
        transfer = how->is_general ? create_general(context, &right, aggregates, how, coarse)
                                   : create(context, &right, NULL, aggregates->own, how, coarse);
    }
    close_side(context, &right);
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
