#include "sparse/ordering.h"

#include "core/memory.h"
#include "core/team.h"
#include "sparse/nodes.h"

#include <stdlib.h>
#include <string.h>

enum {
    CACHED_BYTES = 256 << 10, /* an x this small is at hand in any order */
    SAMPLES = 16,
    SAMPLE_NODES = 256,
    WINDOW = 256,
    LONGEST = 255, /* longer rows sort as equal */
};

typedef struct {
    const pk_csr *A;
    int32_t *order;
} sorting;

/* Run some stretches of rows through a model cache, and count the misses. */
bool pk_is_scattered(const pk_csr *A, int node_size)
{
    enum { LINES = 2048 };
    int64_t size = pk_sizeof(A->type), nodes = A->rows / node_size, reads = 0, misses = 0;
    if (A->cols * size <= CACHED_BYTES)
        return false;
    int32_t held[LINES];
    memset(held, -1, sizeof held);
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        int64_t first = (2 * sample + 1) * (nodes - SAMPLE_NODES) / (2 * SAMPLES);
        for (int64_t node = first; node < first + SAMPLE_NODES; node++) {
            int64_t begin = A->offsets[node * node_size], end = A->offsets[node * node_size + 1];
            for (int64_t k = begin; k < pk_min(end, begin + LONGEST); k += node_size, reads++) {
                int32_t line = (int32_t)(A->columns[k] * size / 64);
                int32_t *slot = &held[(uint32_t)line * 2654435761U / (UINT32_MAX / LINES + 1)];
                misses += *slot != line;
                *slot = line;
            }
        }
    }
    return misses > reads * 2 / 5;
}

/* Among the columns whose own rows have at most `longest` entries. */
static double reach_among(const pk_csr_view *A, int64_t longest)
{
    enum { ROWS = 128 };
    double sum = 0;
    for (int sample = 0; A->csr->rows > 0 && sample < ROWS; sample++) {
        int64_t i = (int64_t)(pk_hash(sample) % (uint64_t)A->csr->rows), furthest = 0;
        pk_range row = pk_view_row(A, i);
        for (int64_t k = row.begin; k < pk_min(row.end, row.begin + 1024); k++) {
            int64_t j = A->csr->columns[k], distance = llabs(pk_view_column(A, k) - i);
            if (distance > furthest &&
                (j >= A->csr->rows || A->csr->offsets[j + 1] - A->csr->offsets[j] <= longest))
                furthest = distance;
        }
        sum += (double)furthest;
    }
    return sum / ROWS;
}

double pk_reach(const pk_csr_view *A)
{
    return reach_among(A, INT64_MAX);
}

/* No order brings a hub near all of its neighbours, so hubs are no reason for a new one. */
bool pk_reaches_far(const pk_csr *A)
{
    return reach_among(&(pk_csr_view){.csr = A}, pk_longest_ordinary_row(A)) >
           (double)pk_max(A->rows / 8, 4 * WINDOW);
}

/* Append to the queue, at `count`, all that `root` reaches and `seen` has not marked as `mark`.
 * A row far longer than the mean would put the whole graph in one level, so it is not followed. */
static int64_t breadth_first(pk_context *context, const pk_csr *A, int size, int32_t root,
                             uint8_t mark, uint8_t *seen, int32_t *queue, int64_t count)
{
    int64_t longest = pk_longest_ordinary_row(A);
    seen[root] = mark;
    queue[count] = root;
    for (int64_t head = count++; head < count && (head % 4096 || pk_poll(context)); head++) {
        if (head + 16 < count) {
            __builtin_prefetch(&A->offsets[(int64_t)queue[head + 16] * size]);
            const int32_t *ahead = &A->columns[A->offsets[(int64_t)queue[head + 8] * size]];
            __builtin_prefetch(ahead);
            __builtin_prefetch((const char *)ahead + 64);
        }
        const int64_t *row = &A->offsets[(int64_t)queue[head] * size];
        for (int64_t k = row[0]; k < row[1] && row[1] - row[0] <= longest; k++) {
            int32_t node = pk_node_of(A->columns[k], size);
            queue[count] = node;
            count += seen[node] < mark;
            seen[node] = seen[node] < mark ? mark : seen[node];
        }
    }
    return count;
}

void pk_order_by_levels(pk_context *context, const pk_csr *A, int node_size, int32_t *order)
{
    enum { VISITED = 1, PLACED = 2 };
    int64_t nodes = A->rows / node_size, count = 0;
    uint8_t *seen = pk_alloc_zeros(context, nodes, 1);
    int32_t *queue = pk_alloc(context, nodes + 1, sizeof *queue);
    for (int32_t node = 0; node < nodes && pk_ok(context); node++) {
        if (!seen[node]) {
            int32_t far =
                queue[breadth_first(context, A, node_size, node, VISITED, seen, queue, count) - 1];
            count = breadth_first(context, A, node_size, far, PLACED, seen, queue, count);
        }
        if (seen[node] != PLACED) /* the way there had no way back */
            count = breadth_first(context, A, node_size, node, PLACED, seen, queue, count);
    }
    for (int64_t i = 0; pk_ok(context) && i < A->rows; i++)
        order[i] = (int32_t)((int64_t)queue[i / node_size] * node_size + i % node_size);
    pk_free(seen);
    pk_free(queue);
}

static void sort_windows(pk_team *team, void *argument)
{
    const sorting *task = argument;
    const pk_csr *A = task->A;
    pk_range mine = pk_team_share(team, pk_ceil_div(A->rows, WINDOW));
    for (int64_t window = mine.begin; window < mine.end; window++) {
        int32_t *order = task->order + window * WINDOW, rows[WINDOW];
        int count = (int)pk_min(WINDOW, A->rows - window * WINDOW), starts[LONGEST + 2] = {0};
        uint8_t lengths[WINDOW];
        for (int k = 0; k < count; k++) {
            rows[k] = order[k];
            lengths[k] = (uint8_t)pk_min(LONGEST, A->offsets[rows[k] + 1] - A->offsets[rows[k]]);
            starts[lengths[k] + 1]++;
        }
        for (int length = 0; length < LONGEST; length++)
            starts[length + 1] += starts[length];
        for (int k = 0; k < count; k++)
            order[starts[lengths[k]]++] = rows[k];
    }
}

void pk_order_by_length(pk_context *context, const pk_csr *A, int32_t *order)
{
    pk_run_on_host(context, pk_threads_for(context, 64 * A->rows), sort_windows,
                   &(sorting){A, order});
}
