/* A batch of systems as a GPU solves it, for C and CUDA. Include state.h first. */
#ifndef PK_PACKED_BATCH_H
#define PK_PACKED_BATCH_H

typedef struct {
    long long first_row, first_entry;
    int n, most_steps;
    int callers_maxiter; /* most_steps is the caller's, so reaching it needs no diagnosis */
    int usable;
    double magnitude;

    /* The kernel's answer: a pk_verdict, and relative residuals. It gives no verdict on a system
     * that needs a diagnosis, has heavy rows or an extreme scale, which leaves that to the host. */
    int verdict, iterations;
    double first_residual, residual;
} pk_packed_system;

/* Some steps of one system, with the relative residual in place of r.r. */
typedef struct {
    int system, first;
    pk_step steps[PK_MAX_STEPS];
} pk_history_page;

enum { PK_BATCH_WORKSPACE = 5 }; /* vectors */

typedef struct {
    pk_packed_system *systems;
    long long rows;        /* of all systems */
    const long long *ends; /* of each row, from its system's first entry */
    const int *columns;
    const void *values, *b;
    void *x, *workspace;
    pk_history_page *pages;
    int *pages_used;
    double rtol, atol, epsilon;
    int has_guess, jacobi;
} pk_batch_args;

#endif
