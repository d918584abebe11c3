/* A node whose strong neighbours are all unassigned takes them as an aggregate, and is its root;
 * each thread does that within its own part. Then, in rounds, each node left over joins its
 * strongest neighbour's aggregate, whatever the part. Only negative couplings have strength. */
#include "core/memory.h"
#include "precond/amg/amg.h"

#include <math.h>

enum { ISOLATED = -1, UNASSIGNED = -2 };
enum { SMALLEST_RING = 6, LARGEST_RING = 16 }; /* that is given a second */
enum { ROUNDS = 8, FEWEST_PART_NODES = 1 << 16 };

/* Of its nodes' strongest. In a stretched bilinear element a quarter leads the weak way. */
static const double STRONG = 0.3;

typedef struct {
    const pk_amg_grid *grid;
    const pk_csr *N;
    pk_share nodes;
    int64_t reach;           /* the columns from here on are out of bounds */
    double *sqrt_strongest;  /* of each node's couplings */
    int64_t *root_of, *next; /* by global number */
    int round;
    _Atomic int64_t unassigned;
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
        g->root_of[i] = total > 0.2 * fabs(diagonal) ? UNASSIGNED : ISOLATED;
    }
}

static inline bool is_strong(const graph *g, pk_range part, int64_t i, int64_t k)
{
    int64_t j = g->N->columns[k];
    return j != i && part.begin <= j && j < part.end && g->root_of[j] != ISOLATED &&
           strength(g, k) > STRONG * g->sqrt_strongest[i] * g->sqrt_strongest[j];
}

static bool can_be_root(const graph *g, pk_range part, int64_t i)
{
    bool any = false;
    for (int64_t k = g->N->offsets[i]; k < g->N->offsets[i + 1]; k++)
        if (is_strong(g, part, i, k)) {
            if (g->root_of[g->N->columns[k]] != UNASSIGNED)
                return false;
            any = true;
        }
    return any;
}

/* Give i's unassigned strong neighbours to a root, and list the first few. Returns how many. */
static int64_t claim_neighbours(const graph *g, pk_range part, int64_t i, int64_t root,
                                int32_t claimed[LARGEST_RING + 1])
{
    int64_t count = 0;
    for (int64_t k = g->N->offsets[i]; k < g->N->offsets[i + 1]; k++)
        if (is_strong(g, part, i, k) && g->root_of[g->N->columns[k]] == UNASSIGNED) {
            g->root_of[g->N->columns[k]] = root;
            claimed[pk_min(count++, LARGEST_RING)] = g->N->columns[k];
        }
    return count;
}

/* In space, one ring of a narrow stencil leaves a coarse matrix with half of A's entries. A second
 * halves that again, and on the finest level costs few iterations. */
static void find_roots(pk_team *team, void *argument)
{
    const graph *g = argument;
    pk_range part = pk_team_share(team, g->N->rows);
    for (int64_t i = part.begin; i < part.end && (i % 4096 || pk_team_poll(team)); i++) {
        if (g->root_of[i] != UNASSIGNED || !can_be_root(g, part, i))
            continue;
        int32_t ring[LARGEST_RING + 1], beyond[LARGEST_RING + 1];
        int64_t root = g->root_of[i] = g->nodes.first + i;
        int64_t count = claim_neighbours(g, part, i, root, ring);
        bool grows = g->grid->is_finest && g->grid->node_size == 1 && SMALLEST_RING <= count &&
                     count <= LARGEST_RING;
        for (int64_t k = 0; grows && k < count; k++)
            pk_csr_prefetch(g->N, ring[k]);
        for (int64_t k = 0; grows && k < count; k++)
            claim_neighbours(g, part, ring[k], root, beyond);
    }
}

static int64_t global_node(const graph *g, int64_t j)
{
    int size = g->grid->node_size;
    return j < g->N->rows ? g->nodes.first + j : g->grid->A.ghosts[(j - g->N->rows) * size] / size;
}

/* A light node waits for the heavy one that it hangs on. */
static bool outranks(const graph *g, int64_t j, int64_t i)
{
    if (g->sqrt_strongest[j] != g->sqrt_strongest[i])
        return g->sqrt_strongest[j] > g->sqrt_strongest[i];
    return pk_hash(global_node(g, j)) > pk_hash(global_node(g, i));
}

/* Its strongest assigned neighbour's root; or itself, if it has no neighbour to wait for. */
static int64_t choose_root(const graph *g, int64_t i)
{
    double weak = STRONG * g->sqrt_strongest[i] * g->sqrt_strongest[i], best = weak;
    int64_t root = UNASSIGNED;
    bool waits = g->round == 0;
    for (int64_t k = g->N->offsets[i]; k < g->N->offsets[i + 1]; k++) {
        int64_t j = g->N->columns[k];
        if (j >= g->reach || !(strength(g, k) > weak))
            continue;
        if (g->root_of[j] >= 0 && strength(g, k) > best) {
            best = strength(g, k);
            root = g->root_of[j];
        }
        waits = waits || (g->root_of[j] == UNASSIGNED && outranks(g, j, i));
    }
    return root >= 0 || (waits && g->round < ROUNDS) ? root : g->nodes.first + i;
}

