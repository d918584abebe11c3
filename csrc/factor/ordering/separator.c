/* A vertex separator by the multilevel method (Karypis and Kumar, 1998): merge pairs of nodes until
 * few are left, cut that graph, and improve the cut on each finer one (Fiduccia and Mattheyses). */
#include "factor/ordering/graph.h"

#include "core/memory.h"

#include <math.h>
#include <string.h>

enum {
    COARSEST = 120, /* nodes */
    TRIALS = 6,     /* of a first cut */
    PASSES = 10,
    MOST_IDLE = 120, /* moves that may go by with no better cut */
};
static const double LARGEST_SIDE = 0.62;

/* The separator's nodes that may still move, with the greatest gain first. */
typedef struct {
    int32_t *nodes, count;
    int32_t *place; /* of each node; -1 if it is not here */
    int32_t *gain;
} heap;

typedef struct {
    const pk_graph *graph;
    uint8_t *side;
    int64_t weight[3];
    heap movable;
    int32_t *changed, changes; /* since the pass began */
} cut;

static void heap_put(heap *h, int32_t node, int32_t at)
{
    h->nodes[at] = node;
    h->place[node] = at;
}

/* For a new node, or one whose gain has risen. */
static void heap_raise(heap *h, int32_t node)
{
    int32_t at = h->place[node] < 0 ? h->count++ : h->place[node];
    for (; at > 0 && h->gain[h->nodes[(at - 1) / 2]] < h->gain[node]; at = (at - 1) / 2)
        heap_put(h, h->nodes[(at - 1) / 2], at);
    heap_put(h, node, at);
}

static int32_t heap_pop(heap *h)
{
    int32_t top = h->nodes[0], last = h->nodes[--h->count], at = 0;
    for (int32_t child = 1; child < h->count; at = child, child = 2 * child + 1) {
        child += child + 1 < h->count && h->gain[h->nodes[child + 1]] > h->gain[h->nodes[child]];
        if (h->gain[h->nodes[child]] <= h->gain[last])
            break;
        heap_put(h, h->nodes[child], at);
    }
    heap_put(h, last, at);
    h->place[top] = -1;
    return top;
}

static void set_side(cut *c, int32_t node, int side)
{
    c->weight[c->side[node]] -= c->graph->weights[node];
    c->weight[side] += c->graph->weights[node];
    c->side[node] = (uint8_t)side;
}

/* If it leaves the separator, its neighbours on the side `from` must enter. */
static void offer(cut *c, int32_t node, int from)
{
    const pk_graph *graph = c->graph;
    int32_t gain = graph->weights[node];
    for (int32_t k = graph->offsets[node]; k < graph->offsets[node + 1]; k++)
        gain -= c->side[graph->neighbours[k]] == from ? graph->weights[graph->neighbours[k]] : 0;
    c->movable.gain[node] = gain;
    heap_raise(&c->movable, node);
}

static void move(cut *c, int32_t node, int to)
{
    const pk_graph *graph = c->graph;
    set_side(c, c->changed[c->changes++] = node, to);
    for (int32_t k = graph->offsets[node]; k < graph->offsets[node + 1]; k++) {
        int32_t pulled = graph->neighbours[k];
        if (c->side[pulled] != 1 - to)
            continue;
        set_side(c, c->changed[c->changes++] = pulled, PK_SEPARATOR);
        for (int32_t t = graph->offsets[pulled]; t < graph->offsets[pulled + 1]; t++)
            if (c->movable.place[graph->neighbours[t]] >= 0) {
                c->movable.gain[graph->neighbours[t]] += graph->weights[pulled];
                heap_raise(&c->movable, graph->neighbours[t]);
            }
        offer(c, pulled, 1 - to);
    }
}

/* The separator's weight, with a price on unequal sides. */
static double cost(const cut *c)
{
    double product = (double)c->weight[0] * (double)c->weight[1];
    double sum = (double)(c->weight[0] + c->weight[1]);
    return product > 0 ? (double)(c->weight[PK_SEPARATOR] + 1) * sum / sqrt(product) : INFINITY;
}

/* Let one side grow, and go back to the best cut on the way. Returns whether that is a new one. */
static bool grow(cut *c, int to, int most_idle)
{
    double best = cost(c), total = (double)(c->weight[0] + c->weight[1] + c->weight[2]);
    int32_t kept = c->changes = 0;
    for (int32_t node = 0; node < c->graph->nodes; node++)
        if (c->side[node] == PK_SEPARATOR)
            offer(c, node, 1 - to);
    for (int idle = 0; c->movable.count > 0 && idle < most_idle; idle++) {
        if ((double)c->weight[to] > LARGEST_SIDE * total)
            break;
        move(c, heap_pop(&c->movable), to);
        if (cost(c) < best) {
            best = cost(c);
            kept = c->changes;
            idle = 0;
        }
    }
    while (c->movable.count > 0)
        c->movable.place[c->movable.nodes[--c->movable.count]] = -1;
    while (c->changes > kept) {
        int32_t node = c->changed[--c->changes];
        set_side(c, node, c->side[node] == to ? PK_SEPARATOR : 1 - to);
    }
    return kept > 0;
}

static void refine(cut *c)
{
    int to = c->weight[1] < c->weight[0];
    for (int pass = 0, failures = 0; pass < PASSES && failures < 2; pass++, to = 1 - to)
        failures = grow(c, to, MOST_IDLE) ? 0 : failures + 1;
}

static void weigh(cut *c)
{
    memset(c->weight, 0, sizeof c->weight);
    for (int32_t node = 0; node < c->graph->nodes; node++)
        c->weight[c->side[node]] += c->graph->weights[node];
}

/* Grow side 0 from each of a few seeds. Where it fills a whole component, it takes the next seed.
 */
