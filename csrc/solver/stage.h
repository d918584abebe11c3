/* A system with its present preconditioner. A solve runs in stages, each from the last one's x. */
#ifndef PK_STAGE_H
#define PK_STAGE_H

#include "precond/precond.h"
#include "solver/converge.h"

typedef struct {
    pk_system system;
    const pk_krylov_method *method;
    int restart;                 /* of a method that has one */
    bool M_is_local;             /* each rank made the caller's M alone */
    const pk_precond_kind *kind; /* NULL if M is none, or the caller's own */
    pk_precond built;            /* empty unless it was built here */
    pk_operator *scales;         /* which owns the system's inverse diagonal; or NULL */
    pk_workspace *work;          /* NULL until it is needed */
} pk_stage;

/* The old M is freed first, since it may be as large as the new. Where A proves unfit for the
 * kind, the stage is left with Jacobi. */
void pk_stage_build(pk_context *context, pk_stage *stage, const pk_precond_kind *kind,
                    const pk_precond_options *options);

void pk_stage_use(pk_stage *stage, const pk_krylov_method *method);
void pk_stage_prepare(pk_context *context, pk_stage *stage); /* its workspace */

void pk_stage_guess(pk_context *context, const pk_stage *stage,
                    const pk_request *request); /* x = M b */

/* It is new, and so zeroed; or it has left a stage. */
static inline bool pk_is_open(const pk_outcome *outcome)
{
    return outcome->stage_count == 0 || outcome->reason == PK_SLOW;
}

/* Solve the open columns, each with the iterations that it has left, and add to their outcomes. */
void pk_stage_solve(pk_context *context, pk_stage *stage, const pk_control *control, int count,
                    const pk_request *given, pk_outcome *outcomes);

const char *pk_stage_name(const pk_stage *stage);
void pk_stage_drop_workspace(pk_stage *stage);
void pk_stage_free(pk_stage *stage);

#endif
