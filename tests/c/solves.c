/* The layouts, multivectors and the batch loop. */
#include "checks.h"

#include "core/memory.h"
#include "precond/jacobi.h"
#include "solver/batch.h"
#include "sparse/dense.h"
#include "sparse/matrix.h"

#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 3, BATCH = 12 };

pk_operator *operator_of(pk_context *context, const pk_raw_csr *A, bool reused)
{
    pk_csr_report report = pk_csr_check(context, A);
    require(context, report.fault == PK_CSR_SOUND && report.sorted, "a sound matrix was refused");
    return pk_sparse_matrix(context, A, report.magnitude, reused, NULL);
}

/* For b times `factor`, into an x of NaN. */
static pk_request create_request(const problem *system, double factor)
{
    pk_type type = system->A.type;
    int64_t n = system->A.rows;
    void *b = allocate(n, pk_sizeof(type)), *x = allocate(n, pk_sizeof(type));
    for (int64_t i = 0; i < n; i++) {
        pk_number entry = pk_get(type, system->b, i);
        pk_set(type, b, i, (pk_number){factor * entry.re, factor * entry.im});
    }
    memset(x, 0xff, (size_t)(n * pk_sizeof(type)));
    return (pk_request){.b = b, .x = x, .rtol = problem_rtol(system)};
}

/* Frees b and x. */
static void verify(pk_context *context, const problem *system, pk_reason reason, const void *b,
                   void *x, double factor)
{
    require(context, reason == PK_CONVERGED, "it did not converge");
    require(context, problem_is_solved(system, x, factor), "the answer is wrong");
    free((void *)b);
    free(x);
}

pk_outcome solve(pk_context *context, const problem *system, pk_plan *plan, int columns)
{
    pk_request requests[PK_WIDTH];
    pk_outcome outcomes[PK_WIDTH] = {0};
    if (!pk_ok(context))
        return outcomes[0];
    for (int k = 0; k < columns; k++)
        requests[k] = create_request(system, k + 1);
    pk_plan_system(plan)->A->prefers_multivectors = true; /* also where they would not pay */
    pk_plan_solve(context, plan, columns, requests, outcomes);
    for (int k = 0; k < columns; k++)
        verify(context, system, outcomes[k].reason, requests[k].b, requests[k].x, k + 1);
    require(context, (outcomes->shared > 0) == (columns > 1), "the columns went in turn");
    require(context, (outcomes->threads > 1) == (context->threads > 1), "the team's size is wrong");
    return outcomes[0];
}

void solve_with(pk_context *context, const problem *system, pk_operator *A, pk_operator *M,
                int columns, const char *layout)
{
    if (!pk_ok(context))
        return;
    pk_plan *plan = pk_plan_create(context, &(pk_system){.A = A, .M = M, .reused = M},
                                   &(pk_plan_options){.M = "none"});
    pk_outcome outcome = solve(context, system, plan, columns);
    if (pk_ok(context) && layout)
        require(context, strcmp(outcome.layout, layout) == 0, "another layout ran");
    pk_plan_destroy(plan);
}

/* Destroys A. */
static void solve_with_jacobi(pk_context *context, const problem *system, pk_operator *A,
                              int columns, const char *layout)
{
    pk_operator *M = A ? pk_jacobi(context, A) : NULL;
    solve_with(context, system, A, M, columns, layout);
    pk_operator_destroy(M);
    pk_operator_destroy(A);
}

static const char *tuned_layout(const problem *system)
{
    return pk_is_complex(system->A.type) ? "slices" : system->shape.layout;
}

void check_plain(pk_context *context, const problem *system)
{
    pk_operator *A = operator_of(context, &system->A, false);
    solve_with(context, system, A, NULL, 1, NULL);
    pk_operator_destroy(A);
}

void check_tuned(pk_context *context, const problem *system)
{
    pk_operator *A = operator_of(context, &system->A, true);
    solve_with_jacobi(context, system, A, 1, tuned_layout(system));
}

void check_columns(pk_context *context, const problem *system)
{
    pk_operator *A = operator_of(context, &system->A, true);
    solve_with_jacobi(context, system, A, COLUMNS, tuned_layout(system));
}

void check_dense(pk_context *context, const problem *system)
{
    const pk_raw_csr *A = &system->A;
    const int64_t *offsets = A->offsets;
    void *values = allocate(A->rows * A->cols, pk_sizeof(A->type));
    for (int64_t i = 0; i < A->rows; i++)
        for (int64_t k = offsets[i]; k < offsets[i + 1]; k++)
            pk_move(A->type, values, i * A->cols + ((const int32_t *)A->columns)[k], A->values, k);
    pk_dense dense = {A->type, A->rows, A->cols, values};
    const char *layout = pk_is_complex(A->type) ? "dense" : "dense half";
    solve_with_jacobi(context, system, pk_dense_matrix(context, &dense), 1, layout);
    solve_with_jacobi(context, system, pk_dense_matrix(context, &dense), COLUMNS, layout);
    free(values);
}

void check_batch(pk_context *context, const problem *system)
{
    pk_batch_system systems[BATCH];
    for (int k = 0; k < BATCH; k++) {
        pk_request own = create_request(system, k + 1);
        systems[k] = (pk_batch_system){.A = system->A, .b = own.b, .x = own.x};
    }
    pk_request request = {.rtol = problem_rtol(system)};
    int threads = pk_solve_batch(context, systems, BATCH, &request, true);
    require(context, threads == context->threads, "the team's size is wrong");
    for (int k = 0; k < BATCH; k++) {
        verify(context, system, systems[k].outcome.reason, systems[k].b, systems[k].x, k + 1);
        pk_free(systems[k].outcome.history);
    }
}
