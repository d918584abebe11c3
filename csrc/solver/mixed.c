/* A solve in double precision, for a device that has only single: iterative refinement.
 *
 * The driver runs on the host as ever, and grants convergence. In place of each run of steps the
 * device solves A d = r roughly, and the host takes v.x += d and v.r -= A d in double. */
#include "core/memory.h"
#include "core/ranks.h"
#include "solver/stages.h"
#include "solver/state.h"

#include <math.h>
#include <string.h>

/* Rounding d to single leaves a rough residual, which may be no smaller but is quickly removed. */
enum { EXCUSED_SETBACKS = 1 };

/* With these entries, the sums of CG stay within the range of a float. */
static const double SMALLEST = 0x1p-40, LARGEST = 0x1p60;

bool pk_fits_single(pk_context *context, const pk_operator *A)
{
    pk_space space = {context, A->type, A->rows};
    void *diagonal = A->diagonal ? pk_vector_alloc(space) : NULL;
    double misfits[2] = {A->magnitude > LARGEST};
    if (diagonal) {
        pk_membership membership = pk_leave_ranks(context);
        pk_operator_diagonal(context, A, diagonal);
        pk_rejoin_ranks(context, membership);
    }
    for (int64_t i = 0; diagonal && pk_ok(context) && i < A->rows; i++) {
        double size = fabs(pk_get(A->type, diagonal, i).re);
        misfits[0] += size > 0 && size < SMALLEST;
    }
    pk_backend_free(context->backend, diagonal);
    pk_add_ranks(context, misfits, 1);
    return misfits[0] == 0;
}

/* One solve on the device, whose right-hand side is r / norm. */
typedef struct {
    pk_solve *solve;
    double norm;
    pk_space single;
    const pk_backend *host, *device;
} correction;

static int64_t reals_in(pk_space space)
{
    return space.n * (pk_is_complex(space.type) ? 2 : 1);
}

static void send(const correction *self, const void *r, void *to)
{
    pk_context *context = self->single.context;
    int64_t n = reals_in(self->single);
    void *rounded = pk_convert(context, PK_FLOAT64, r, n, 1 / self->norm, PK_FLOAT32);
    context->backend = self->device;
    self->device->upload(context, to, rounded, n * (int64_t)sizeof(float));
    context->backend = self->host;
    pk_free(rounded);
}

/* Leaves d in the scratch vector, and v.x + d in q. */
static void receive(const correction *self, const void *from)
{
    const pk_workspace *solver = self->solve->solver;
    pk_space space = self->solve->space;
    int64_t n = reals_in(space);
    float *rounded = pk_alloc(space.context, n, sizeof *rounded);
    space.context->backend = self->device;
    self->device->download(space.context, rounded, from, n * (int64_t)sizeof *rounded);
    space.context->backend = self->host;
    for (int64_t i = 0; rounded && pk_ok(space.context) && i < n; i++)
        ((double *)solver->scratch)[i] = self->norm * rounded[i];
    pk_free(rounded);
    pk_vector_gather(space, solver->order, solver->scratch, solver->v.q);
    pk_vector_axpy(space, (pk_number){1, 0}, solver->v.x, solver->v.q);
}

static int show_iterate(void *state, const void *d)
{
    const correction *self = state;
    pk_solve *solve = self->solve;
    const pk_observer *observer = &solve->request->observer;
    receive(self, d);
    const void *x = pk_form_candidate(solve, solve->solver->v.q);
    int answer = pk_ok(solve->context) ? observer->iterate(observer->state, x) : 0;
    solve->context->backend = self->device;
    return answer;
}

static double relative(const correction *self, double residual)
{
    return residual * self->norm / self->solve->scale / self->solve->at_zero.r;
}

static int show_progress(void *state, int64_t iterations, double residual)
{
    const correction *self = state;
    const pk_request *request = self->solve->request;
    iterations += request->stage.iterations_before + self->solve->iterations;
    return request->observer.progress(request->observer.state, iterations,
                                      relative(self, residual));
}

