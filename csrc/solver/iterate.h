/* One column's iteration: runs of a method's steps, and their history.
 *
 * It solves A d = scale r for a correction d, in the workspace's order. Columns that share their
 * products are kept in the multivectors, and taken out to be looked at. */
#ifndef PK_ITERATE_H
#define PK_ITERATE_H

#include "solver/workspace.h"

/* Of the method's own residual, relative to |b|. */
typedef struct {
    double first, latest, least;
    double gain, last_gain; /* the sum of (first / residual)^2; and at the last checkpoint */
    double rz, rz_gain; /* CG's r.Mr or another method's r.r, relative to the first; and the same
                           sum for it */
    double last_fallen, last_remaining, last_growth; /* as forecast at the last checkpoint */
} pk_trend;

typedef struct {
    pk_space space;
    pk_workspace *work;
    pk_history *history;
    double b_norm, scale;
    pk_state state;
    pk_step log[PK_MAX_STEPS];
    int64_t made, shared; /* steps: all of them, and those in a multivector */
    int threads;
    pk_trend trend;

    int column; /* of the multivectors; -1 if it has none */
    bool is_in_multivector;
    double best_residual;
    bool has_best;
} pk_iteration;

typedef struct {
    int64_t made;     /* iterations */
    double remaining; /* iterations, at the recent rate */
    double growth;    /* of that, from checkpoint to checkpoint: the lesser of the last two, or 1 */
    double digits;    /* that are still to be gained */

    int64_t bytes; /* as in pk_outcome, once A is tuned */
} pk_forecast;

/* A power of two near 1 / norm, so that no sum of squares overflows. It changes no bit else. */
double pk_scale_for(pk_type type, double norm);

/* Start on a residual in the caller's order, which has this norm, to stop at |r| <= target. */
void pk_iteration_start(pk_iteration *it, const void *residual, double norm, double target);

/* Go on to a lower target, after PK_REACHED. */
void pk_iteration_resume(pk_iteration *it, double target);

/* Take at most `steps` steps; and the same for columns in the multivectors, until one halts. */
void pk_iterate(pk_iteration *it, int steps);
void pk_iterate_together(pk_iteration *const *columns, int count, int steps);

/* Enter a step in the history and the trend. Its `rr` is |r| / |b|. */
void pk_iteration_record(pk_iteration *it, pk_step step);
void pk_iteration_record_start(pk_iteration *it, double residual);

/* Enter the steps in the log, and keep the best iterate. Returns how many there were. */
int pk_iteration_record_log(pk_iteration *it);

/* Bring the column into the workspace's own vectors, with x and r up to date; and put it back. */
void pk_iteration_settle(pk_iteration *it);
void pk_iteration_share(pk_iteration *it);
void pk_iteration_unshare(pk_iteration *it);

void *pk_iteration_best(const pk_iteration *it);      /* NULL unless one was kept */
double pk_iteration_residual(const pk_iteration *it); /* |r| */
int64_t pk_iteration_bytes(const pk_iteration *it);

/* For a relative residual of `goal`. It is asked once at each checkpoint. */
pk_forecast pk_iteration_forecast(pk_iteration *it, double goal);

#endif
