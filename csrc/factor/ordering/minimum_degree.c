/* Elimination on the quotient graph, with approximate degrees (Amestoy, Davis and Duff, 1996). The
 * pivot has the least approximate fill for each of its unknowns (Rothberg and Eisenstat, 1998).
 *
 * An eliminated node becomes an element, whose list is its clique. The list of any other node, a
 * variable, has its elements and then the variables that no element joins it to. */
#include "factor/ordering/graph.h"

#include "core/memory.h"

#include <math.h>
#include <string.h>

enum { NONE = -1 };

typedef struct {
    int32_t start, length, elements; /* of its list; `start` is NONE once it has none */
    int32_t weight; /* 0 if it is not a variable, and negated while it is in the new clique */
    int32_t degree; /* a bound on a variable's; the weight of an element's clique */
    int32_t mark;   /* 0 for an absorbed element; else see `weigh_elements` */
    int32_t next, previous; /* in its bucket, whose first has ~key before it; or by hash */
} node;

typedef struct {
    node *nodes;
    int32_t count;
    int32_t *lists, used, capacity;
    int32_t *buckets, least, keys;
    int32_t *by_hash;
    int32_t *follower, *last_follower; /* the nodes that have merged into each */
    const uint8_t *stages;
    int stage;
    int32_t flag, heaviest; /* marks from `flag` up are this pivot's; of any clique so far */
    int32_t weight_left;
    int64_t steps;
} quotient;

/* The pivot, with all that is eliminated beside it, and its clique. */
typedef struct {
    int32_t node, weight;
    int32_t *clique, length, clique_weight;
} pivot;

static bool is_in_stage(const quotient *q, int32_t i)
{
    return !q->stages || q->stages[i] == q->stage;
}

/* Eliminating i joins its neighbours, of which `joined` are a clique already. */
static void enqueue(quotient *q, int32_t i, int32_t joined)
{
    node *self = &q->nodes[i];
    float degree = (float)self->degree, old = (float)pk_min(joined, self->degree);
    float fill = (degree - old) * (degree + old) / (float)self->weight;
    int32_t key = (int32_t)pk_min(q->keys - 1, (int64_t)(2 * sqrtf(fill)));
    self->next = q->buckets[key];
    self->previous = ~key;
    if (self->next != NONE)
        q->nodes[self->next].previous = i;
    q->buckets[key] = i;
    q->least = key < q->least ? key : q->least;
}

static void dequeue(quotient *q, int32_t i)
{
    const node *self = &q->nodes[i];
    if (self->next != NONE)
        q->nodes[self->next].previous = self->previous;
    if (self->previous < 0)
        q->buckets[~self->previous] = self->next;
    else
        q->nodes[self->previous].next = self->next;
}

static int32_t next_pivot(quotient *q)
{
    for (;;) {
        while (q->least < q->keys && q->buckets[q->least] == NONE)
            q->least++;
        if (q->least < q->keys)
            return q->buckets[q->least];
        q->stage++;
        for (int32_t i = 0; i < q->count; i++)
            if (q->nodes[i].weight > 0 && is_in_stage(q, i))
                enqueue(q, i, 0);
    }
}

/* Close the gaps between the lists. Each lends its first place to its owner's number. */
static void compact(quotient *q)
{
    for (int32_t i = 0; i < q->count; i++) {
        node *self = &q->nodes[i];
        if (self->start != NONE && self->length > 0) {
            int32_t first = q->lists[self->start];
            q->lists[self->start] = ~i;
            self->start = first;
        }
    }
    int32_t to = 0;
    for (int32_t from = 0; from < q->used; from++) {
        if (q->lists[from] >= 0)
            continue;
        node *self = &q->nodes[~q->lists[from]];
        q->lists[from] = self->start;
        memmove(q->lists + to, q->lists + from, (size_t)self->length * sizeof *q->lists);
        self->start = to;
        to += self->length;
        from += self->length - 1;
    }
    q->used = to;
}