static void enter_in_history(const correction *self, const pk_outcome *outcome)
{
    for (int64_t k = 1; k <= outcome->iterations; k++) {
        self->solve->iterations++;
        pk_driver_record(self->solve, relative(self, outcome->history[k][0]),
                         outcome->history[k][1], outcome->history[k][2]);
    }
    pk_outcome *whole = &self->solve->on_device;
    whole->layout = outcome->layout;
    whole->bytes = outcome->bytes;
    for (int k = 0; k < outcome->stage_count; k++) {
        const pk_stage_report *stage = &outcome->stages[k];
        int count = whole->stage_count;
        if (count == 0 || (count < PK_MOST_STAGES && strcmp(whole->stages[count - 1].preconditioner,
                                                            stage->preconditioner) != 0))
            count = ++whole->stage_count;
        whole->stages[count - 1].preconditioner = stage->preconditioner;
        whole->stages[count - 1].iterations += stage->iterations;
    }
}

/* For the r that p holds, in the caller's order. Leaves its answer as `receive` does. */
static pk_reason solve_on_device(pk_solve *solve, double norm)
{
    pk_context *context = solve->context;
    pk_plan *plan = solve->request->stage.single;
    const pk_observer *observer = &solve->request->observer;
    pk_space single = {context, plan->system.A->type, solve->space.n};
    correction self = {solve, norm, single, context->backend, plan->backend};
    context->backend = self.device;
    void *b = pk_vector_alloc(single), *d = pk_vector_alloc(single);
    context->backend = self.host;
    send(&self, solve->solver->v.p, b);

    pk_request request = {.b = b,
                          .x = d,
                          .rtol =
                              fmax(pk_default_rtol(single.type), sqrt(solve->cg.target) / norm / 2),
                          .is_rough = true,
                          .maxiter = solve->request->maxiter - solve->iterations,
                          .callers_maxiter = true,
                          .observer = {observer->iterate ? show_iterate : NULL,
                                       observer->progress ? show_progress : NULL, &self}};
    pk_outcome outcome;
    context->backend = self.device;
    pk_plan_solve(context, plan, 1, &request, &outcome);
    context->backend = self.host;
    if (!context->failed) {
        enter_in_history(&self, &outcome);
        receive(&self, d);
    }
    pk_backend_free(self.device, b);
    pk_backend_free(self.device, d);
    return outcome.reason;
}

/* Returns the device's reason. */
static pk_reason correct(pk_solve *solve, double norm)
{
    const pk_workspace *solver = solve->solver;
    const pk_cg_vectors *v = &solver->v;
    pk_vector_scatter(solve->space, solver->order, v->r, v->p);
    pk_reason reason = solve_on_device(solve, norm);
    if (!pk_agree(solve->context) || pk_is_fault(reason))
        return reason;
    pk_vector_copy(solve->space, v->q, v->x);
    pk_operator_residual(solve->context, solver->system.A, v->p, solver->scratch, v->q);
    pk_project(solve, v->q);
    pk_vector_gather(solve->space, solver->order, v->q, v->r);
    return reason;
}

/* What single precision cannot solve, or finds fault with, is PK_SLOW: the host is to judge. */
pk_reason pk_mixed_advance(pk_solve *solve)
{
    const pk_request *request = solve->request;
    const double target = sqrt(solve->cg.target);
    double norm = pk_vector_norm(solve->space, solve->solver->v.r), to_halve = norm;
    for (int setbacks = 0; !(norm <= target);) {
        pk_reason reason = correct(solve, norm);
        norm = pk_vector_norm(solve->space, solve->solver->v.r);
        if (solve->context->failed)
            return PK_UNDECIDED;
        if (reason == PK_STOPPED)
            return pk_driver_end(solve, reason);
        if (norm <= target)
            break;
        bool has_run_out = solve->iterations == request->maxiter;
        if (has_run_out && request->callers_maxiter)
            return pk_driver_end(solve, PK_MAXITER);
        setbacks = norm <= to_halve / 2 ? 0 : setbacks + 1;
        to_halve = setbacks == 0 ? norm : to_halve;
        if (has_run_out || pk_is_fault(reason) || !isfinite(norm) || setbacks > EXCUSED_SETBACKS) {
            pk_keep_best(solve);
            return PK_SLOW;
        }
    }
    solve->cg.rr = norm * norm;
    solve->cg.halt = PK_CG_REACHED;
    return pk_driver_decide(solve);
}

void pk_mixed_describe(const pk_solve *solve, pk_outcome *outcome)
{
    const pk_outcome *on_device = &solve->on_device;
    outcome->is_mixed = true;
    outcome->stage_count = on_device->stage_count;
    memcpy(outcome->stages, on_device->stages, sizeof outcome->stages);
    if (on_device->layout) {
        outcome->layout = on_device->layout;
        outcome->bytes = on_device->bytes;
    }
}
