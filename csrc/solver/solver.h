/* Conjugate gradients: set up once, solve for any right-hand side. Every call is collective. */
#ifndef PK_SOLVER_H
#define PK_SOLVER_H

#include "core/operator.h"

/* Reasons that no plan ends with. Stored results hold the numbers of the others. */
#define PK_SLOW ((pk_reason)(PK_NOT_FINITE + 1)) /* see pk_stage */
#define PK_UNDECIDED ((pk_reason)(PK_NOT_FINITE + 2))

const char *pk_reason_name(pk_reason reason);

/* A or M is at fault, so more iterations would not help. */
static inline bool pk_is_fault(pk_reason reason)
{
    return reason == PK_NOT_SYMMETRIC || reason == PK_INDEFINITE || reason == PK_INCONSISTENT ||
           reason == PK_BAD_PRECONDITIONER || reason == PK_NOT_FINITE;
}

/* All borrowed. */
typedef struct {
    pk_operator *A;
    pk_operator *M;        /* or NULL */
    const void *nullspace; /* orthonormal vectors, one after another */
    int64_t nullity;
    const pk_operator *projector; /* or NULL. It takes further null vectors out of x, in place. */
    double null_error; /* |A z| / (|A| |z|) for null vectors, if that is above rounding */
    const void *inverse_diagonal; /* Jacobi's, for the scaled residual; or NULL */
    bool reused;                  /* A will serve many solves, so tuning it always pays */
} pk_system;

/* Each returns 0 to go on, 1 to stop, or -1 on failure. Either may be NULL. */
typedef struct {
    int (*iterate)(void *state, const void *x);                        /* after each iteration */
    int (*progress)(void *state, int64_t iterations, double residual); /* now and then */
    void *state;
} pk_observer;

/* Rows of |r| / |b|, alpha and beta: at the start, and after each iteration. It starts zeroed, a
 * solve grows it from pk_alloc, and its owner frees it. */
typedef struct {
    double (*rows)[3];
    int64_t capacity;
} pk_history;

typedef struct {
    int64_t made;      /* iterations */
    double remaining;  /* iterations, at the recent rate */
    double digits;     /* that are still to be gained */
    double steadiness; /* the recent rate over the one before it */
    int64_t bytes;     /* as in pk_outcome, once A is tuned */
} pk_forecast;

/* A solve's place in a plan of several preconditioners. Zeros for the only one. */
typedef struct {
    /* Asked at iterations 2, 4, 8, ...: end as PK_SLOW? Every rank must answer alike. */
    bool (*is_slow)(const void *state, pk_forecast);
    const void *state;
    int64_t iterations_before; /* in earlier stages, whose history this one goes on with */
    struct pk_plan *single;    /* on a device, to take the steps in single precision; or NULL */
} pk_stage;

typedef struct {
    const void *b; /* orthogonal to the nullspace */
    void *x;
    bool has_guess;   /* in x */
    bool guess_is_Mb; /* and a plan is to put it there */
    double rtol, atol;
    bool tests_scaled; /* go on until the scaled residual meets rtol too */
    bool is_rough;     /* the caller corrects x, so end where the recurrence does */
    int64_t maxiter;
    bool callers_maxiter; /* so reaching it is no failure to explain */
    pk_observer observer;
    pk_history *history; /* a plan supplies this, and the stage */
    pk_stage stage;
} pk_request;

enum { PK_MOST_STAGES = 6 };

typedef struct {
    const char *preconditioner;
    int64_t iterations;
} pk_stage_report;

typedef struct {
    pk_reason reason;
    int64_t iterations;
    int64_t shared;         /* those of them that were made in a multivector */
    double residual;        /* |b - A x| / |b|, recomputed */
    double scaled_residual; /* the same with each row over its diagonal entry; or NaN */
    bool is_doubtful;       /* it has converged, but the scaled residual is far from rtol */
    bool is_at_rounding;    /* it has stagnated, with a backward error of rounding size */
    bool is_mixed;          /* a device without double precision took steps; see mixed.c */
    int threads;
    const char *layout;
    int64_t bytes;        /* that an iteration moves on this rank, by count */
    double (*history)[3]; /* the rows of the request's */

    /* A plan adds these. */
    pk_stage_report stages[2 * PK_MOST_STAGES]; /* on such a device, and then on the host */
    int stage_count;
    bool is_beyond_single; /* so the host took over from it */
    double setup_seconds;  /* that the plan has spent on later stages, so far */
    double solve_seconds;
} pk_outcome;

typedef struct pk_workspace pk_workspace;

pk_workspace *pk_workspace_create(pk_context *context, const pk_system *system);
/* For 1 to PK_WIDTH right-hand sides. Several may not have an `iterate` observer. */
void pk_workspace_solve(pk_context *context, pk_workspace *solver, int count,
                        const pk_request *requests, pk_outcome *outcomes);
void pk_workspace_destroy(pk_workspace *solver);

#endif
