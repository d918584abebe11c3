/* x, and the candidates to take its place. Each is judged by its recomputed residual. */
#include "solver/multivector.h"

#include <math.h>

/* x -= Q Q^H x */
void pk_project(const pk_solve *solve, void *x)
{
    const pk_system *system = &solve->solver->system;
    for (int64_t k = 0; k < system->nullity; k++) {
        const void *mode = pk_at(solve->space.type, system->nullspace, k * solve->space.n);
        pk_number part = pk_vector_dot(solve->space, true, mode, x);
        pk_vector_axpy(solve->space, (pk_number){-part.re, -part.im}, mode, x);
    }
    if (system->projector)
        pk_operator_multiply(solve->context, system->projector, x, x);
}

/* |x / D| */
double pk_scaled_norm(const pk_solve *solve, const void *x)
{
    const pk_workspace *solver = solve->solver;
    if (!solver->system.inverse_diagonal)
        return NAN;
    pk_vector_map(solve->space, PK_SCALE, pk_vector_operand(x),
                  pk_vector_operand(solver->system.inverse_diagonal), solver->scratch);
    return pk_vector_norm(solve->space, solver->scratch);
}

/* With the caller's own A. */
pk_norms pk_measure(const pk_solve *solve, const void *x)
{
    const pk_system *system = &solve->solver->system;
    void *q = solve->solver->v.q;
    pk_operator_residual(solve->context, system->A, solve->request->b, x, q);
    if (system->null_error > 0) /* no x that is free of the null vectors could cancel that part */
        pk_project(solve, q);
    pk_norms norms = {.r = pk_vector_norm(solve->space, q), .x = pk_vector_norm(solve->space, x)};
    if (!isfinite(norms.r) || !isfinite(norms.x)) /* A may never read the entry that is infinite */
        return (pk_norms){INFINITY, INFINITY, INFINITY};
    norms.scaled_r = pk_scaled_norm(solve, q);
    return norms;
}

/* x + correction / scale, in the caller's order. It takes x's place while x holds nothing. */
void *pk_form_candidate(pk_solve *solve, const void *correction)
{
    const pk_workspace *solver = solve->solver;
    void *candidate = solve->x_is_zero ? solve->request->x : solver->scratch;
    pk_vector_scatter(solve->space, solver->order, correction, candidate);
    pk_vector_scale(solve->space, 1 / solve->scale, candidate, candidate);
    if (!solve->x_is_zero)
        pk_vector_axpy(solve->space, (pk_number){1, 0}, solve->request->x, candidate);
    pk_project(solve, candidate);
    return candidate;
}

static void accept(pk_solve *solve, const void *candidate, pk_norms norms)
{
    pk_vector_copy(solve->space, candidate, solve->request->x);
    solve->x_is_zero = false;
    solve->at_x = norms;
}

/* An x that meets the plain test gives way only to another that does. */
static bool is_better(const pk_solve *solve, pk_norms one, pk_norms other)
{
    if (solve->is_refining)
        return one.r <= solve->tolerance && one.scaled_r < other.scaled_r;
    return one.r < other.r;
}

pk_norms pk_check(pk_solve *solve, double at_restart)
{
    const pk_workspace *solver = solve->solver;
    pk_recurrence_apply_deferred(solve);
    const void *candidate = pk_form_candidate(solve, solver->v.x);
    pk_norms norms = pk_measure(solve, candidate);
    bool is_overwritten = candidate == solver->scratch && solver->system.inverse_diagonal;
    if (solve->is_refining ? is_better(solve, norms, solve->at_x)
                           : pk_accepts_residual(norms.r, at_restart))
        accept(solve, is_overwritten ? pk_form_candidate(solve, solver->v.x) : candidate, norms);
    return norms;
}

void pk_keep_best(pk_solve *solve)
{
    const void *corrections[] = {solve->solver->v.x, solve->has_best ? pk_best_of(solve) : NULL};
    const void *chosen = NULL;
    pk_norms least = solve->at_x;
    pk_recurrence_apply_deferred(solve);
    for (int k = 0; k < 2 && corrections[k]; k++) {
        pk_norms norms = pk_measure(solve, pk_form_candidate(solve, corrections[k]));
        if (is_better(solve, norms, least)) {
            least = norms;
            chosen = corrections[k];
        }
    }
    if (chosen)
        accept(solve, pk_form_candidate(solve, chosen), least);
}

void pk_reset_x(pk_solve *solve)
{
    solve->x_is_zero = true;
    solve->at_x = solve->at_zero;
}
