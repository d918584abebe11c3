/* Minimum degree, on threads. Nearly all its time goes to the early pivots, whose cliques are small
 * and lie far apart. So the nodes are cut into parts, each of which is eliminated by itself until
 * its cliques are about to feel the interfaces; one thread then orders all that is left. The parts
 * depend on the graph alone. */
#include "factor/ordering/minimum_degree.h"

#include "core/memory.h"
#include "core/team.h"
#include "factor/ordering/quotient.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MOST_PARTS = 64,
    THINNEST_PART = 48, /* in layers of nodes */
    LEFT_INSIDE = 3,    /* a part stops at this many times its interface's weight */
};

/* Some nodes, and the pivots taken among them so far. */
typedef struct {
    _Alignas(64) pk_quotient q;
    int32_t *pivots, count;
    int32_t weight; /* that it has yet to eliminate */
    double flops;
    bool gives_up;
} part;

typedef struct {
    part whole, parts[MOST_PARTS];
    int count;
    _Atomic int next;
    uint8_t *stages; /* the caller's, with the interfaces */
    pk_effort most;
} elimination;

static int32_t degree_of(const pk_graph *graph, int32_t i)
{
    return graph->offsets[i + 1] - graph->offsets[i];
}

/* A node with very many neighbours is read again as each of them is eliminated, which is quadratic:
 * it is left out, and goes last. */
static int32_t most_neighbours(const pk_graph *graph)
{
    double n = graph->nodes;
    return (int32_t)fmin(16 + 10 * sqrt(n), 400 + 20.0 * pk_graph_ends(graph) / (1 + n));
}

/* A layer is the nodes of the first half that have a neighbour in the second. Each cut adds a
 * little fill, so parts are many layers thick; and more so for nodes of w unknowns, which take w^3
 * times the flops but no longer to order. If a layer is hardly more than one node's neighbours, the
 * graph is a band, which fills least when it is taken from its ends. */
static int count_parts(const pk_graph *graph)
{
    int32_t n = graph->nodes, layer = 0;
    double least_part = 0;
    for (int32_t i = 0; i < n / 2; i++) {
        bool crosses = false;
        for (int32_t k = graph->offsets[i]; k < graph->offsets[i + 1]; k++)
            crosses |= graph->neighbours[k] >= n / 2;
        layer += crosses;
        least_part += crosses ? THINNEST_PART * pow(graph->weights[i], 3) : 0;
    }
    int parts = 1;
    bool is_band = (int64_t)layer * n <= 4 * (int64_t)pk_graph_ends(graph);
    while (!is_band && parts < MOST_PARTS && 2 * parts * least_part <= n)
        parts *= 2;
    return parts;
}

/* Returns the weight of its interface. */
static int32_t start_part(elimination *e, part *self)
{
    pk_quotient *q = &self->q;
    const pk_graph *graph = q->graph;
    const uint8_t *given = e->whole.q.stages;
    int32_t first = graph->offsets[q->begin], most = most_neighbours(graph), interface = 0;
    memcpy(q->lists, graph->neighbours + first, (size_t)q->used * sizeof *q->lists);
    for (int32_t i = q->begin; i < q->end; i++) {
        int32_t degree = 0, length = degree_of(graph, i);
        bool crosses = false;
        for (int32_t k = graph->offsets[i]; k < graph->offsets[i + 1]; k++) {
            int32_t j = graph->neighbours[k];
            degree += graph->weights[j];
            crosses |= (j < q->begin) | (j >= q->end);
        }
        q->nodes[i] = length > most ? (pk_quotient_node){.start = PK_NO_NODE, .mark = 1}
                                    : (pk_quotient_node){.start = graph->offsets[i] - first,
                                                         .length = length,
                                                         .weight = graph->weights[i],
                                                         .degree = degree,
                                                         .mark = 1};
        q->follower[i] = PK_NO_NODE;
        q->last_follower[i] = i;
        e->stages[i] = crosses ? PK_INTERFACE : given ? given[i] : 0;
        self->weight += e->stages[i] == 0 ? q->nodes[i].weight : 0;
        interface += crosses ? graph->weights[i] : 0;
    }
    return interface;
}

