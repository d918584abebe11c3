/* The solver's workspace, and its move to the tuned form of A. */
#include "core/memory.h"
#include "solver/multivector.h"

#include <string.h>

static pk_space space_of(pk_context *context, const pk_workspace *solver)
{
    return (pk_space){context, solver->A->type, solver->A->rows};
}

/* q is free between steps, so it takes the permuted copy and the two change places. */
static void permute(pk_space space, pk_workspace *solver, void **vector)
{
    void *permuted = solver->v.q;
    pk_vector_gather(space, solver->order, *vector, permuted);
    solver->v.q = *vector;
    *vector = permuted;
}

static bool same_order(const pk_form *one, const pk_form *other, int64_t n)
{
    return one && one->position &&
           !memcmp(one->position, other->position, (size_t)n * sizeof(int32_t));
}

/* A preconditioner may have been built in this very order. */
static void permute_preconditioner(pk_space space, pk_workspace *solver, const pk_form *form)
{
    pk_operator *M = solver->system.M;
    const pk_form *own = M && M->definite && M->tune ? M->tune(M, space.context) : NULL;
    if (solver->v.inverse_diagonal) {
        solver->permuted_inverse_diagonal = pk_vector_alloc(space);
        pk_vector_gather(space, solver->order, solver->v.inverse_diagonal,
                         solver->permuted_inverse_diagonal);
        solver->v.inverse_diagonal = solver->permuted_inverse_diagonal;
    } else if (same_order(own, form, space.n)) {
        solver->M = own->op;
    } else if (solver->M) {
        solver->M = solver->permuted_M = pk_permuted(space.context, solver->M, solver->order);
    }
}

void pk_workspace_tune(pk_context *context, pk_workspace *solver, bool running, bool has_best)
{
    pk_operator *A = solver->system.A;
    const pk_form *form = A->tune ? A->tune(A, context) : NULL;
    solver->tuned = true;
    if (form) {
        solver->A = form->op;
        solver->order = form->order;
    }
    pk_space space = space_of(context, solver);
    if (form && form->order)
        permute_preconditioner(space, solver, form);
    if (solver->order && running) {
        permute(space, solver, &solver->v.x);
        permute(space, solver, &solver->v.r);
        permute(space, solver, &solver->v.p);
        if (has_best)
            permute(space, solver, &solver->best);
    }
    pk_agree(context);
}

pk_workspace *pk_workspace_create(pk_context *context, const pk_system *system)
{
    const pk_operator *M = system->M;
    pk_workspace *solver = pk_alloc_zeros(context, 1, sizeof *solver);
    if (solver) {
        *solver = (pk_workspace){.system = *system, .backend = context->backend, .A = system->A};
        solver->M = M && !M->inverse_diagonal ? M : NULL;
        solver->v.inverse_diagonal = M ? M->inverse_diagonal : NULL;
        pk_space space = space_of(context, solver);
        solver->v.x = pk_vector_alloc(space);
        solver->v.r = pk_vector_alloc(space);
        solver->v.p = pk_vector_alloc(space);
        solver->v.q = pk_vector_alloc(space);
        solver->v.z = solver->M ? pk_vector_alloc(space) : NULL;
        solver->best = pk_vector_alloc(space);
        solver->scratch = pk_vector_alloc(space);
    }
    const pk_operator *A = system->A;
    int64_t bytes = A->bytes + (M ? M->bytes : 0) + 10 * A->rows * pk_sizeof(A->type);
    double totals[4] = {A->magnitude, (double)bytes, 1};
    pk_add_ranks(context, totals, 3);
    if (solver && !context->failed) {
        solver->magnitude = totals[0];
        solver->bytes_per_rank = totals[1] / totals[2];
        if (system->reused || !A->tune)
            pk_workspace_tune(context, solver, false, false);
    }
    if (context->failed) {
        pk_workspace_destroy(solver);
        return NULL;
    }
    return solver;
}

void pk_workspace_destroy(pk_workspace *solver)
{
    if (!solver)
        return;
    const pk_cg_vectors *v = &solver->v;
    void *vectors[] = {v->x,
                       v->r,
                       v->p,
                       v->q,
                       v->z,
                       solver->best,
                       solver->scratch,
                       solver->permuted_inverse_diagonal};
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors; k++)
        pk_backend_free(solver->backend, vectors[k]);
    pk_multi_destroy(solver->multivector, solver->backend);
    pk_operator_destroy(solver->permuted_M);
    pk_free(solver);
}

const char *pk_reason_name(pk_reason reason)
{
    static const char *const names[] = {
        [PK_CONVERGED] = "converged",         [PK_MAXITER] = "maxiter",
        [PK_STAGNATED] = "stagnated",         [PK_STOPPED] = "stopped",
        [PK_NOT_SYMMETRIC] = "not_symmetric", [PK_INDEFINITE] = "indefinite",
        [PK_INCONSISTENT] = "inconsistent",   [PK_BAD_PRECONDITIONER] = "bad_preconditioner",
        [PK_NOT_FINITE] = "not_finite",       [PK_SLOW] = "slow",
        [PK_UNDECIDED] = "undecided"};
    return names[reason];
}
