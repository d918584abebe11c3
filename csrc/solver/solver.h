/* Conjugate gradients: set up once, solve for any right-hand side. Every call is collective. */
#ifndef PK_SOLVER_H
#define PK_SOLVER_H

#include "core/operator.h"

typedef enum {
    PK_CONVERGED,
    PK_MAXITER,
    PK_STAGNATED,
    PK_STOPPED,
    PK_NOT_SYMMETRIC,
    PK_INDEFINITE,
    PK_INCONSISTENT,
    PK_BAD_PRECONDITIONER,
    PK_NOT_FINITE,
    PK_SLOW, /* see `patience` */
    PK_UNDECIDED,
} pk_reason;

/* All borrowed. */
typedef struct {
    pk_operator *A;
    pk_operator *M;        /* or NULL */
    const void *nullspace; /* orthonormal vectors, one after another */
    int64_t nullity;
    bool reused; /* A will serve many solves, so tuning it always pays */
} pk_system;

/* Each returns 0 to go on, 1 to stop, or -1 on failure. Either may be NULL. */
typedef struct {
    int (*iterate)(void *state, const void *x);                        /* after each iteration */
    int (*progress)(void *state, int64_t iterations, double residual); /* now and then */
    void *state;
} pk_observer;

typedef struct {
    const void *b; /* orthogonal to the nullspace */
    void *x;
    bool has_guess; /* in x */
    double rtol, atol;
    int64_t maxiter;
    bool callers_maxiter; /* so reaching it is no failure to explain */
    int64_t patience; /* if not 0: end early, once it seems that more iterations than this remain */
    pk_observer observer;
} pk_request;

typedef struct {
    pk_reason reason;
    int64_t iterations;
    int64_t shared;  /* those of them that were made in a panel */
    double residual; /* |b - A x| / |b|, recomputed */
    int threads;
    const char *layout;
    int64_t bytes; /* that an iteration moves on this rank, by count */
    /* iterations + 1 rows of |r| / |b|, alpha and beta; the solver owns them */
    const double (*history)[3];
} pk_outcome;

typedef struct pk_solver pk_solver;

pk_solver *pk_solver_create(pk_context *context, const pk_system *system);
/* For 1 to PK_PANEL right-hand sides. Several may not have an `iterate` observer. */
void pk_solver_solve(pk_context *context, pk_solver *solver, int count, const pk_request *requests,
                     pk_outcome *outcomes);
const pk_system *pk_solver_system(const pk_solver *solver);
void pk_solver_destroy(pk_solver *solver);

#endif