static void add_to_clique(quotient *q, pivot *p, const int32_t *list, int32_t length)
{
    for (int32_t k = 0; k < length; k++) {
        int32_t i = list[k], weight = q->nodes[i].weight;
        if (weight <= 0)
            continue;
        q->nodes[i].weight = -weight;
        p->clique_weight += weight;
        p->clique[p->length++] = i;
        if (is_in_stage(q, i))
            dequeue(q, i);
    }
}

static void absorb(node *element)
{
    element->start = NONE;
    element->mark = 0;
}

/* The union of the pivot's variables and its elements' cliques. */
static pivot form_clique(quotient *q, int32_t chosen)
{
    node *self = &q->nodes[chosen];
    pivot p = {.node = chosen, .weight = self->weight};
    dequeue(q, chosen);
    self->weight = 0;
    if (self->elements > 0 && q->capacity - q->used < pk_min(self->degree, q->count))
        compact(q);
    int32_t *own = q->lists + self->start;
    p.clique = self->elements > 0 ? q->lists + q->used : own;
    for (int32_t k = 0; k < self->elements; k++) {
        node *element = &q->nodes[own[k]];
        add_to_clique(q, &p, q->lists + element->start, element->length);
        absorb(element);
    }
    add_to_clique(q, &p, own + self->elements, self->length - self->elements);
    return p;
}

/* For each element that meets the clique, mark - flag becomes its weight outside it. */
static void weigh_elements(quotient *q, const pivot *p)
{
    for (int32_t k = 0; k < p->length; k++) {
        const node *self = &q->nodes[p->clique[k]];
        const int32_t *list = q->lists + self->start, flag = q->flag, weight = -self->weight;
        for (int32_t e = 0, end = self->elements; e < end; e++) {
            node *element = &q->nodes[list[e]];
            int32_t mark = element->mark < flag ? element->degree + flag : element->mark;
            element->mark = element->mark ? mark - weight : 0;
        }
    }
}

static void merge(quotient *q, int32_t into, int32_t i)
{
    q->follower[q->last_follower[into]] = i;
    q->last_follower[into] = q->last_follower[i];
    q->nodes[i].weight = 0;
    q->nodes[i].start = NONE;
}

/* Drop from i's list what the new element covers, and put that first. If nothing else is left, i
 * is eliminated with the pivot. Otherwise `degree` counts what lies outside the clique. */
static void update_variable(quotient *q, pivot *p, int32_t i, uint32_t hash_mask)
{
    node *self = &q->nodes[i];
    int32_t *list = q->lists + self->start, kept = 0;
    int64_t degree = 0;
    uint32_t hash = 0;
    q->steps += 4 + self->elements + self->length;
    for (int32_t k = 0, end = self->elements, flag = q->flag; k < end; k++) {
        node *element = &q->nodes[list[k]];
        if (element->mark <= flag) {
            absorb(element);
            continue;
        }
        degree += element->mark - flag;
        hash += (uint32_t)(list[kept++] = list[k]);
    }
    int32_t elements = kept;
    for (int32_t k = self->elements, end = self->length; k < end; k++) {
        int32_t j = list[kept] = list[k], weight = q->nodes[j].weight, is_kept = -(weight > 0);
        degree += weight & is_kept;
        hash += (uint32_t)(j & is_kept);
        kept -= is_kept;
    }
    if (kept == 0 && is_in_stage(q, i)) {
        p->weight -= self->weight;
        p->clique_weight += self->weight;
        merge(q, p->node, i);
        return;
    }
    list[kept] = list[elements]; /* there is room: the pivot, or one of its elements, was here */
    list[elements] = list[0];
    list[0] = p->node;
    self->elements = elements + 1;
    self->length = kept + 1;
    self->degree = (int32_t)pk_min(self->degree, degree);
    self->previous = (int32_t)(hash >> 1);
    self->next = q->by_hash[(uint32_t)self->previous & hash_mask];
    q->by_hash[(uint32_t)self->previous & hash_mask] = i;
}

