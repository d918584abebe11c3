/* For random signs w, |A^-1 D w| is about the Frobenius norm of A^-1 D (Kenney and Laub, 1994).
 * Every singular vector has a share of about 1 in w, however small its singular value, so none can
 * hide once the residual is well below 1. */
#include "solver/inverse_norm.h"

#include "core/memory.h"
#include "core/ranks.h"
#include "solver/converge.h"
#include "solver/row_scales.h"

/* The residual is also the chance that a share is too small to be seen. So it is lower where A's
 * entries make a very small singular value likely. */
static const double RESIDUAL = 0.01, WARY_RESIDUAL = 1e-5;
static const double MARGIN = 5; /* since w may by chance have little of the worst singular vector */

static double residual_for(pk_context *context, const pk_system *system)
{
    if (!system->A->local_rows)
        return RESIDUAL;
    double least = pk_hidden_eigenvalues(context, system->A, pk_is_singular(system)).isolated;
    return fmax(WARY_RESIDUAL, fmin(RESIDUAL, 100 * least));
}

double pk_estimate_inverse_norm(pk_context *context, pk_workspace *work, int64_t made)
{
    pk_space space = {context, work->system.A->type, work->system.A->rows};
    double n = pk_sum_over_ranks(context, (double)space.n);
    pk_history history = {0};
    void *w = pk_random_signs(space, work->row_scales);
    pk_request request = {.b = w,
                          .x = pk_vector_alloc(space),
                          .rtol = residual_for(context, &work->system) / sqrt(n),
                          .maxiter = 1000 + 50 * made + (int64_t)(20 * sqrt(n)),
                          .history = &history};
    pk_outcome outcome = {.reason = PK_UNDECIDED};
    if (pk_agree(context)) {
        pk_project(&(pk_iteration){.space = space, .work = work}, w);
        pk_converge(context, work, &(pk_control){0}, 1, &request, &outcome);
    }
    double norm = context->failed ? 0 : pk_vector_norm(space, request.x);
    double left =
        sqrt(n) * (isnan(outcome.scaled_residual) ? outcome.residual : outcome.scaled_residual);
    bool is_solved =
        (outcome.reason == PK_CONVERGED && !outcome.is_doubtful) ||
        left <= fmin(0.1, sqrt(pk_epsilon(space.type)) / 16 * norm); /* which rounding explains */
    pk_backend_free(context->backend, w);
    pk_backend_free(context->backend, request.x);
    pk_free(history.steps);
    return context->failed ? 0 : is_solved ? MARGIN * norm : INFINITY;
}