static void eliminate(pk_team *team, part *self, int64_t weight_to_leave, pk_effort most)
{
    pk_quotient *q = &self->q;
    for (int64_t polled = q->steps;
         self->weight > weight_to_leave && !self->gives_up && pk_ok(team->context);) {
        pk_pivot p = pk_quotient_eliminate(q);
        self->pivots[self->count++] = p.node;
        self->weight -= p.weight;
        self->flops += pk_supernode_flops(p.weight, p.clique_weight);
        self->gives_up = (double)q->steps > most.steps ||
                         fmax(self->flops, pk_supernode_flops(p.clique_weight, 0)) > most.flops;
        if (q->steps > polled + 100000 && pk_team_poll(team))
            polled = q->steps;
    }
}

/* Each keeps only a copy of what is left of its lists, so the next reuses its memory. */
static void eliminate_parts(pk_team *team, void *argument)
{
    elimination *e = argument;
    const pk_graph *graph = e->whole.q.graph;
    for (int k; (k = e->next++) < e->count;) {
        part *self = &e->parts[k];
        pk_quotient *q = &self->q;
        *q = e->whole.q;
        q->begin = (int32_t)((int64_t)graph->nodes * k / e->count);
        q->end = (int32_t)((int64_t)graph->nodes * (k + 1) / e->count);
        q->stages = e->stages;
        self->pivots = e->whole.pivots + q->begin;
        int32_t *left = NULL;
        if (pk_quotient_open(team->context, q, graph->offsets[q->end] - graph->offsets[q->begin])) {
            eliminate(team, self, LEFT_INSIDE * (int64_t)start_part(e, self), e->most);
            pk_quotient_settle(q);
            left = pk_alloc_copy(team->context, q->lists, q->used, sizeof *left);
        }
        pk_quotient_close(q);
        q->lists = left;
    }
    pk_team_await_others(team);
}

static void join_part(part *whole, const part *self, int32_t at)
{
    pk_quotient *q = &whole->q;
    memcpy(q->lists + at, self->q.lists, (size_t)self->q.used * sizeof *q->lists);
    for (pk_quotient_node *node = q->nodes + self->q.begin; node < q->nodes + self->q.end; node++) {
        node->start = node->start == PK_NO_NODE ? PK_NO_NODE : node->length ? node->start + at : 0;
        whole->weight += node->weight;
    }
    memmove(whole->pivots + whole->count, self->pivots, (size_t)self->count * sizeof(int32_t));
    whole->count += self->count;
    whole->flops += self->flops;
    whole->gives_up |= self->gives_up;
    q->steps += self->q.steps;
    q->heaviest = (int32_t)pk_max(q->heaviest, self->q.heaviest);
}

static void eliminate_rest(pk_team *team, void *argument)
{
    elimination *e = argument;
    int64_t length = 0;
    for (int k = 0; k < e->count; k++)
        length += e->parts[k].q.used;
    if (!pk_quotient_open(team->context, &e->whole.q, length))
        return;
    for (int k = 0, at = 0; k < e->count; at += e->parts[k++].q.used) {
        join_part(&e->whole, &e->parts[k], at);
        pk_quotient_close(&e->parts[k].q);
    }
    e->whole.q.weight_left = e->whole.weight;
    eliminate(team, &e->whole, 0, e->most);
}

/* The cliques are the columns of L, and an element's lies within that of the pivot which absorbed
 * it: so the elimination has made its own tree. Returns how many nodes that has. */