static void advance_flag(quotient *q, int32_t by)
{
    if (q->flag < INT32_MAX / 2 - by) {
        q->flag += by;
        return;
    }
    for (int32_t i = 0; i < q->count; i++)
        q->nodes[i].mark = q->nodes[i].mark != 0;
    q->flag = 2;
}

static bool have_one_list(quotient *q, const node *one, const node *other)
{
    if (one->previous != other->previous || one->length != other->length ||
        one->elements != other->elements)
        return false;
    advance_flag(q, 1);
    for (int32_t k = 1; k < one->length; k++)
        q->nodes[q->lists[one->start + k]].mark = q->flag;
    for (int32_t k = 1; k < other->length; k++)
        if (q->nodes[q->lists[other->start + k]].mark != q->flag)
            return false;
    return true;
}

/* Variables with equal lists become one. */
static void merge_twins(quotient *q, uint32_t hash_mask)
{
    for (uint32_t slot = 0; slot <= hash_mask; slot++) {
        for (int32_t i = q->by_hash[slot]; i != NONE; i = q->nodes[i].next) {
            node *self = &q->nodes[i];
            for (int32_t *link = &self->next; *link != NONE;) {
                int32_t j = *link;
                if ((q->stages && q->stages[i] != q->stages[j]) ||
                    !have_one_list(q, self, &q->nodes[j])) {
                    link = &q->nodes[j].next;
                    continue;
                }
                self->weight += q->nodes[j].weight;
                *link = q->nodes[j].next;
                merge(q, i, j);
            }
        }
        q->by_hash[slot] = NONE;
    }
}

static void finish_element(quotient *q, const pivot *p)
{
    int32_t length = 0;
    q->weight_left -= p->weight;
    for (int32_t k = 0; k < p->length; k++) {
        int32_t i = p->clique[k];
        node *self = &q->nodes[i];
        if (self->weight == 0)
            continue;
        self->weight = -self->weight;
        int32_t joined = p->clique_weight - self->weight;
        self->degree =
            (int32_t)pk_min((int64_t)self->degree + joined, q->weight_left - self->weight);
        if (is_in_stage(q, i))
            enqueue(q, i, joined);
        p->clique[length++] = i;
    }
    node *element = &q->nodes[p->node];
    q->used += element->elements > 0 ? length : 0;
    *element = (node){.start = (int32_t)(p->clique - q->lists),
                      .length = length,
                      .degree = p->clique_weight,
                      .mark = 1};
}

static pivot eliminate(quotient *q)
{
    pivot p = form_clique(q, next_pivot(q));
    uint32_t hash_mask = 0;
    while (hash_mask + 1 < (uint32_t)p.length)
        hash_mask = 2 * hash_mask + 1;
    weigh_elements(q, &p);
    for (int32_t k = 0; k < p.length; k++)
        update_variable(q, &p, p.clique[k], hash_mask);
    q->heaviest = (int32_t)pk_max(q->heaviest, p.clique_weight);
    advance_flag(q, q->heaviest);
    merge_twins(q, hash_mask);
    advance_flag(q, 1);
    finish_element(q, &p);
    return p;
}

/* A node with very many neighbours is read again as each of them is eliminated, which is quadratic:
 * it is left out, and goes last. Returns where such nodes begin in `order`. */
static int32_t start(quotient *q, const pk_graph *graph, int32_t *order)
{
    int32_t first_dense = q->count;
    double most = fmin(16 + 10 * sqrt(q->count), 400 + 20.0 * q->used / (1 + q->count));
    memcpy(q->lists, graph->neighbours, (size_t)q->used * sizeof *q->lists);
    memset(q->buckets, NONE, (size_t)q->keys * sizeof *q->buckets);
    memset(q->by_hash, NONE, 2 * (size_t)q->count * sizeof *q->by_hash);
    for (int32_t i = 0; i < q->count; i++) {
        int32_t begin = graph->offsets[i], length = graph->offsets[i + 1] - begin, degree = 0;
        for (int32_t k = begin; k < begin + length; k++)
            degree += graph->weights[graph->neighbours[k]];
        q->nodes[i] = (node){begin, length, 0, graph->weights[i], degree, 1, NONE, NONE};
        if (length > most) {
            q->nodes[i] = (node){.start = NONE, .mark = 1};
            order[--first_dense] = i;
        }
        q->follower[i] = NONE;
        q->last_follower[i] = i;
        q->weight_left += q->nodes[i].weight;
    }
    return first_dense;
}

