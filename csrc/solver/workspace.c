#include "solver/workspace.h"

#include "core/memory.h"

#include <string.h>

/* q is free between steps, so it takes the permuted copy and the two change places. */
static void permute(pk_space space, pk_workspace *work, void **vector)
{
    void *permuted = work->krylov.q;
    pk_vector_gather(space, work->order, *vector, permuted);
    work->krylov.q = *vector;
    *vector = permuted;
}

static bool same_order(const pk_form *one, const pk_form *other, int64_t n)
{
    return one && one->position &&
           !memcmp(one->position, other->position, (size_t)n * sizeof(int32_t));
}

/* A preconditioner may have been built in this very order. */
static void permute_preconditioner(pk_space space, pk_workspace *work, const pk_form *form)
{
    pk_krylov *k = &work->krylov;
    pk_operator *M = work->system.M;
    const pk_form *own = M && M->is_built_in && M->tune ? M->tune(M, space.context) : NULL;
    if (k->inverse_diagonal) {
        work->permuted_diagonal = pk_vector_alloc(space);
        pk_vector_gather(space, work->order, k->inverse_diagonal, work->permuted_diagonal);
        k->inverse_diagonal = work->permuted_diagonal;
    } else if (same_order(own, form, space.n)) {
        k->M = own->op;
    } else if (k->M) {
        k->M = work->permuted_M = pk_permuted(space.context, k->M, work->order);
    }
}

void pk_workspace_tune(pk_context *context, pk_workspace *work, bool is_running, bool has_best)
{
    pk_operator *A = work->system.A;
    pk_space space = {context, A->type, A->rows};
    const pk_form *form = A->tune ? A->tune(A, context) : NULL;
    work->is_tuned = true;
    if (form) {
        work->krylov.A = form->op;
        work->order = form->order;
    }
    if (form && form->order)
        permute_preconditioner(space, work, form);
    for (int v = 1; work->order && is_running && v <= work->method->carried; v++)
        permute(space, work, &work->krylov.vector[v]);
    if (work->order && has_best)
        permute(space, work, &work->best);
    pk_agree(context);
}

/* Those that may never be touched come last. */
static void allocate_vectors(pk_space space, pk_workspace *work)
{
    const pk_krylov_method *method = work->method;
    pk_krylov *k = &work->krylov;
    pk_basis_size basis = method->basis_size ? method->basis_size(k) : (pk_basis_size){0};
    int count = 0;
    work->vectors =
        pk_vectors_alloc(space, method->carried + 3 + pk_needs_z(method, k) + basis.vectors);
    k->small = basis.vectors > 0 ? pk_alloc(space.context, basis.small_bytes, 1) : NULL;
    void **vector = work->vectors.vector;
    if (!vector || !pk_ok(space.context))
        return;
    for (; count <= method->carried; count++)
        k->vector[count] = vector[count];
    work->scratch = vector[count++];
    k->z = pk_needs_z(method, k) ? vector[count++] : NULL;
    work->best = vector[count++];
    k->basis = vector + count;
}

pk_workspace *pk_workspace_create(pk_context *context, const pk_system *system,
                                  const pk_krylov_method *method, int restart)
{
    const pk_operator *A = system->A, *M = system->M;
    pk_space space = {context, A->type, A->rows};
    pk_workspace *work = pk_alloc(context, 1, sizeof *work);
    if (work) {
        *work = (pk_workspace){.system = *system,
                               .backend = context->backend,
                               .method = method,
                               .row_scales = system->inverse_diagonal};
        work->krylov = (pk_krylov){.A = A,
                                   .M = M && !M->inverse_diagonal ? M : NULL,
                                   .inverse_diagonal = M ? M->inverse_diagonal : NULL,
                                   .width = 1,
                                   .restart = restart};
        allocate_vectors(space, work);
    }
    int64_t bytes = A->bytes + (M ? M->bytes : 0) + 10 * A->rows * pk_sizeof(A->type);
    double totals[4] = {A->magnitude, (double)bytes, 1};
    pk_add_ranks(context, totals, 3);
    if (work && !context->failed) {
        work->krylov.magnitude = totals[0];
        work->bytes_per_rank = totals[1] / totals[2];
        work->is_tuned =
            system->M_is_factor && !method->is_cg; /* a step or two will not repay it */
        if (!work->is_tuned && (system->reused || !A->tune || method->basis_size))
            pk_workspace_tune(context, work, false,
                              false); /* a basis cannot be taken along later */
    }
    if (context->failed) {
        pk_workspace_destroy(work);
        return NULL;
    }
    return work;
}

void pk_workspace_destroy(pk_workspace *work)
{
    if (!work)
        return;
    pk_vectors_free(&work->vectors, work->backend);
    pk_free(work->krylov.small);
    pk_backend_free(work->backend, work->permuted_diagonal);
    pk_backend_free(work->backend, work->probed_scales);
    pk_forms_free(&work->wide.forms, work->backend);
    pk_operator_destroy(work->permuted_M);
    pk_free(work);
}
