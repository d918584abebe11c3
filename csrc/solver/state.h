/* What the parts of the solver share.
 *
 * The recurrence solves A d = scale * (b - A x) for a correction d, from zero, in the order of the
 * tuned form. x stays in the caller's order, and moves only when a recomputed residual has been
 * seen; so what is checked is what is returned. */
#ifndef PK_STATE_H
#define PK_STATE_H

#include "core/stopping.h"
#include "core/vector.h"
#include "solver/solver.h"

typedef struct pk_multivector pk_multivector;

struct pk_workspace {
    pk_system system;
    const pk_backend *backend;

    /* In the iteration's order. */
    const pk_operator *A;
    const pk_operator *M; /* NULL if there is none, or v.inverse_diagonal stand for it */
    const int32_t *order;
    bool tuned;
    pk_cg_vectors v; /* v.x is the correction */
    void *best;      /* the correction when the residual was least */

    void *scratch;
    void *permuted_inverse_diagonal;
    pk_operator *permuted_M;
    double magnitude;      /* of A, over all ranks */
    double bytes_per_rank; /* of an untuned iteration, in the mean */

    pk_multivector *multivector; /* made by the first solve that gains from it */
    int fewest_columns;          /* with which one does; 0 until that is known */
};

/* Norms for one x, whose residual is r. D is A's diagonal. */
typedef struct {
    double r, scaled_r; /* |r|, and |r / D| or NaN */
    double x;
} pk_norms;

/* The solve of one column. */
typedef struct {
    pk_workspace *solver;
    const pk_request *request;
    pk_context *context;
    pk_space space;
    pk_cg_scalars cg;
    pk_cg_step log[PK_CG_MAX_STEPS];
    bool fresh; /* r is new, and cg has none of its sums yet */
    int threads;
    pk_reason reason;

    pk_multivector *multivector; /* or NULL */
    int lane;
    bool in_multivector; /* and not in the solver's own vectors */
    int64_t shared_steps;

    int64_t iterations, restarts;
    pk_norms at_zero, at_x;
    bool x_is_zero; /* and not yet written */
    double tolerance, scale;
    double goal; /* the |r| at which the solve is expected to end */

    /* Once x meets the plain test, and until it meets the scaled one. */
    bool is_refining;
    double scaled_target; /* of the recurrence */
    double least_target;  /* a plain one below this needs a restart */

    /* Of the recurrence, relative to |b|. */
    double residual, first_residual, least_residual, best_residual;
    double gain, last_gain; /* the sum of 1 / residual^2, now and at the last checkpoint */
    double rz, rz_gain, last_rz_gain; /* the same for r.z, relative to the first */
    double last_fallen;               /* `fallen_lately`, at the last checkpoint */
    bool has_best;

    pk_outcome on_device; /* the stages and the layout of a mixed solve */
} pk_solve;

/* driver.c. Each returns PK_UNDECIDED to go on. */
pk_reason pk_driver_begin(pk_solve *solve);
pk_reason pk_driver_advance(pk_solve *solve);               /* take some steps alone, and decide */
pk_reason pk_driver_decide(pk_solve *solve);                /* on the steps in the log */
pk_reason pk_driver_end(pk_solve *solve, pk_reason reason); /* at the latest iterate */
int pk_driver_next_steps(const pk_solve *solve);
pk_outcome pk_driver_outcome(pk_solve *solve);

void pk_driver_start(pk_solve *solve, const void *residual, double norm, double target);
void pk_driver_record(pk_solve *solve, double residual, double alpha, double beta);

/* mixed.c: where the stage has a plan in single precision. */
pk_reason pk_mixed_advance(pk_solve *solve);
void pk_mixed_describe(const pk_solve *solve, pk_outcome *outcome);

/* solution.c: x, and the candidates to take its place. All overwrite the scratch vector. */
void pk_project(const pk_solve *solve, void *x); /* out of the nullspace */
double pk_scaled_norm(const pk_solve *solve, const void *x);
pk_norms pk_measure(const pk_solve *solve, const void *x); /* leaves b - A x in q */
void *pk_form_candidate(pk_solve *solve, const void *correction);
/* Move x to the latest iterate, if that is accepted; `at_restart` is as in core/stopping.h. */
pk_norms pk_check(pk_solve *solve, double at_restart);
void pk_keep_best(pk_solve *solve); /* of x, the latest iterate and the one kept */
void pk_reset_x(pk_solve *solve);

/* scaled.c: the scaled test, for an x that meets the plain one. */
bool pk_needs_refining(const pk_solve *solve);
pk_reason pk_refine(pk_solve *solve, bool may_resume); /* q holds x's residual */
pk_reason pk_refine_on_arrival(pk_solve *solve);
bool pk_is_doubtful(const pk_solve *solve);

/* solver.c: move to A's tuned form, taking the live vectors along. */
void pk_workspace_tune(pk_context *context, pk_workspace *solver, bool running, bool has_best);

/* permuted.c: M in another order. */
pk_operator *pk_permuted(pk_context *context, const pk_operator *M, const int32_t *order);

/* recurrence.c: take at most `steps` steps; and bring the solver's v.x and v.r up to date. */
void pk_recurrence_advance(pk_solve *solve, int steps);
void pk_recurrence_apply_deferred(pk_solve *solve);
int64_t pk_recurrence_bytes(const pk_solve *solve);

/* diagnosis.c. All of these overwrite q and the scratch vector. */
bool pk_is_breakdown(pk_solve *solve);             /* after PK_CG_FLAT */
bool pk_b_is_null(const pk_solve *solve);          /* after a failure */
bool pk_is_at_rounding(const pk_solve *solve);     /* x's backward error, after a failure */
pk_reason pk_test_symmetry(const pk_solve *solve); /* PK_UNDECIDED if A and M pass */
pk_reason pk_diagnose_stall(pk_solve *solve);      /* at a checkpoint; PK_UNDECIDED to go on */
pk_reason pk_diagnose_failure(pk_solve *solve);    /* at a breakdown, or out of iterations */

static inline pk_reason pk_reason_for(pk_verdict verdict)
{
    static const pk_reason reasons[] = {
        [PK_VERDICT_NONE] = PK_UNDECIDED,        [PK_VERDICT_CONVERGED] = PK_CONVERGED,
        [PK_VERDICT_MAXITER] = PK_MAXITER,       [PK_VERDICT_STAGNATED] = PK_STAGNATED,
        [PK_VERDICT_NOT_FINITE] = PK_NOT_FINITE,
    };
    return reasons[verdict];
}

/* M may be NULL. */
static inline bool pk_either_calls_user(const pk_operator *A, const pk_operator *M)
{
    return A->calls_user || (M && M->calls_user);
}

#endif
