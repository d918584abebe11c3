/* For random signs w, |A^-1 D w| is about the Frobenius norm of A^-1 D (Kenney and Laub, 1994).
 * Every singular vector has a share of about 1 in w, however small its singular value, so none can
 * hide once the residual is well below 1. */
#include "solver/inverse_norm.h"

#include "core/memory.h"
#include "core/ranks.h"
#include "solver/converge.h"
#include "solver/row_scales.h"

static const double RESIDUAL = 0.01; /* and so the chance that a share is too small to be seen */
static const double MARGIN = 5; /* since w may by chance have little of the worst singular vector */

double pk_estimate_inverse_norm(pk_context *context, pk_workspace *work, int64_t made)
{
    pk_space space = {context, work->system.A->type, work->system.A->rows};
    double n = pk_sum_over_ranks(context, (double)space.n);
    pk_history history = {0};
    void *w = pk_random_signs(space, work->row_scales);
    pk_request request = {.b = w,
                          .x = pk_vector_alloc(space),
                          .rtol = RESIDUAL / sqrt(n),
                          .maxiter = 1000 + 10 * made + (int64_t)(20 * sqrt(n)),
                          .history = &history};
    pk_outcome outcome = {.reason = PK_UNDECIDED};
    if (pk_agree(context)) {
        pk_project(&(pk_iteration){.space = space, .work = work}, w);
        pk_converge(context, work, &(pk_control){0}, 1, &request, &outcome);
    }
    bool is_solved = outcome.reason == PK_CONVERGED && !outcome.is_doubtful && !context->failed;
    double norm = is_solved ? MARGIN * pk_vector_norm(space, request.x) : INFINITY;
    pk_backend_free(context->backend, w);
    pk_backend_free(context->backend, request.x);
    pk_free(history.steps);
    return context->failed ? 0 : norm;
}
