#include "solver/batch.h"

#include "core/memory.h"
#include "precond/jacobi.h"
#include "solver/converge.h"
#include "sparse/dense.h"
#include "sparse/matrix.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum { TYPICAL_ITERATIONS = 32 };

typedef struct {
    pk_batch_system *systems;
    int64_t count;
    const pk_request *request;
    bool jacobi;
    _Atomic int64_t next;
    int threads;
} batch;

static int poll_team(void *team)
{
    return !pk_team_poll(team);
}

/* NULL if it cannot be solved with; then the outcome says why. */
static pk_operator *create_matrix(pk_context *context, pk_batch_system *system)
{
    const pk_raw_csr *raw = &system->A;
    system->outcome = (pk_outcome){.reason = PK_NOT_FINITE, .residual = 1, .layout = "csr"};
    if (!raw->offsets) {
        pk_operator *A =
            pk_dense_matrix(context, &(pk_dense){raw->type, raw->rows, raw->cols, raw->values});
        if (!A || isfinite(A->magnitude))
            return A;
        pk_operator_destroy(A);
        return NULL;
    }
    pk_csr_report report = pk_csr_check(context, raw);
    if (report.fault != PK_CSR_NOT_FINITE)
        system->outcome.reason = PK_UNDECIDED;
    return report.fault || !report.sorted
               ? NULL
               : pk_sparse_matrix(context, raw, report.magnitude, false, NULL);
}

static void solve_in_place(pk_context *context, pk_workspace *solver, pk_request request,
                           pk_batch_system *system)
{
    int64_t bytes = system->A.rows * pk_sizeof(system->A.type);
    bool copies = !pk_on_host(context);
    request.b = copies ? pk_backend_copy(context, system->b, bytes) : system->b;
    request.x = copies ? pk_backend_copy(context, system->x, bytes) : system->x;
    pk_converge(context, solver, &(pk_control){0}, 1, &request, &system->outcome);
    if (copies) {
        context->backend->download(context, system->x, request.x, bytes);
        pk_backend_free(context->backend, (void *)request.b);
        pk_backend_free(context->backend, request.x);
    }
}

static void solve_one(pk_context *context, const batch *task, pk_batch_system *system)
{
    pk_operator *A = create_matrix(context, system);
    pk_operator *M = A ? pk_jacobi(context, A) : NULL;
    pk_system with = {
        .A = A, .M = task->jacobi ? M : NULL, .inverse_diagonal = M ? M->inverse_diagonal : NULL};
    pk_workspace *solver =
        A && pk_ok(context) ? pk_workspace_create(context, &with, &pk_cg_method, 0) : NULL;
    if (solver) {
        pk_history history = {0};
        pk_request request = *task->request;
        request.history = &history;
        if (!request.callers_maxiter)
            request.maxiter = pk_default_maxiter(A->rows);
        pk_outcome *outcome = &system->outcome;
        solve_in_place(context, solver, request, system);
        outcome->history = /* a close fit, since many are held at once */
            pk_alloc_copy(context, history.steps, outcome->iterations + 1, sizeof *history.steps);
        pk_free(history.steps);
    } else if (system->outcome.reason == PK_NOT_FINITE) {
        memset(system->x, 0, (size_t)(system->A.rows * pk_sizeof(system->A.type)));
    }
    pk_workspace_destroy(solver);
    pk_operator_destroy(M);
    pk_operator_destroy(A);
}

static void take_systems(pk_team *team, void *argument)
{
    batch *task = argument;
    pk_context alone = {.backend = team->backend, .threads = 1, .interrupt = {poll_team, team}};
    if (team->index == 0)
        task->threads = team->size;
    for (int64_t k; pk_ok(&alone) && (k = task->next++) < task->count;)
        solve_one(&alone, task, &task->systems[k]);
    if (!pk_ok(&alone))
        pk_fail(team->context, alone.status, "%s", alone.message);
}

int pk_solve_batch(pk_context *context, pk_batch_system *systems, int64_t count,
                   const pk_request *request, bool jacobi)
{
    batch task = {.systems = systems, .count = count, .request = request, .jacobi = jacobi};
    if (context->backend->solves_batches) {
        pk_solve_batch_on_device(context, systems, count, request, jacobi);
        for (int64_t k = 0; k < count && pk_ok(context); k++)
            if (!systems[k].outcome.history)
                solve_one(context, &task, &systems[k]);
        return 1;
    }
    int64_t bytes = 0;
    for (int64_t k = 0; k < count; k++)
        bytes += TYPICAL_ITERATIONS * systems[k].A.capacity * pk_sizeof(systems[k].A.type);
    pk_run_on_host(context, (int)pk_min(pk_threads_for(context, bytes), pk_max(1, count)),
                   take_systems, &task);
    return task.threads;
}