static int32_t read_tree(const part *whole, pk_etree *tree)
{
    const pk_quotient *q = &whole->q;
    int32_t placed = 0;
    for (int32_t k = 0; k < whole->count; k++) {
        int32_t first = placed, pivot = whole->pivots[k], below = q->nodes[pivot].degree;
        for (int32_t i = pivot; i != PK_NO_NODE; i = q->follower[i])
            tree->order[tree->position[i] = placed++] = i;
        for (int32_t j = placed - 1, up = q->nodes[pivot].next; j >= first; up = tree->order[j--]) {
            tree->parent[j] = up;
            tree->below[j] = below;
            below += q->graph->weights[tree->order[j]];
        }
    }
    for (int32_t j = 0; j < placed; j++)
        tree->parent[j] = tree->parent[j] < 0 ? -1 : tree->position[tree->parent[j]];
    return placed;
}

/* Put the dense nodes from `first` on, ordered by what the others leave of the graph. The long rows
 * just before them were placed blind to them, and are ordered again too. */
static void order_dense_nodes(pk_context *context, const pk_graph *graph, int32_t first,
                              pk_effort most, int32_t *order)
{
    int32_t n = graph->nodes, ends = pk_graph_ends(graph);
    double weight = 0;
    for (int32_t i = 0, k = n, most_ends = most_neighbours(graph); i < n; i++)
        if (degree_of(graph, i) > most_ends)
            weight += graph->weights[order[--k] = i];
    if (pk_supernode_flops(weight, 0) <= ends) /* too little to save */
        return;
    while (first > 0 && degree_of(graph, order[first - 1]) > ends / n)
        first--;
    int32_t count = n - first;
    if (count > n / 2) /* so the graphs shrink geometrically */
        return;
    pk_graph rest = pk_graph_remainder(context, graph, order + first, count, most.steps);
    pk_etree inner =
        rest.weights ? pk_order_by_minimum_degree(context, &rest, NULL, most) : (pk_etree){0};
    for (int32_t k = 0; inner.order && k < count; k++)
        inner.order[k] = order[first + inner.order[k]];
    if (inner.order)
        memcpy(order + first, inner.order, (size_t)count * sizeof *order);
    pk_etree_free(&inner);
    pk_graph_free(&rest);
}

pk_etree pk_order_by_minimum_degree(pk_context *context, const pk_graph *graph,
                                    const uint8_t *stages, pk_effort most)
{
    int64_t n = graph->nodes;
    elimination *e = pk_alloc_zeros(context, 1, sizeof *e);
    pk_quotient_node *nodes = pk_alloc(context, n, sizeof *nodes);
    int32_t *work = pk_alloc(context, 3 * n + n / 4 + 1, sizeof *work), placed = 0;
    pk_etree tree = {0};
    if (e && nodes && work) {
        e->whole.q = (pk_quotient){graph, nodes, work, work + n, 0, graph->nodes, .stages = stages};
        for (int32_t i = 0; i < n; i++)
            e->whole.q.weight_left += graph->weights[i];
        e->whole.pivots = work + 2 * n;
        e->stages = (uint8_t *)(work + 3 * n);
        e->count = count_parts(graph);
        e->most = most;
        int threads = pk_threads_for(context, 16 * (int64_t)pk_graph_ends(graph));
        pk_run_on_host(context, (int)pk_min(threads, e->count), eliminate_parts, e);
        pk_run_on_host(context, 1, eliminate_rest, e);
        for (int k = 0; k < e->count; k++)
            pk_quotient_close(&e->parts[k].q);
        pk_quotient_close(&e->whole.q);
        most.steps -= (double)e->whole.q.steps;
        tree = e->whole.gives_up ? tree : pk_etree_alloc(context, n);
        placed = tree.order ? read_tree(&e->whole, &tree) : 0;
    }
    pk_free(e);
    pk_free(nodes);
    pk_free(work);
    if (tree.order && placed < n) { /* no clique has counted the dense nodes */
        order_dense_nodes(context, graph, placed, most, tree.order);
        pk_etree_find(context, graph, &tree);
    }
    pk_etree_finish(context, graph, &tree);
    return tree;
}
