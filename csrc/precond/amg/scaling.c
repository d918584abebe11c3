/* After a diagonal scaling S, the matrix S A S nearly annihilates S^-1 times the
 * constants. Each of a node's unknowns is a field by itself: only couplings within one count. */
#include "core/memory.h"
#include "precond/amg/candidates.h"
#include "sparse/nodes.h"

#include <math.h>

/* In the mean over the rows. Where most rows sum to zero, the scaling is right unless the others
 * are far out: beside a held boundary, flat elements give sums of either sign. */
static const double MOST_MISFIT = 1e-3, MOST_MISFIT_AMONG_ZEROS = 0.05, ZERO_SUM = 1e-6;
enum { MOST_ROUNDS = 256 }; /* of passing signs from rank to rank */

typedef struct {
    const pk_amg_grid *grid;
    const double *u; /* on A's columns; NULL for ones */
    double misfit, energy, zero_sums;
} trial;

static bool in_same_field(const pk_amg_grid *grid, int64_t i, int32_t j)
{
    int size = grid->node_size;
    return size == 1 || j - pk_node_of(j, size) * size == i - pk_node_of((int32_t)i, size) * size;
}

/* (A u)_i, within i's field */
PK_SPECIALISED double row_product(const pk_amg_grid *grid, const double *u, int64_t i)
{
    const pk_csr *A = &grid->A.csr;
    double sum = 0;
    for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
        if (in_same_field(grid, i, A->columns[k]))
            sum += ((const double *)A->values)[k] * (u ? u[A->columns[k]] : 1);
    return sum;
}

/* The energy is the mean of (A u)_i / (a_ii u_i). In a diffusion that is zero, or up to about 1
 * where a row is held: the misfit is the mean distance from there. */
static void try_rows(pk_team *team, void *argument)
{
    trial *task = argument;
    const pk_amg_grid *grid = task->grid;
    pk_range mine = pk_team_share(team, grid->A.csr.rows);
    double misfit = 0, energy = 0, zero_sums = 0;
    for (int64_t i = mine.begin; i < mine.end; i++) {
        double own = grid->diagonal[i] * (task->u ? task->u[i] : 1);
        double ratio = grid->diagonal[i] > 0 ? row_product(grid, task->u, i) / own : 0;
        misfit += ratio < 0 ? -ratio : ratio > 1.5 ? ratio - 1.5 : 0;
        zero_sums += fabs(ratio) < ZERO_SUM;
        energy += fabs(ratio);
    }
    team->partial[0] = misfit;
    team->partial[1] = energy;
    team->partial[2] = zero_sums;
    if (pk_team_sum(team, 3) && team->index == 0) {
        task->misfit = team->sum[0] / (double)grid->A.own.total;
        task->zero_sums = team->sum[2] / (double)grid->A.own.total;
        task->energy = team->sum[1] / (double)grid->A.own.total;
    }
}

static trial try_scaling(pk_context *context, const pk_amg_grid *grid, const double *u)
{
    trial task = {.grid = grid, .u = u};
    if (pk_agree(context))
        pk_run_on_host(context, pk_csr_threads(context, &grid->A.csr), try_rows, &task);
    return task;
}

/* Signs spread outwards from an unknown, each making its couplings to those before it negative. */
typedef struct {
    const pk_amg_grid *grid;
    double *signs; /* on A's columns, over sqrt(a_ii): zero until it is given */
    int32_t *queue;
    bool *is_queued;
    int64_t head, tail;
} wave;

static void enqueue(wave *w, int64_t i)
{
    if (i < w->grid->A.csr.rows && !w->is_queued[i]) {
        w->is_queued[i] = true;
        w->queue[w->tail++] = (int32_t)i;
    }
}

