/* The host judges as ever. In place of a method's steps, the device solves A d = r roughly, and the
 * host takes x += d and r -= A d in double. */
#include "solver/refine.h"

#include "core/memory.h"
#include "core/ranks.h"

#include <string.h>

/* Rounding d to single leaves a rough residual, which may be no smaller but is quickly removed. */
enum { EXCUSED_SETBACKS = 1 };

/* With these entries, a method's sums stay within the range of a float. */
static const double SMALLEST = 0x1p-40, LARGEST = 0x1p60;

static bool fits_single(pk_context *context, const pk_operator *A)
{
    pk_space space = {context, A->type, A->rows};
    void *diagonal = A->diagonal ? pk_vector_alloc(space) : NULL;
    bool is_stored = A->local_rows || A->definite;
    double misfits[2] = {!is_stored || A->magnitude > LARGEST};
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

static bool runs_cg(pk_context *context, const pk_operator *A, const char *method)
{
    if (strcmp(method, "auto") != 0)
        return pk_method_named(method) == &pk_cg_method;
    pk_class found = pk_classify(context, A);
    pk_backend_free(context->backend, found.fixed_rows);
    return found.symmetry == PK_MAY_BE_DEFINITE;
}

/* A factor and the caller's own functions would run on the host anyway. Only CG's error can be
 * judged from the corrections alone. */
bool pk_suits_mixed_precision(pk_context *context, const pk_backend *device, const pk_operator *A,
                              const pk_operator *M, const char *M_name, const char *method)
{
    const pk_precond_kind *kind = pk_precond_named(M_name);
    return pk_backend_for(device, A->type) != device &&
           !(kind && (kind->is_factor || kind->is_general)) && fits_single(context, A) &&
           (!M || fits_single(context, M)) && runs_cg(context, A, method);
}

typedef struct {
    pk_context *context;
    const pk_backend *host, *device;
    pk_auto *inner;
    pk_history history; /* of one inner solve */
    pk_outcome seen;    /* the stages and the layout of all of them */
    pk_solution *solution;
    double norm; /* the inner right-hand side is r / norm */
} refinement;

static int64_t reals_in(pk_space space)
{
    return space.n * (pk_is_complex(space.type) ? 2 : 1);
}

/* Leaves d in the scratch vector, and the iteration's x + d in q. It ends on the host. */
static void receive(const refinement *self, const void *from)
{
    const pk_workspace *work = self->solution->it.work;
    pk_space space = self->solution->it.space;
    int64_t n = reals_in(space);
    float *rounded = pk_alloc(space.context, n, sizeof *rounded);
    self->device->download(space.context, rounded, from, n * (int64_t)sizeof *rounded);
    space.context->backend = self->host;
    for (int64_t i = 0; rounded && pk_ok(space.context) && i < n; i++)
        ((double *)work->scratch)[i] = self->norm * rounded[i];
    pk_free(rounded);
    pk_vector_gather(space, work->order, work->scratch, work->krylov.q);
    pk_vector_axpy(space, (pk_number){1, 0}, work->krylov.x, work->krylov.q);
}

static int show_iterate(void *state, const void *d)
{
    const refinement *self = state;
    const pk_observer *observer = &self->solution->request->observer;
    receive(self, d);
    const void *x = pk_form_candidate(self->solution, self->solution->it.work->krylov.q);
    int answer = pk_ok(self->context) ? observer->iterate(observer->state, x) : 0;
    self->context->backend = self->device;
    return answer;
}

static double relative(const refinement *self, double residual)
{
    return residual * self->norm / self->solution->it.scale / self->solution->it.b_norm;
}

static int show_progress(void *state, int64_t iterations, double residual)
{
    const refinement *self = state;
    const pk_observer *observer = &self->solution->request->observer;
    return observer->progress(observer->state, self->solution->it.made + iterations,
                              relative(self, residual));
}

static void record(refinement *self, const pk_outcome *inner)
{
    for (int64_t k = 1; k <= inner->iterations; k++) {
        pk_step step = inner->history[k];
        step.rr = relative(self, step.rr);
        pk_iteration_record(&self->solution->it, step);
    }
    pk_outcome *seen = &self->seen;
    seen->layout = inner->layout;
    seen->bytes = inner->bytes;
    for (const pk_stage_report *stage = inner->stages; stage < inner->stages + inner->stage_count;
         stage++) {
        int count = seen->stage_count;
        if (count == 0 || (count < PK_MOST_STAGES && strcmp(seen->stages[count - 1].preconditioner,
                                                            stage->preconditioner) != 0))
            count = ++seen->stage_count;
        seen->stages[count - 1].preconditioner = stage->preconditioner;
        seen->stages[count - 1].method = stage->method;
        seen->stages[count - 1].iterations += stage->iterations;
    }
}

/* For an r in the caller's order. Leaves its answer as `receive` does. */
static pk_reason solve_on_device(refinement *self, const void *r)
{
    pk_context *context = self->context;
    const pk_iteration *it = &self->solution->it;
    const pk_observer *observer = &self->solution->request->observer;
    pk_space single = {context, self->inner->stage.system.A->type, it->space.n};
    int64_t n = reals_in(single);
    void *rounded = pk_convert(context, PK_FLOAT64, r, n, 1 / self->norm, PK_FLOAT32);
    context->backend = self->device;
    void *b = pk_backend_adopt(context, rounded, n * (int64_t)sizeof(float));
    self->history.count = 0;
    pk_request request = {.b = b,
                          .x = pk_vector_alloc(single),
                          .rtol = fmax(pk_default_rtol(single.type),
                                       sqrt(it->state.progress.target) / self->norm / 2),
                          .is_rough = true,
                          .maxiter = self->solution->maxiter - it->made,
                          .callers_maxiter = true,
                          .observer = {observer->iterate ? show_iterate : NULL,
                                       observer->progress ? show_progress : NULL, self},
                          .history = &self->history};
    pk_outcome outcome = {0};
    if (pk_agree(context))
        pk_auto_review(context, self->inner);
    pk_auto_solve(context, self->inner, 1, 1, &request, &outcome);
    if (!context->failed) {
        record(self, &outcome);
        receive(self, request.x);
    }
    context->backend = self->host;
    pk_backend_free(self->device, b);
    pk_backend_free(self->device, request.x);
    return outcome.reason;
}

/* Returns the device's reason. */
static pk_reason correct_once(refinement *self)
{
    const pk_iteration *it = &self->solution->it;
    const pk_workspace *work = it->work;
    const pk_krylov *k = &work->krylov;
    pk_vector_scatter(it->space, work->order, k->r, k->p);
    pk_reason reason = solve_on_device(self, k->p);
    if (!pk_agree(self->context) || pk_is_fault(reason))
        return reason;
    pk_vector_copy(it->space, k->q, k->x);
    pk_operator_residual(self->context, work->system.A, k->p, work->scratch, k->q);
    double step = pk_vector_norm(it->space, work->scratch);
    self->solution->amplification =
        fmax(self->solution->amplification, step / pk_scaled_norm(it, k->p));
    pk_project(it, k->q);
    pk_vector_gather(it->space, work->order, k->q, k->r);
    return reason;
}

static pk_reason correct(void *state, pk_solution *solution)
{
    refinement *self = state;
    pk_iteration *it = &solution->it;
    const double target = sqrt(it->state.progress.target);
    double to_halve = self->norm = pk_vector_norm(it->space, it->work->krylov.r);
    self->solution = solution;
    for (int setbacks = 0; !(self->norm <= target);) {
        pk_reason reason = correct_once(self);
        self->norm = pk_vector_norm(it->space, it->work->krylov.r);
        if (self->context->failed)
            return PK_UNDECIDED;
        if (reason == PK_STOPPED)
            return reason;
        if (self->norm <= target)
            break;
        bool has_run_out = it->made == solution->maxiter;
        if (has_run_out && solution->request->callers_maxiter)
            return PK_MAXITER;
        setbacks = self->norm <= to_halve / 2 ? 0 : setbacks + 1;
        to_halve = setbacks == 0 ? self->norm : to_halve;
        if (has_run_out || pk_is_fault(reason) || !isfinite(self->norm) ||
            setbacks > EXCUSED_SETBACKS)
            return PK_SLOW;
    }
    it->state.progress.rr = self->norm * self->norm;
    return PK_UNDECIDED;
}

void pk_refine(pk_context *context, pk_stage *host, pk_auto *inner, const pk_backend *device,
               const pk_request *request, pk_outcome *outcome)
{
    refinement self = {
        .context = context, .host = context->backend, .device = device, .inner = inner};
    pk_stage_solve(context, host, &(pk_control){.correct = correct, .state = &self}, 1, request,
                   outcome);
    pk_free(self.history.steps);
    outcome->stages[0].preconditioner = pk_stage_name(&inner->stage);
    if (self.seen.stage_count > 0) {
        memcpy(outcome->stages, self.seen.stages, sizeof outcome->stages);
        outcome->stage_count = self.seen.stage_count;
        outcome->layout = self.seen.layout;
        outcome->bytes = self.seen.bytes;
    }
}
