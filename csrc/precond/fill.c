/* Entry (i, j) has level k if the shortest path from i to j through nodes before both has k + 1
 * edges (Hysom and Pothen). So each row is a search of its own, and needs no other row of the
 * factor. */
#include "precond/fill.h"

#include "core/memory.h"

typedef struct {
    const pk_csr *A;
    int parts, fill;
    bool is_whole;
} pattern;

/* `barrier` is, for each node reached, one more than the latest node passed on the best way there:
 * 0 if it is not reached, 1 if none was passed. `queue` lists each improvement, with its barrier.
 */
typedef struct {
    int32_t *barrier;
    uint64_t *reached, *queue[2];
} search;

/* Returns the row's length, and leaves its columns in `reached`. */
static int64_t search_row(const pattern *task, pk_range columns, int64_t i, search *s)
{
    const pk_csr *A = task->A;
    int64_t reached = 0, waiting = 1, length = 0;
    s->queue[0][0] = pk_key(i, 1);
    for (int level = 0; level <= task->fill && waiting > 0; level++) {
        const uint64_t *queue = s->queue[level % 2];
        uint64_t *next = s->queue[1 - level % 2];
        int64_t count = 0;
        for (int64_t q = 0; q < waiting; q++) {
            int64_t node = (int64_t)(queue[q] >> 32);
            int32_t barrier = node == i ? 1 : (int32_t)pk_max((uint32_t)queue[q], node + 2);
            for (int64_t k = A->offsets[node];
                 k < A->offsets[node + 1] && A->columns[k] < columns.end; k++) {
                int32_t j = A->columns[k], old = s->barrier[j];
                if (j < columns.begin || (old != 0 && (old < 0 ? -old : old) <= barrier))
                    continue;
                if (old == 0)
                    s->reached[reached++] = pk_key(j, 0);
                if (old >= 0 && j < i) /* negative: in `next` already */
                    next[count++] = pk_key(j, 0);
                s->barrier[j] = j < i ? -barrier : 1; /* a path ends at any later node */
            }
        }
        for (waiting = 0; waiting < count; waiting++) {
            int32_t *barrier = &s->barrier[next[waiting] >> 32];
            next[waiting] |= (uint32_t)(*barrier = -*barrier);
        }
    }
    for (int64_t k = 0; k < reached; k++) {
        int64_t j = (int64_t)(s->reached[k] >> 32);
        if (s->barrier[j] <= j + 1)
            s->reached[length++] = s->reached[k];
        s->barrier[j] = 0;
    }
    return length;
}

static void make_rows(pk_team *team, pk_builder *builder, pk_range rows, const void *argument)
{
    const pattern *task = argument;
    int64_t n = task->A->rows;
    search s = {.barrier = pk_alloc_zeros(team->context, n, sizeof(int32_t))};
    s.reached = pk_alloc(team->context, 3 * n, sizeof(uint64_t));
    int part = 0;
    for (int64_t i = rows.begin;
         s.reached && i < rows.end && ((task->fill == 0 && i % 64) || pk_team_poll(team)); i++) {
        while (i >= pk_part_rows(n, task->parts, part).end)
            part++;
        s.queue[0] = s.reached + n;
        s.queue[1] = s.reached + 2 * n;
        pk_range own = pk_part_rows(n, task->parts, part);
        int64_t length =
            search_row(task, (pk_range){own.begin, task->is_whole ? own.end : i}, i, &s);
        if (task->fill > 0) /* else they are A's own, in order */
            pk_sort_keys(s.reached, length);
        pk_row row = pk_builder_row(builder, i, length);
        for (int64_t k = 0; row.values && k < length; k++) {
            row.columns[k] = (int32_t)(s.reached[k] >> 32);
            row.values[k] = 0;
        }
    }
    pk_free(s.barrier);
    pk_free(s.reached);
}

pk_csr pk_fill_pattern(pk_context *context, const pk_csr *A, int parts, int fill, bool is_whole)
{
    return pk_csr_build(context, pk_csr_threads(context, A), A->rows, 1, A->rows, make_rows,
                        &(pattern){A, parts, fill, is_whole});
}
