/* A solve with one M. It asks the method for some steps at a time, and between them applies the
 * rules of core/stopping.h. Only this layer, with polish.c, says "converged", and only of a
 * recomputed residual. */
#ifndef PK_CONVERGE_H
#define PK_CONVERGE_H

#include "solver/solution.h"

/* What the layers above may put in. Either function may be NULL. */
typedef struct {
    /* Asked at iterations 2, 4, 8, ...: end as PK_SLOW? Every rank must answer alike. */
    bool (*is_slow)(void *state, pk_forecast);
    /* In place of the method's steps: bring the iteration's r down to its target, and return
     * PK_UNDECIDED; or else the reason to end. */
    pk_reason (*correct)(void *state, pk_solution *);
    void *state;
    bool stops_if_indefinite; /* since another method can then take over */
} pk_control;

/* For 1 to PK_WIDTH right-hand sides. Several may not have an `iterate` observer. */
void pk_converge(pk_context *context, pk_workspace *work, const pk_control *control, int count,
                 const pk_request *requests, pk_outcome *outcomes);

#endif