static void cut_coarsest(pk_context *context, cut *c)
{
    int32_t n = c->graph->nodes;
    uint8_t *best = pk_alloc(context, n, 1);
    double least = INFINITY;
    for (int trial = 0; best && trial < TRIALS; trial++) {
        memset(c->side, 1, (size_t)n);
        weigh(c);
        int32_t seed = (int32_t)((pk_noise(trial) + 1) / 2 * n);
        for (int32_t k = 0; k < n && k < COARSEST && c->weight[0] < c->weight[1] / 2; k++)
            if (c->side[(seed + k) % n] == 1) {
                set_side(c, (seed + k) % n, PK_SEPARATOR);
                grow(c, 0, n);
            }
        refine(c);
        if (trial == 0 || cost(c) < least) {
            least = cost(c);
            memcpy(best, c->side, (size_t)n);
        }
    }
    if (best)
        memcpy(c->side, best, (size_t)n);
    pk_free(best);
}

/* A graph whose edges count those of the finest that they stand for; NULL for ones. */
typedef struct {
    pk_graph graph;
    int32_t *strengths;
} level;

/* Pair each node with the free neighbour that it is joined to most strongly for its weight. */
static int32_t match(const level *fine, int32_t heaviest, int32_t *mate, int32_t *coarse_of)
{
    const pk_graph *graph = &fine->graph;
    int32_t count = 0;
    memset(mate, -1, (size_t)graph->nodes * sizeof *mate);
    for (int32_t i = 0; i < graph->nodes; i++) {
        if (mate[i] >= 0)
            continue;
        int32_t chosen = i;
        float best = 0;
        for (int32_t k = graph->offsets[i]; k < graph->offsets[i + 1]; k++) {
            int32_t j = graph->neighbours[k];
            if (mate[j] >= 0 || graph->weights[i] + graph->weights[j] > heaviest)
                continue;
            float strength = fine->strengths ? (float)fine->strengths[k] : 1;
            float score = strength * (4 + (float)pk_noise(k)) / (float)graph->weights[j];
            chosen = score > best ? j : chosen;
            best = score > best ? score : best;
        }
        mate[i] = chosen;
        mate[chosen] = i;
        coarse_of[i] = coarse_of[chosen] = count++;
    }
    return count;
}

static level contract(pk_context *context, const level *fine, int32_t count, const int32_t *mate,
                      const int32_t *coarse_of)
{
    const pk_graph *graph = &fine->graph;
    level coarse = {pk_graph_alloc(context, count, pk_graph_ends(graph)),
                    pk_alloc(context, pk_graph_ends(graph), sizeof *coarse.strengths)};
    int32_t *place = pk_alloc(context, count, sizeof *place), used = 0;
    if (!place)
        return coarse;
    memset(place, -1, (size_t)count * sizeof *place);
    for (int32_t first = 0; first < graph->nodes; first++) {
        if (mate[first] < first)
            continue;
        int32_t own = coarse_of[first], begin = coarse.graph.offsets[own] = used;
        for (int member = 0; member <= (mate[first] != first); member++) {
            int32_t i = member ? mate[first] : first;
            coarse.graph.weights[own] += graph->weights[i];
            for (int32_t k = graph->offsets[i]; k < graph->offsets[i + 1]; k++) {
                int32_t j = coarse_of[graph->neighbours[k]];
                if (j == own)
                    continue;
                if (place[j] < begin) {
                    coarse.graph.neighbours[place[j] = used++] = j;
                    coarse.strengths[place[j]] = 0;
                }
                coarse.strengths[place[j]] += fine->strengths ? fine->strengths[k] : 1;
            }
        }
    }
    coarse.graph.offsets[count] = used;
    pk_free(place);
    return coarse;
}

/* `work` has the heap and the log, for the finest graph. */
static void cut_level(pk_context *context, const level *fine, int32_t heaviest, cut *work,
                      uint8_t *side)
{
    int32_t n = fine->graph.nodes, *mate = pk_alloc(context, 2 * (int64_t)n, sizeof *mate);
    if (!mate || !pk_poll(context)) {
        pk_free(mate);
        return;
    }
    int32_t *coarse_of = mate + n,
            count = n > COARSEST ? match(fine, heaviest, mate, coarse_of) : n;
    bool is_coarsest = count >= n - n / 10;
    if (!is_coarsest) {
        level coarse = contract(context, fine, count, mate, coarse_of);
        uint8_t *coarse_side = pk_alloc(context, count, 1);
        cut_level(context, &coarse, heaviest, work, coarse_side);
        for (int32_t i = 0; pk_ok(context) && coarse_side && i < n; i++)
            side[i] = coarse_side[coarse_of[i]];
        pk_graph_free(&coarse.graph);
        pk_free(coarse.strengths);
        pk_free(coarse_side);
    }
    pk_free(mate);
    work->graph = &fine->graph;
    work->side = side;
    if (is_coarsest) {
        cut_coarsest(context, work);
    } else if (pk_ok(context)) {
        weigh(work);
        refine(work);
    }
}

void pk_find_separator(pk_context *context, const pk_graph *graph, uint8_t *side)
{
    int64_t n = graph->nodes, total = 0;
    int32_t *arrays = pk_alloc(context, 5 * n, sizeof *arrays);
    if (!arrays)
        return;
    cut work = {.movable = {.nodes = arrays, .place = arrays + n, .gain = arrays + 2 * n},
                .changed = arrays + 3 * n};
    memset(work.movable.place, -1, (size_t)n * sizeof *arrays);
    for (int32_t i = 0; i < n; i++)
        total += graph->weights[i];
    cut_level(context, &(level){*graph, NULL}, (int32_t)(2 + 2 * total / COARSEST), &work, side);
    pk_free(arrays);
}
