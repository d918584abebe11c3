/* The elimination tree, in which j's parent is the first row below the diagonal in column j of L
 * (Liu, 1986); and the column counts, in nearly linear time (Gilbert, Ng and Peyton, 1994). */
#include "factor/etree.h"

#include "core/memory.h"

#include <math.h>
#include <string.h>

static void invert(const int32_t *order, int32_t count, int32_t *position)
{
    for (int32_t j = 0; j < count; j++)
        position[order[j]] = j;
}

/* Each row adopts the roots of the trees that hold its earlier neighbours. */
static void find_parents(const pk_graph *graph, pk_etree *tree, int32_t *ancestor)
{
    for (int32_t i = 0; i < graph->nodes; i++) {
        int32_t node = tree->order[i];
        tree->parent[i] = ancestor[i] = -1;
        tree->below[i] = 0;
        for (int32_t k = graph->offsets[node]; k < graph->offsets[node + 1]; k++)
            for (int32_t j = tree->position[graph->neighbours[k]]; j < i;) {
                int32_t next = ancestor[j];
                ancestor[j] = i;
                if (next < 0) {
                    tree->parent[j] = i;
                    break;
                }
                j = next;
            }
    }
}

static void move_to_places(int32_t *values, const int32_t *place, int32_t count, int32_t *work)
{
    for (int32_t j = 0; j < count; j++)
        work[place[j]] = values[j];
    memcpy(values, work, (size_t)count * sizeof *values);
}

/* Renumber, so that each subtree is consecutive. From the roots down, each node takes the last
 * free place in its parent's stretch. */
static void postorder(int32_t count, pk_etree *tree, int32_t *size, int32_t *place)
{
    int32_t *last_free = tree->position, last_root = count - 1;
    for (int32_t j = 0; j < count; j++)
        size[j] = 1;
    for (int32_t j = 0; j < count; j++)
        if (tree->parent[j] >= 0)
            size[tree->parent[j]] += size[j];
    for (int32_t j = count - 1; j >= 0; j--) {
        int32_t *last = tree->parent[j] < 0 ? &last_root : &last_free[tree->parent[j]];
        place[j] = *last;
        *last -= size[j];
        last_free[j] = place[j] - 1;
    }
    for (int32_t j = 0; j < count; j++)
        tree->parent[j] = tree->parent[j] < 0 ? -1 : place[tree->parent[j]];
    move_to_places(tree->parent, place, count, size);
    move_to_places(tree->below, place, count, size);
    move_to_places(tree->order, place, count, size);
    invert(tree->order, count, tree->position);
}

/* Row i of L is the union of the paths from its earlier neighbours up to i. So give its weight to
 * each of those, take it from where two in a row meet and from i, and sum over subtrees. */
static void count_columns(const pk_graph *graph, pk_etree *tree, int32_t *set, int32_t *previous)
{
    for (int32_t j = 0; j < graph->nodes; j++) {
        set[j] = j;
        previous[j] = -1;
    }
    for (int32_t j = 0; j < graph->nodes; j++) {
        int32_t node = tree->order[j];
        for (int32_t k = graph->offsets[node]; k < graph->offsets[node + 1]; k++) {
            int32_t i = tree->position[graph->neighbours[k]];
            if (i < j)
                continue;
            int32_t weight = graph->weights[graph->neighbours[k]], meeting = previous[i];
            while (meeting >= 0 && set[meeting] != meeting)
                meeting = set[meeting] = set[set[meeting]];
            tree->below[j] += weight;
            tree->below[meeting >= 0 ? meeting : i] -= weight;
            previous[i] = j;
        }
        if (tree->parent[j] >= 0) {
            set[j] = tree->parent[j];
            tree->below[tree->parent[j]] += tree->below[j];
        }
    }
}

pk_etree pk_etree_alloc(pk_context *context, int64_t nodes)
{
    pk_etree tree = {.order = pk_alloc(context, nodes, sizeof(int32_t)),
                     .position = pk_alloc(context, nodes, sizeof(int32_t)),
                     .parent = pk_alloc(context, nodes, sizeof(int32_t)),
                     .below = pk_alloc(context, nodes, sizeof(int32_t))};
    if (!pk_ok(context))
        pk_etree_free(&tree);
    return tree;
}

void pk_etree_find(pk_context *context, const pk_graph *graph, pk_etree *tree)
{
    int64_t n = graph->nodes;
    int32_t *work = pk_alloc(context, 2 * n, sizeof *work);
    if (work) {
        invert(tree->order, graph->nodes, tree->position);
        find_parents(graph, tree, work);
        postorder(graph->nodes, tree, work, work + n);
        count_columns(graph, tree, work, work + n);
    }
    pk_free(work);
}

void pk_etree_finish(pk_context *context, const pk_graph *graph, pk_etree *tree)
{
    int64_t n = graph->nodes;
    int32_t *work = tree->order ? pk_alloc(context, 2 * n, sizeof *work) : NULL;
    if (!work) {
        pk_etree_free(tree);
        tree->flops = INFINITY;
        return;
    }
    postorder(graph->nodes, tree, work, work + n);
    for (int32_t j = 0; j < n; j++) {
        tree->entries += pk_supernode_entries(graph->weights[tree->order[j]], tree->below[j]);
        tree->flops += pk_supernode_flops(graph->weights[tree->order[j]], tree->below[j]);
    }
    pk_free(work);
}

void pk_etree_free(pk_etree *tree)
{
    pk_free(tree->order);
    pk_free(tree->position);
    pk_free(tree->parent);
    pk_free(tree->below);
    *tree = (pk_etree){0};
}
