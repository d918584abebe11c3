/* The graph of a Schur complement. Two nodes that remain are neighbours if they were, or if both
 * border one connected part of the eliminated nodes (Rose, Tarjan and Lueker, 1976). */
#include "factor/ordering/graph.h"

#include "core/memory.h"

#include <string.h>

enum { UNSEEN = INT32_MIN };

typedef struct {
    const pk_graph *graph;
    const int32_t *kept;
    int32_t count, parts;
    int32_t *label;            /* a kept node's new number, or ~part */
    int32_t *starts, *borders; /* the kept nodes around each part */
    int32_t *seen, *part_seen; /* by which part, or row, each was last met */
} elimination;

/* Returns the length of the new part's border. */
static int32_t search_part(elimination *e, int32_t root, int32_t *queue)
{
    const pk_graph *graph = e->graph;
    int32_t part = e->parts++, end = e->starts[part];
    e->label[queue[0] = root] = ~part;
    for (int32_t head = 0, tail = 1; head < tail; head++)
        for (int32_t k = graph->offsets[queue[head]]; k < graph->offsets[queue[head] + 1]; k++) {
            int32_t j = graph->neighbours[k], label = e->label[j];
            if (label == UNSEEN)
                e->label[queue[tail++] = j] = ~part;
            else if (label >= 0 && e->seen[label] != part)
                e->seen[e->borders[end++] = label] = part;
        }
    e->starts[part + 1] = end;
    return end - e->starts[part];
}

/* Returns the row's length. It is only counted if `out` is NULL. */
static int32_t list_row(elimination *e, int32_t row, int32_t *out)
{
    const pk_graph *graph = e->graph;
    int32_t i = e->kept[row], length = 0;
    e->seen[row] = row;
    for (int32_t k = graph->offsets[i]; k < graph->offsets[i + 1] && length + 1 < e->count; k++) {
        const int32_t *j = &e->label[graph->neighbours[k]], *end = j + 1;
        if (*j < 0) {
            int32_t part = ~*j;
            if (e->part_seen[part] == row)
                continue;
            e->part_seen[part] = row;
            j = e->borders + e->starts[part];
            end = e->borders + e->starts[part + 1];
        }
        for (; j < end; j++)
            if (e->seen[*j] != row) {
                e->seen[*j] = row;
                if (out)
                    out[length] = *j;
                length++;
            }
    }
    return length;
}

/* Returns the ends of all edges, and stops once they pass `most`. */
static int64_t list_rows(pk_context *context, elimination *e, int64_t most, pk_graph *out)
{
    int64_t ends = 0;
    memset(e->seen, -1, (size_t)e->count * sizeof *e->seen);
    memset(e->part_seen, -1, (size_t)e->parts * sizeof *e->part_seen);
    for (int32_t row = 0; row < e->count && ends <= most && pk_poll(context); row++) {
        ends += list_row(e, row, out ? out->neighbours + ends : NULL);
        if (out) {
            out->offsets[row + 1] = (int32_t)ends;
            out->weights[row] = e->graph->weights[e->kept[row]];
        }
    }
    return ends;
}

pk_graph pk_graph_remainder(pk_context *context, const pk_graph *graph, const int32_t *kept,
                            int32_t count, double most_steps)
{
    int64_t n = graph->nodes, most_ends = INT32_MAX / 2, kept_ends = 0;
    for (int32_t k = 0; k < count; k++)
        kept_ends += graph->offsets[kept[k] + 1] - graph->offsets[kept[k]];
    int32_t *work = pk_alloc(context, 3 * n + 1 + count + kept_ends, sizeof *work);
    pk_graph result = {0};
    if (!work)
        return result;
    elimination e = {graph, kept, count, .label = work, .part_seen = work + n};
    e.starts = work + 2 * n;
    e.seen = e.starts + n + 1;
    e.borders = e.seen + count;
    for (int32_t i = 0; i < n; i++)
        e.label[i] = UNSEEN;
    for (int32_t k = 0; k < count; k++)
        e.seen[e.label[kept[k]] = k] = -1;
    e.starts[0] = 0;
    double steps = 0, widest = 0;
    for (int32_t i = 0; i < n; i++) {
        double border = e.label[i] == UNSEEN ? search_part(&e, i, e.part_seen) : 0;
        steps += border * border;
        widest = border > widest ? border : widest;
    }
    /* A border is a clique, whose work no order saves. */
    bool can_halve = 2 * pk_supernode_flops(widest, 0) < pk_supernode_flops(count, 0);
    int64_t ends = can_halve && steps <= most_steps ? list_rows(context, &e, most_ends, NULL) : -1;
    if (0 <= ends && ends <= most_ends)
        result = pk_graph_alloc(context, count, ends);
    if (result.weights) {
        result.offsets[0] = 0;
        list_rows(context, &e, most_ends, &result);
    }
    pk_free(work);
    return result;
}
