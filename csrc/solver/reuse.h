/* What the solves with one M have cost, and when a stale M has cost as much as a new one. */
#ifndef PK_REUSE_H
#define PK_REUSE_H

#include "solver/stage.h"

/* With these values and with earlier ones. Seconds are the model's. */
typedef struct {
    double setups, solves, digits, seconds;
    double iterations_per_digit; /* when M was new; 0 if none was solved for */
    double extra_seconds;        /* beyond that rate, since M became stale */
} pk_statistics;

/* Where the values change so much that an old factor is left within its first solve, the next ones
 * would be too. So some updates take a new factor at once: twice as many after each such failure.
 */
typedef struct {
    int updates, left;
} pk_backoff;

static inline void pk_back_off(pk_backoff *backoff)
{
    backoff->left = backoff->updates = (int)pk_min(64, 2 * backoff->updates + 2);
}

/* Of an iteration that moves these bytes on this rank.  */
double pk_iteration_seconds(pk_context *context, const pk_model *model, const pk_stage *stage,
                            int64_t bytes);

/* Enter the last stage of a solve. */
void pk_statistics_add(pk_context *context, pk_statistics *statistics, const pk_model *model,
                       const pk_stage *stage, const pk_outcome *outcome);

/* Not collective. */
bool pk_needs_new_M(const pk_statistics *statistics, const pk_model *model, const pk_stage *stage);

#endif
