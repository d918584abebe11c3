/* An order for [K C; C^T 0], from one that took no notice of the zeros.
 *
 * A multiplier's pivot is not zero once the columns of K before it tell it from the multipliers
 * before it. A column that links two sets of multipliers does so for one of the two that each set
 * holds back, and the sets merge. A column with one multiplier links that to the ground, which
 * holds none back. Where C is an incidence matrix no pivot is then zero (de Niet and Wubs, 2009). A
 * set also lets go once all of its columns have gone, as in any saddle point (Bridson, 2007). */
#include "factor/general/arrangement.h"

#include "core/memory.h"
#include "factor/general/numbers.h"

#include <string.h>

/* An entry of B under this gives a pivot, its square, that is no better than a replaced one. */
static const double LEAST_LINK = 0x1p-13;

typedef struct {
    const pk_arrangement *arrangement;
    const pk_csr *A;
    const pk_ordering *ordering;
    int32_t *parent; /* in its set, whose root is held back; the ground is number n */
    int32_t *open;   /* the entries of a root's set whose columns have not gone */
    int32_t *held;   /* for each node: its multipliers that are held back */
    int32_t *linked; /* room for where one row has multipliers */
    int32_t *order, placed;
    int32_t turn; /* the place in the old order that has been reached */
} walk;

static int32_t root_of(const walk *w, int32_t i)
{
    while (w->parent[i] != i)
        i = w->parent[i] = w->parent[w->parent[i]];
    return i;
}

static int32_t place_of(const walk *w, int32_t i)
{
    return i == w->A->rows ? INT32_MAX : w->ordering->tree.position[w->ordering->node_of[i]];
}

/* The root that would come first anyway is let go. */
static void merge(walk *w, int32_t one, int32_t other)
{
    int32_t first = place_of(w, one) < place_of(w, other) ? one : other, kept = one + other - first;
    int32_t node = w->ordering->node_of[first];
    w->parent[first] = kept;
    w->open[kept] += w->open[first];
    if (--w->held[node] == 0 && place_of(w, first) < w->turn)
        w->order[w->placed++] = node;
}

static bool is_link(const walk *w, int32_t i, int64_t k)
{
    double *const *scale = w->arrangement->scale;
    double size = pk_size_of(pk_get(w->A->type, w->A->values, k));
    return size * scale[PK_ROWS][i] * scale[PK_COLUMNS][w->A->columns[k]] >= LEAST_LINK;
}

static void eliminate(walk *w, int32_t i)
{
    const int32_t *columns = w->A->columns + w->A->offsets[i];
    int32_t ground = (int32_t)w->A->rows, sets[2] = {ground, ground}, count = 0, links = 0;
    for (int32_t k = 0, length = (int32_t)(w->A->offsets[i + 1] - w->A->offsets[i]); k < length;
         k++) {
        w->linked[count] = k;
        count += w->arrangement->is_multiplier[columns[k]];
    }
    for (const int32_t *k = w->linked; k < w->linked + count && sets[1] == ground; k++) {
        if (!is_link(w, i, w->A->offsets[i] + *k))
            continue;
        int32_t set = root_of(w, columns[*k]);
        if (set != ground && set != sets[0])
            sets[sets[0] != ground] = set;
        links++;
    }
    if (sets[1] != ground || (sets[0] != ground && links == 1))
        merge(w, sets[0], sets[1]);
    for (const int32_t *k = w->linked; k < w->linked + count; k++) {
        int32_t set = root_of(w, columns[*k]);
        if (set != ground && --w->open[set] == 0)
            merge(w, set, ground);
    }
}

/* `first` and `next` chain each node's other unknowns. */
static void start(walk *w, int32_t *first, int32_t *next)
{
    const pk_csr *A = w->A;
    const bool *is_multiplier = w->arrangement->is_multiplier;
    memset(first, -1, (size_t)w->ordering->graph.nodes * sizeof *first);
    w->parent[A->rows] = (int32_t)A->rows;
    for (int32_t i = 0; i < A->rows; i++) {
        int32_t node = w->ordering->node_of[i];
        w->parent[i] = i;
        if (is_multiplier[i]) {
            w->held[node]++;
            for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
                w->open[i] += !is_multiplier[A->columns[k]];
        } else {
            next[i] = first[node];
            first[node] = i;
        }
    }
}

static void postpone(pk_context *context, const pk_arrangement *arrangement, const pk_csr *A,
                     pk_ordering *ordering)
{
    int64_t n = A->rows, nodes = ordering->graph.nodes;
    walk w = {arrangement, A, ordering, .parent = pk_alloc(context, n + 1, sizeof(int32_t))};
    w.open = pk_alloc_zeros(context, n + 1, sizeof *w.open);
    w.held = pk_alloc_zeros(context, nodes, sizeof *w.held);
    w.linked = pk_alloc(context, n, sizeof *w.linked);
    int32_t *first = pk_alloc(context, nodes, sizeof *first);
    int32_t *next = pk_alloc(context, n, sizeof *next);
    pk_etree tree = pk_etree_alloc(context, nodes);
    w.order = tree.order;
    if (tree.order)
        start(&w, first, next);
    for (; tree.order && w.turn < nodes; w.turn++) {
        int32_t node = ordering->tree.order[w.turn];
        if (w.held[node] == 0)
            w.order[w.placed++] = node;
        for (int32_t i = first[node]; i >= 0; i = next[i])
            eliminate(&w, i);
    }
    for (int32_t node = 0; tree.order && node < nodes; node++)
        if (w.held[node] > 0) /* only if the pattern's symmetry was an accident of its hash */
            w.order[w.placed++] = node;
    if (tree.order &&
        memcmp(tree.order, ordering->tree.order, (size_t)nodes * sizeof(int32_t)) != 0) {
        pk_etree_find(context, &ordering->graph, &tree);
        pk_etree_finish(context, &ordering->graph, &tree);
        pk_etree old = ordering->tree;
        ordering->tree = tree;
        tree = old;
    }
    ordering->method = pk_ok(context) ? ordering->method : PK_NO_ORDER;
    pk_etree_free(&tree);
    int32_t *arrays[] = {w.parent, w.open, w.held, w.linked, first, next};
    for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++)
        pk_free(arrays[k]);
}

pk_ordering pk_order_saddle_point(pk_context *context, const pk_arrangement *arrangement,
                                  const pk_csr *A, pk_effort most, double useful_flops)
{
    pk_ordering ordering = {.n = A->rows, .node_of = pk_alloc(context, A->rows, sizeof(int32_t))};
    if (ordering.node_of)
        ordering.graph = pk_graph_of(context, A, arrangement->is_multiplier, ordering.node_of);
    pk_order_nodes(context, &ordering, most, useful_flops);
    if (ordering.method)
        postpone(context, arrangement, A, &ordering);
    return ordering;
}
