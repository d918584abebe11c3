/* A symmetric factor cannot move a matched entry to the diagonal, but can take it into a 2 x 2
 * pivot. So each cycle of the matching is cut into pairs of neighbours (Duff and Pralet, 2005). An
 * odd cycle leaves over its best diagonal entry, which joins a pair if it is not good enough. */
#include "factor/general/matching.h"

#include "core/memory.h"

enum { UNSEEN = -2, LAST = -1 };

/* `next` chains the members of each group; `follows` marks all but the first. */
static void cut_cycle(const pk_matching *m, int32_t start, int32_t *next, bool *follows)
{
    int32_t best = start, length = 1, tail = LAST;
    for (int32_t i = m->column_of[start]; i != start; i = m->column_of[i], length++)
        best = m->shortfall[i] < m->shortfall[best] ? i : best;
    int32_t i = length % 2 ? m->column_of[best] : best;
    next[best] = LAST;
    for (int32_t pair = 0; pair < length / 2; pair++) {
        int32_t j = m->column_of[i], head = m->shortfall[j] < m->shortfall[i] ? j : i;
        tail = next[head] = i + j - head;
        next[tail] = LAST;
        follows[tail] = true;
        i = m->column_of[j];
    }
    if (length % 2 && tail != LAST && m->shortfall[best] > 0)
        follows[next[tail] = best] = true;
}

bool pk_find_pairs(pk_context *context, int64_t n, const pk_matching *matching, int32_t *order,
                   bool *joins)
{
    int32_t *next = pk_alloc(context, n, sizeof *next);
    bool *follows = pk_alloc_zeros(context, n, sizeof *follows), has_pairs = false;
    for (int32_t i = 0; follows && i < n; i++)
        next[i] = UNSEEN;
    for (int32_t i = 0; follows && i < n; i++)
        if (next[i] == UNSEEN)
            cut_cycle(matching, i, next, follows);
    for (int32_t head = 0, placed = 0; follows && head < n; head++)
        for (int32_t i = head; !follows[head] && i != LAST; i = next[i]) {
            has_pairs |= joins[placed] = follows[i];
            order[placed++] = i;
        }
    pk_free(next);
    pk_free(follows);
    return has_pairs;
}
