/* What the two halves of a plan share: plan.c runs its stages, and choice.c picks them. */
#ifndef PK_STAGES_H
#define PK_STAGES_H

#include "precond/precond.h"
#include "solver/plan.h"

/* What a plan knows of one kind in the registry. */
typedef struct {
    pk_precond_cache *cache; /* what its estimate has found out; or NULL */
    double pace;             /* the seconds that a digit took when it was left; or 0 */
    bool is_barred;
} pk_candidate;

/* The solves that the present stage has made, with these values and with earlier ones. */
typedef struct {
    double setups, solves, digits, seconds;
    double pace; /* the iterations that a digit took when M was new; 0 if none was solved for */
    double wear; /* the seconds beyond that pace, since */
} pk_ledger;

struct pk_plan {
    pk_system system; /* with the present M */
    const pk_backend *backend;
    pk_model model;
    pk_survey survey;
    bool is_surveyed;
    bool M_is_local, is_auto;
    pk_precond_options options;

    const pk_precond_kind *kind; /* NULL if M is none, or the caller's own */
    pk_precond built;            /* empty unless it was built here */
    pk_operator *jacobi;         /* which owns the system's inverse_diagonal; or NULL */
    pk_workspace *solver;        /* NULL after a solve that failed */
    double setup_seconds;        /* of such moves, by the clock */
    pk_history *histories;       /* one for each column of the widest solve so far */
    int64_t history_count;

    const pk_precond_kind *next; /* chosen, and not yet built; or NULL */
    pk_candidate candidates[PK_KINDS];
    pk_ledger ledger;
    double spent; /* by the model, in all stages */

    pk_plan *single;                  /* as in the options */
    bool is_beyond_single;            /* the host has solved what that could not */
    const pk_precond_kind *postponed; /* until the host needs an M; or NULL */
};

static inline bool pk_is_mixed(const pk_plan *plan)
{
    return plan->single && !plan->is_beyond_single;
}

/* choice.c; all collective. The first two set `next`, if another M would cost less. */
bool pk_choose_during_solve(pk_context *context, pk_plan *plan, int64_t columns,
                            pk_forecast forecast);
void pk_choose_between_solves(pk_context *context, pk_plan *plan);
bool pk_has_choice(const pk_plan *plan);
void pk_enter_in_ledger(pk_context *context, pk_plan *plan, const pk_outcome *outcome,
                        int64_t iterations_before);

#endif