/* The choices are made before any takes effect, so that no chain grows from an aggregate. */
static void join_neighbours(pk_team *team, void *argument)
{
    graph *g = argument;
    pk_range mine = pk_team_share(team, g->N->rows);
    int64_t unassigned = 0;
    for (int64_t i = mine.begin; i < mine.end; i++) {
        g->next[i] = g->root_of[i] == UNASSIGNED ? choose_root(g, i) : g->root_of[i];
        unassigned += g->next[i] == UNASSIGNED;
    }
    g->unassigned += unassigned;
}

static void *with_ghosts(pk_context *context, const pk_route *route, void *own, int64_t count)
{
    if (!route)
        return own;
    void *all = pk_route_extend(context, route, own, count, 8);
    pk_free(own);
    return all;
}

static void assign_the_rest(pk_context *context, graph *g, const pk_route *route)
{
    int64_t n = g->nodes.count;
    g->sqrt_strongest = with_ghosts(context, route, g->sqrt_strongest, n);
    do {
        int64_t *last = g->root_of = with_ghosts(context, route, g->root_of, n);
        g->unassigned = 0;
        pk_run_on_host(context, pk_csr_threads(context, g->N), join_neighbours, g);
        g->root_of = g->next;
        g->next = last;
        g->round++;
    } while (pk_sum_over_ranks(context, (double)g->unassigned) > 0 && !context->failed);
}

/* Other ranks' roots that have members here, in order. */
static int64_t *list_remote_roots(pk_context *context, const graph *g, int64_t *count)
{
    int64_t *roots = pk_alloc(context, g->nodes.count, sizeof *roots);
    for (int64_t i = 0; roots && i < g->nodes.count; i++)
        if (g->root_of[i] >= 0 && !pk_is_own(g->nodes, g->root_of[i]))
            roots[(*count)++] = g->root_of[i];
    *count = pk_sort_numbers(roots, *count);
    return roots;
}

/* Turn `root_of` into the aggregates' numbers, which follow their roots' order. */
static pk_share number_aggregates(pk_context *context, graph *g, bool spans_ranks)
{
    int64_t n = g->nodes.count, count = 0, *remote = NULL, remote_count = 0;
    for (int64_t i = 0, end = pk_ok(context) ? n : 0; i < end; i++) {
        g->next[i] = count;
        count += g->root_of[i] == g->nodes.first + i;
    }
    pk_share own = pk_share_of(context, count);
    for (int64_t i = 0, end = pk_ok(context) && own.first ? n : 0; i < end; i++)
        g->next[i] += own.first;
    if (spans_ranks) {
        remote = list_remote_roots(context, g, &remote_count);
        pk_route route = pk_route_create(context, g->nodes, remote, remote_count);
        g->next = with_ghosts(context, &route, g->next, n);
        pk_route_free(&route);
    }
    for (int64_t i = 0, end = pk_ok(context) ? n : 0; i < end; i++) {
        int64_t root = g->root_of[i];
        if (pk_is_own(g->nodes, root))
            g->root_of[i] = g->next[root - g->nodes.first];
        else if (root >= 0)
            g->root_of[i] = g->next[n + pk_place_of_number(remote, remote_count, root)];
    }
    pk_free(remote);
    return own;
}

pk_amg_aggregates pk_amg_aggregate(pk_context *context, const pk_amg_grid *grid,
                                   const pk_csr *couplings, const pk_route *route)
{
    graph g = {.grid = grid, .N = couplings, .nodes = pk_amg_nodes(grid)};
    int64_t n = g.nodes.count;
    int threads = pk_csr_threads(context, couplings);
    g.reach = route ? couplings->cols : n;
    g.sqrt_strongest = pk_alloc(context, n, sizeof *g.sqrt_strongest);
    g.root_of = pk_alloc(context, n, sizeof *g.root_of);
    g.next = pk_alloc(context, n, sizeof *g.next);
    pk_run_on_host(context, threads, classify_nodes, &g);
    pk_run_on_host(context, (int)pk_min(threads, pk_max(1, n / FEWEST_PART_NODES)), find_roots, &g);
    assign_the_rest(context, &g, route);
    pk_share own = number_aggregates(context, &g, route);
    pk_free(g.sqrt_strongest);
    pk_free(g.next);
    return (pk_amg_aggregates){g.root_of, n, own};
}
