/* An order that keeps groups of unknowns together: that of the pattern which has a row and a column
 * for each group (Duff and Pralet, 2005). */
#include "factor/ordering/ordering.h"

#include "core/memory.h"
#include "sparse/builder.h"

#include <string.h>

typedef struct {
    const pk_csr_view *A;
    int64_t count;
    int32_t *starts;   /* the first row of each group, and an end */
    int32_t *group_of; /* each column of the stored matrix; or -1 */
    int64_t *room;     /* where each row would start, if none had shrunk */
    int64_t *offsets;
    int32_t *columns;
} contraction;

/* Returns its length. `last_seen` has the last group to list each one, from -1 on. */
static int64_t list_row(const contraction *task, int32_t group, int32_t *last_seen, int32_t *row)
{
    const int32_t *columns = task->A->csr->columns;
    int64_t length = 0;
    bool is_sorted = true;
    last_seen[-1] = group;
    for (int32_t i = task->starts[group]; i < task->starts[group + 1]; i++) {
        pk_range entries = pk_view_row(task->A, i);
        for (int64_t k = entries.begin; k < entries.end; k++) {
            int32_t other = row[length] = task->group_of[columns[k]];
            length += last_seen[other] != group;
            last_seen[other] = group;
        }
    }
    for (int64_t k = 1; k < length; k++)
        is_sorted &= row[k - 1] < row[k];
    if (!is_sorted)
        pk_sort_columns(row, length);
    return length;
}

/* Each thread lists its rows from the start of their room, and then the gaps are closed. */
static void contract(pk_team *team, void *argument)
{
    const contraction *task = argument;
    pk_range groups = pk_team_share(team, task->count);
    int32_t *last_seen = pk_alloc(team->context, task->count + 1, sizeof *last_seen);
    if (last_seen)
        memset(last_seen, -1, (size_t)(task->count + 1) * sizeof *last_seen);
    for (int64_t g = groups.begin, at = task->room[g]; last_seen && g < groups.end; g++)
        at += task->offsets[g + 1] = list_row(task, (int32_t)g, last_seen + 1, task->columns + at);
    pk_free(last_seen);
    for (int turn = 0; turn < team->size; turn++) {
        pk_team_barrier(team);
        if (turn != team->index || !pk_ok(team->context))
            continue;
        int64_t *offsets = task->offsets;
        for (int64_t g = groups.begin; g < groups.end; g++)
            offsets[g + 1] += offsets[g];
        memmove(task->columns + offsets[groups.begin], task->columns + task->room[groups.begin],
                (size_t)(offsets[groups.end] - offsets[groups.begin]) * sizeof *task->columns);
    }
}

/* `group_at` receives the group of each unknown from the first on. */
static void number_groups(contraction *task, int64_t first, const bool *joins, int32_t *group_at)
{
    const pk_csr_view *A = task->A;
    int64_t n = A->csr->rows, room = 0;
    for (int64_t i = first; i < n; i++) {
        if (!joins || !joins[i - first]) {
            task->starts[task->count] = (int32_t)i;
            task->room[task->count++] = room;
        }
        group_at[i - first] = (int32_t)task->count - 1;
        room += pk_view_row(A, i).end - pk_view_row(A, i).begin;
    }
    task->starts[task->count] = (int32_t)n;
    task->room[task->count] = room;
    task->offsets[0] = 0;
    for (int64_t j = 0; j < n; j++)
        task->group_of[j] = A->position[j] < first ? -1 : group_at[A->position[j] - first];
}

/* The graph of the groups, whose weights still count those. */
static void find_graph(pk_context *context, const pk_csr_view *A, int64_t first,
                       pk_ordering *ordering)
{
    int64_t n = ordering->n;
    contraction task = {.A = A};
    task.starts = pk_alloc(context, n + 1, sizeof *task.starts);
    task.group_of = pk_alloc(context, A->csr->rows, sizeof *task.group_of);
    task.room = pk_alloc(context, n + 1, sizeof *task.room);
    task.offsets = pk_alloc(context, n + 1, sizeof *task.offsets);
    task.columns = pk_alloc(context, pk_csr_entries(A->csr), sizeof *task.columns);
    int32_t *node_of_group = pk_alloc(context, n, sizeof *node_of_group);
    if (node_of_group)
        number_groups(&task, first, ordering->joins, ordering->node_of);
    pk_run_on_host(context, pk_csr_threads(context, A->csr), contract, &task);
    pk_csr pattern = {PK_FLOAT64, task.count, task.count, task.offsets, task.columns, NULL};
    if (pk_ok(context))
        ordering->graph = pk_graph_of(context, &pattern, NULL, node_of_group);
    for (int64_t i = 0; node_of_group && pk_ok(context) && i < n; i++)
        ordering->node_of[i] = node_of_group[ordering->node_of[i]];
    pk_csr_free(&pattern);
    pk_free(task.starts);
    pk_free(task.group_of);
    pk_free(task.room);
    pk_free(node_of_group);
}

pk_ordering pk_ordering_of_groups(pk_context *context, const pk_csr_view *A, int64_t first,
                                  const bool *joins, pk_effort most, double useful_flops)
{
    pk_ordering result = {.n = A->csr->rows - first, .joins = joins};
    result.node_of = pk_alloc(context, result.n, sizeof *result.node_of);
    if (result.node_of)
        find_graph(context, A, first, &result);
    for (int64_t i = 0; joins && result.graph.weights && i < result.n; i++)
        result.graph.weights[result.node_of[i]] += joins[i];
    pk_order_nodes(context, &result, most, useful_flops);
    return result;
}
