/* Elimination with approximate degrees (Amestoy, Davis and Duff, 1996). The pivot has the least
 * approximate fill for each of its unknowns (Rothberg and Eisenstat, 1998). */
#include "factor/ordering/quotient.h"

#include "core/memory.h"

#include <math.h>
#include <string.h>

enum { NONE = PK_NO_NODE };

typedef pk_quotient_node node;
typedef pk_quotient quotient;
typedef pk_pivot pivot;

static bool is_in_stage(const quotient *q, int32_t i)
{
    return !q->stages || q->stages[i] == q->stage;
}

/* The rest of a variable's latest clique. */
static int32_t joined_to(const quotient *q, const node *self)
{
    return self->elements > 0 ? q->nodes[q->lists[self->start]].degree - self->weight : 0;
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

static void start_stage(quotient *q)
{
    q->stage++;
    for (int32_t i = q->begin; i < q->end; i++)
        if (q->nodes[i].weight > 0 && is_in_stage(q, i))
            enqueue(q, i, joined_to(q, &q->nodes[i]));
}

static int32_t next_pivot(quotient *q)
{
    for (;;) {
        while (q->least < q->keys && q->buckets[q->least] == NONE)
            q->least++;
        if (q->least < q->keys)
            return q->buckets[q->least];
        start_stage(q);
    }
}

/* Close the gaps between the lists. Each lends its first place to its owner's number. */
static void compact(quotient *q)
{
    for (int32_t i = q->begin; i < q->end; i++) {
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
        __builtin_prefetch(q->lists + q->nodes[i].start);
        q->nodes[i].weight = -weight;
        p->clique_weight += weight;
        p->clique[p->length++] = i;
        if (is_in_stage(q, i))
            dequeue(q, i);
    }
}

static void absorb(node *element, const pivot *p)
{
    element->next = element->mark ? p->node : element->next;
    element->start = NONE;
    element->mark = 0;
}

/* Pivots lie far apart, so each would wait for memory. Those behind this one in its bucket are
 * likely to be next: fetch the first one's neighbours, the second one's list, and the third. */
PK_SPECIALISED void prefetch_pivots(const quotient *q, int32_t first)
{
    if (first == NONE)
        return;
    const node *self = &q->nodes[first];
    for (int32_t k = 0; k < pk_min(self->length, 16); k++)
        __builtin_prefetch(&q->nodes[q->lists[self->start + k]]);
    if (self->next == NONE)
        return;
    __builtin_prefetch(q->lists + q->nodes[self->next].start);
    __builtin_prefetch(q->nodes + q->nodes[self->next].next);
}

/* The union of the pivot's variables and its elements' cliques. */
static pivot form_clique(quotient *q, int32_t chosen)
{
    node *self = &q->nodes[chosen];
    pivot p = {.node = chosen, .weight = self->weight};
    dequeue(q, chosen);
    prefetch_pivots(q, self->next);
    self->weight = 0;
    if (self->elements > 0 && q->capacity - q->used < pk_min(self->degree, q->end - q->begin))
        compact(q);
    int32_t *own = q->lists + self->start;
    p.clique = self->elements > 0 ? q->lists + q->used : own;
    for (int32_t k = 0; k < self->elements; k++) {
        node *element = &q->nodes[own[k]];
        add_to_clique(q, &p, q->lists + element->start, element->length);
        absorb(element, &p);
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

/* A neighbour in another part is on its interface, so it is still as the graph has it. */
static int32_t weight_of(const quotient *q, int32_t j)
{
    bool is_own = (uint32_t)(j - q->begin) < (uint32_t)(q->end - q->begin);
    return is_own ? q->nodes[j].weight : q->graph->weights[j];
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
            absorb(element, p);
            continue;
        }
        degree += element->mark - flag;
        hash += (uint32_t)(list[kept++] = list[k]);
    }
    int32_t elements = kept;
    for (int32_t k = self->elements, end = self->length; k < end; k++) {
        int32_t j = list[kept] = list[k], weight = weight_of(q, j), is_kept = -(weight > 0);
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
    if (q->stages && q->stages[i] == PK_INTERFACE) /* to compare it would mark another's nodes */
        return;
    self->previous = (int32_t)(hash >> 1);
    self->next = q->by_hash[(uint32_t)self->previous & hash_mask];
    q->by_hash[(uint32_t)self->previous & hash_mask] = i;
}

static void clear_marks(quotient *q)
{
    for (int32_t i = q->begin; i < q->end; i++)
        q->nodes[i].mark = q->nodes[i].mark != 0;
    q->flag = 2;
}

static void advance_flag(quotient *q, int32_t by)
{
    if (q->flag < INT32_MAX / 2 - by)
        q->flag += by;
    else
        clear_marks(q);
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
                      .mark = 1,
                      .next = NONE};
}

pk_pivot pk_quotient_eliminate(pk_quotient *q)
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

bool pk_quotient_open(pk_context *context, pk_quotient *q, int64_t length)
{
    int64_t n = q->end - q->begin, keys = pk_min(2 * (int64_t)q->graph->nodes + 64, 1 << 16);
    q->capacity = (int32_t)pk_min(INT32_MAX, length + length / 2 + 2 * n);
    q->lists = pk_alloc(context, q->capacity, sizeof *q->lists);
    q->buckets = pk_alloc(context, keys + 2 * n, sizeof *q->buckets);
    if (!q->lists || !q->buckets)
        return false;
    memset(q->buckets, NONE, (size_t)(keys + 2 * n) * sizeof *q->buckets);
    q->by_hash = q->buckets + keys;
    q->used = (int32_t)length;
    q->least = q->keys = (int32_t)keys;
    q->stage = -1;
    q->flag = 2;
    return true;
}

void pk_quotient_settle(pk_quotient *q)
{
    compact(q);
    clear_marks(q);
}

void pk_quotient_close(pk_quotient *q)
{
    pk_free(q->lists);
    pk_free(q->buckets);
    q->lists = q->buckets = NULL;
}
