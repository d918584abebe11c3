/* Nested dissection (George, 1973), to a few levels. Most of a factor's work is in its largest
 * separators; minimum degree then orders the domains, and each separator within its stage. */
#include "factor/ordering/graph.h"

#include "core/memory.h"
#include "core/team.h"

#include <stdatomic.h>

enum { LEVELS = 6, FEWEST_NODES = 200, PIECES = 2 << LEVELS };

typedef struct {
    pk_graph graph;
    int32_t *original; /* each node's number in the whole graph; NULL for that itself */
} piece;

/* Piece k falls into pieces 2 k and 2 k + 1. */
typedef struct {
    piece pieces[PIECES];
    _Atomic int next[LEVELS];
    uint8_t *stages;
} dissection;

static int32_t original_of(const piece *part, int32_t node)
{
    return part->original ? part->original[node] : node;
}

/* `number` has each node's place within its side. */
static piece extract(pk_context *context, const piece *whole, const uint8_t *side, int wanted,
                     const int32_t *number)
{
    const pk_graph *graph = &whole->graph;
    int32_t nodes = 0, ends = 0;
    for (int32_t i = 0; i < graph->nodes; i++)
        if (side[i] == wanted) {
            nodes++;
            ends += graph->offsets[i + 1] - graph->offsets[i];
        }
    piece part = {pk_graph_alloc(context, nodes, ends), pk_alloc(context, nodes, sizeof *number)};
    if (!part.original)
        return part;
    ends = part.graph.offsets[0] = 0;
    for (int32_t i = 0; i < graph->nodes; i++) {
        if (side[i] != wanted)
            continue;
        for (int32_t k = graph->offsets[i]; k < graph->offsets[i + 1]; k++) {
            part.graph.neighbours[ends] = number[graph->neighbours[k]];
            ends += side[graph->neighbours[k]] == wanted;
        }
        part.graph.offsets[number[i] + 1] = ends;
        part.graph.weights[number[i]] = graph->weights[i];
        part.original[number[i]] = original_of(whole, i);
    }
    return part;
}

static void split(pk_context *context, dissection *task, int level, int k)
{
    const piece *whole = &task->pieces[k];
    int32_t n = whole->graph.nodes, counts[3] = {0};
    uint8_t *side = pk_alloc(context, n, 1);
    int32_t *number = pk_alloc(context, n, sizeof *number);
    pk_find_separator(context, &whole->graph, side);
    if (pk_ok(context) && number) {
        for (int32_t i = 0; i < n; i++) {
            number[i] = counts[side[i]]++;
            if (side[i] == PK_SEPARATOR)
                task->stages[original_of(whole, i)] = (uint8_t)(LEVELS - level);
        }
        for (int half = 0; half < 2 && level + 1 < LEVELS; half++)
            task->pieces[2 * k + half] = extract(context, whole, side, half, number);
    }
    pk_free(side);
    pk_free(number);
}

static int poll_team(void *team)
{
    return !pk_team_poll(team);
}

static void split_all(pk_team *team, void *argument)
{
    dissection *task = argument;
    pk_context alone = {.backend = team->backend, .threads = 1, .interrupt = {poll_team, team}};
    for (int level = 0; level < LEVELS; level++) {
        for (int k; (k = (1 << level) + task->next[level]++) < 2 << level;) {
            if (pk_ok(team->context) && pk_ok(&alone) &&
                task->pieces[k].graph.nodes >= FEWEST_NODES)
                split(&alone, task, level, k);
            if (level > 0) {
                pk_graph_free(&task->pieces[k].graph);
                pk_free(task->pieces[k].original);
            }
        }
        if (!pk_ok(&alone))
            pk_fail(team->context, alone.status, "%s", alone.message);
        pk_team_barrier(team);
    }
}

uint8_t *pk_dissect(pk_context *context, const pk_graph *graph)
{
    dissection task = {.stages = pk_alloc_zeros(context, graph->nodes, 1)};
    task.pieces[1].graph = *graph;
    pk_run_on_host(context, pk_threads_for(context, 64 * (int64_t)pk_graph_ends(graph)), split_all,
                   &task);
    return task.stages;
}