/* Order the dense nodes, from `first` on, by what the others leave of the graph. The long rows just
 * before them were placed blind to them, and are ordered again too. */
static void order_dense_nodes(pk_context *context, const pk_graph *graph, int32_t first,
                              pk_effort most, int32_t *order)
{
    int32_t n = graph->nodes, ends = pk_graph_ends(graph);
    double weight = 0;
    for (int32_t k = first; k < n; k++)
        weight += graph->weights[order[k]];
    if (pk_supernode_flops(weight, 0) <= ends) /* too little to save */
        return;
    while (first > 0 &&
           graph->offsets[order[first - 1] + 1] - graph->offsets[order[first - 1]] > ends / n)
        first--;
    int32_t count = n - first;
    if (count > n / 2) /* so the graphs shrink geometrically */
        return;
    pk_graph rest = pk_graph_remainder(context, graph, order + first, count, most.steps);
    int32_t *inner = rest.weights ? pk_alloc(context, count, sizeof *inner) : NULL;
    if (inner && pk_order_by_minimum_degree(context, &rest, NULL, most, inner)) {
        for (int32_t k = 0; k < count; k++)
            inner[k] = order[first + inner[k]];
        memcpy(order + first, inner, (size_t)count * sizeof *order);
    }
    pk_free(inner);
    pk_graph_free(&rest);
}

bool pk_order_by_minimum_degree(pk_context *context, const pk_graph *graph, const uint8_t *stages,
                                pk_effort most, int32_t *order)
{
    int64_t n = graph->nodes, ends = pk_graph_ends(graph), keys = pk_min(2 * n + 64, 1 << 16);
    int64_t capacity = pk_min(INT32_MAX, ends + ends / 2 + 2 * n);
    quotient q = {.nodes = pk_alloc(context, n, sizeof *q.nodes),
                  .count = graph->nodes,
                  .lists = pk_alloc(context, capacity, sizeof *q.lists),
                  .used = (int32_t)ends,
                  .capacity = (int32_t)capacity,
                  .keys = (int32_t)keys,
                  .least = (int32_t)keys,
                  .stages = stages,
                  .stage = -1,
                  .flag = 2};
    q.buckets = pk_alloc(context, keys + 4 * n, sizeof *q.buckets);
    double flops = 0;
    bool gives_up = false;
    int32_t placed = 0;
    if (q.nodes && q.lists && q.buckets) {
        q.by_hash = q.buckets + keys;
        q.follower = q.by_hash + 2 * n;
        q.last_follower = q.follower + n;
        int32_t end = start(&q, graph, order);
        for (int64_t polled = 0; placed < end && !gives_up && pk_ok(context);) {
            pivot p = eliminate(&q);
            for (int32_t i = p.node; i != NONE; i = q.follower[i])
                order[placed++] = i;
            flops += pk_supernode_flops(p.weight, p.clique_weight);
            gives_up = (double)q.steps > most.steps ||
                       fmax(flops, pk_supernode_flops(p.clique_weight, 0)) > most.flops;
            if (q.steps > polled + 100000 && pk_poll(context))
                polled = q.steps;
        }
    }
    pk_free(q.nodes);
    pk_free(q.lists);
    pk_free(q.buckets);
    most.steps -= (double)q.steps;
    if (pk_ok(context) && !gives_up)
        order_dense_nodes(context, graph, placed, most, order);
    return pk_ok(context) && !gives_up;
}
