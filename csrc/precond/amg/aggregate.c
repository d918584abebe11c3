/* A node whose strong neighbours are all unassigned takes them as an aggregate; then each node left
 * over joins its strongest neighbour's. Only negative couplings have strength. */
#include "core/memory.h"
#include "precond/amg/amg.h"

#include <math.h>

enum { ISOLATED = -1, UNASSIGNED = -2 };

typedef struct {
    const pk_csr *N;
    double threshold;
    double *sqrt_strongest; /* of each node's couplings */
    int32_t *aggregate_of;
} graph;

static double strength(const graph *g, int64_t k)
{
    return -((const double *)g->N->values)[k];
}

/* A row that its diagonal dominates, such as a boundary value's, needs no coarse level. */
static void classify_nodes(pk_team *team, void *argument)
{
    const graph *g = argument;
    pk_range mine = pk_team_share(team, g->N->rows);
    for (int64_t i = mine.begin; i < mine.end; i++) {
        double strongest = 0, total = 0, diagonal = 0;
        for (int64_t k = g->N->offsets[i]; k < g->N->offsets[i + 1]; k++) {
            double size = g->N->columns[k] == i ? 0 : strength(g, k);
            diagonal -= g->N->columns[k] == i ? strength(g, k) : 0;
            strongest = size > strongest ? size : strongest;
            total += size > 0 ? size : 0;
        }
        g->sqrt_strongest[i] = sqrt(strongest);
        g->aggregate_of[i] = total > 0.2 * fabs(diagonal) ? UNASSIGNED : ISOLATED;
    }
}

static inline bool is_strong(const graph *g, int64_t i, int64_t k)
{
    int64_t j = g->N->columns[k];
    return j != i && j < g->N->rows && g->aggregate_of[j] != ISOLATED &&
           strength(g, k) > g->threshold * g->sqrt_strongest[i] * g->sqrt_strongest[j];
}

static bool can_be_root(const graph *g, int64_t i)
{
    bool any = false;
    for (int64_t k = g->N->offsets[i]; k < g->N->offsets[i + 1]; k++)
        if (is_strong(g, i, k)) {
            if (g->aggregate_of[g->N->columns[k]] != UNASSIGNED)
                return false;
            any = true;
        }
    return any;
}

static void start_aggregate(const graph *g, int64_t i, int32_t aggregate)
{
    for (int64_t k = g->N->offsets[i]; k < g->N->offsets[i + 1]; k++)
        if (is_strong(g, i, k) && g->aggregate_of[g->N->columns[k]] == UNASSIGNED)
            g->aggregate_of[g->N->columns[k]] = aggregate;
    g->aggregate_of[i] = aggregate;
}

/* Its aggregate, if that coupling is stronger than `least`; or UNASSIGNED. */
static int32_t strongest_neighbour(const graph *g, int64_t i, double least)
{
    int32_t best = UNASSIGNED;
    for (int64_t k = g->N->offsets[i]; k < g->N->offsets[i + 1]; k++) {
        int64_t j = g->N->columns[k];
        if (j < g->N->rows && g->aggregate_of[j] >= 0 && strength(g, k) > least) {
            least = strength(g, k);
            best = g->aggregate_of[j];
        }
    }
    return best;
}

/* The choices are made before any takes effect, so that no chain grows from an aggregate. */
static void join_neighbours(pk_team *team, void *argument)
{
    const graph *g = argument;
    pk_range mine = pk_team_share(team, g->N->rows);
    double *choice = g->sqrt_strongest + g->N->rows;
    for (int64_t i = mine.begin; i < mine.end; i++)
        choice[i] = g->aggregate_of[i] != UNASSIGNED
                        ? g->aggregate_of[i]
                        : strongest_neighbour(
                              g, i, g->threshold * g->sqrt_strongest[i] * g->sqrt_strongest[i]);
    pk_team_barrier(team);
    for (int64_t i = mine.begin; i < mine.end; i++)
        g->aggregate_of[i] = (int32_t)choice[i];
}

int64_t pk_amg_aggregate(pk_context *context, const pk_csr *couplings, double threshold,
                         int32_t *aggregate_of)
{
    int64_t n = couplings->rows;
    int32_t count = 0;
    int threads = pk_csr_threads(context, couplings);
    graph g = {couplings, threshold, pk_alloc(context, 2 * n, sizeof(double)), aggregate_of};
    pk_run_on_host(context, threads, classify_nodes, &g);
    for (int64_t i = 0; i < n && (i % 4096 || pk_poll(context)); i++)
        if (aggregate_of[i] == UNASSIGNED && can_be_root(&g, i))
            start_aggregate(&g, i, count++);
    pk_run_on_host(context, threads, join_neighbours, &g);
    for (int64_t i = 0; i < n && pk_ok(context); i++) {
        if (aggregate_of[i] == UNASSIGNED)
            aggregate_of[i] =
                strongest_neighbour(&g, i, threshold * g.sqrt_strongest[i] * g.sqrt_strongest[i]);
        if (aggregate_of[i] == UNASSIGNED)
            start_aggregate(&g, i, count++);
    }
    pk_free(g.sqrt_strongest);
    return count;
}