static void spread(wave *w)
{
    const pk_csr *A = &w->grid->A.csr;
    while (w->head < w->tail) {
        int64_t i = w->queue[w->head++];
        double diagonal = w->grid->diagonal[i], size = diagonal > 0 ? 1 / sqrt(diagonal) : 1;
        w->signs[i] = row_product(w->grid, w->signs, i) > 0 ? -size : size;
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
            if (((const double *)A->values)[k] != 0 && in_same_field(w->grid, i, A->columns[k]))
                enqueue(w, A->columns[k]);
    }
}

static double *on_columns(pk_context *context, const pk_route *route, double *own, int64_t rows)
{
    if (!pk_has_ranks(context))
        return own;
    double *all = pk_route_extend(context, route, own, rows, sizeof *all);
    pk_free(own);
    return all;
}

/* The first rank with rows starts, and the others wait for the wave. */
static void spread_over_ranks(pk_context *context, wave *w, const pk_route *route)
{
    int64_t n = w->grid->A.csr.rows, reached = 0;
    for (int64_t i = 0; w->grid->A.own.first == 0 && i < n; i++) {
        enqueue(w, i);
        spread(w);
    }
    for (int round = 0; round < MOST_ROUNDS; round++) {
        w->signs = on_columns(context, route, w->signs, n);
        if (pk_sum_over_ranks(context, (double)(w->tail - reached)) == 0 || context->failed)
            break;
        reached = w->tail;
        for (int64_t i = 0; i < n; i++)
            if (!w->is_queued[i] && row_product(w->grid, w->signs, i) != 0) {
                enqueue(w, i);
                spread(w);
            }
    }
}

static double *find_signs(pk_context *context, const pk_amg_grid *grid, const pk_route *route)
{
    int64_t n = grid->A.csr.rows;
    wave w = {.grid = grid, .signs = pk_alloc_zeros(context, grid->A.csr.cols, sizeof *w.signs)};
    w.queue = pk_alloc(context, n, sizeof *w.queue);
    w.is_queued = pk_alloc_zeros(context, n, sizeof *w.is_queued);
    if (pk_agree(context) && pk_has_ranks(context))
        spread_over_ranks(context, &w, route);
    for (int64_t i = 0; pk_ok(context) && i < n; i++) {
        enqueue(&w, i);
        spread(&w);
    }
    pk_free(w.queue);
    pk_free(w.is_queued);
    return on_columns(context, route, w.signs, n);
}

/* Of ones, signs, and each of those over sqrt(a_ii), take what leaves the least energy. */
bool pk_amg_guess_scaling(pk_context *context, pk_amg_grid *grid, double scale)
{
    const pk_rows *A = &grid->A;
    int64_t n = A->csr.rows;
    trial best = try_scaling(context, grid, NULL);
    double most_misfit = best.zero_sums > 0.5 ? MOST_MISFIT_AMONG_ZEROS : MOST_MISFIT;
    if (!(best.misfit > most_misfit) || context->failed)
        return false;
    pk_route route = {0};
    if (pk_has_ranks(context))
        route = pk_route_create(context, A->own, A->ghosts, pk_ghost_count(A));
    double *signs = find_signs(context, grid, &route);
    for (int choice = 1; choice < 4 && !context->failed; choice++) {
        double *u = pk_alloc(context, n, sizeof *u);
        for (int64_t i = 0; u && i < n; i++) {
            bool scales = choice >= 2 && grid->diagonal[i] > 0;
            u[i] = (choice % 2 ? copysign(1, signs[i]) : 1) /
                   (scales ? sqrt(scale) * sqrt(grid->diagonal[i]) : 1);
        }
        u = on_columns(context, &route, u, n);
        trial other = try_scaling(context, grid, u);
        if (other.energy < best.energy && !context->failed) {
            best = other;
            for (int64_t i = 0; i < n; i++)
                grid->modes.values[i * grid->node_size + i % grid->node_size] = u[i];
        }
        pk_free(u);
    }
    pk_free(signs);
    pk_route_free(&route);
    grid->modes.give_scaling = true;
    return true;
}
