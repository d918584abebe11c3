#include "solver/solution.h"

/* x -= Q Q^H x */
void pk_project(const pk_iteration *it, void *x)
{
    const pk_system *system = &it->work->system;
    for (int64_t k = 0; k < system->nullity; k++) {
        const void *mode = pk_at(it->space.type, system->nullspace, k * it->space.n);
        pk_number part = pk_vector_dot(it->space, true, mode, x);
        pk_vector_axpy(it->space, (pk_number){-part.re, -part.im}, mode, x);
    }
    if (system->projector)
        pk_operator_multiply(it->space.context, system->projector, x, x);
}

/* |x / D| */
double pk_scaled_norm(const pk_iteration *it, const void *x)
{
    const pk_workspace *work = it->work;
    if (!work->row_scales)
        return pk_vector_norm(it->space, x);
    pk_vector_map(it->space, PK_SCALE, pk_vector_operand(x), pk_vector_operand(work->row_scales),
                  work->scratch);
    return pk_vector_norm(it->space, work->scratch);
}

/* With the caller's own A. */
pk_norms pk_measure(const pk_solution *self, const void *x)
{
    const pk_system *system = &self->it.work->system;
    void *q = self->it.work->krylov.q;
    pk_operator_residual(self->it.space.context, system->A, self->request->b, x, q);
    if (system->null_error > 0) /* no x that is free of the null vectors could cancel that part */
        pk_project(&self->it, q);
    pk_norms norms = {.r = pk_vector_norm(self->it.space, q),
                      .x = pk_vector_norm(self->it.space, x)};
    if (!isfinite(norms.r) || !isfinite(norms.x)) /* A may never read the entry that is infinite */
        return (pk_norms){INFINITY, INFINITY, INFINITY, false};
    norms.scaled_r = self->it.work->row_scales ? pk_scaled_norm(&self->it, q) : norms.r;
    return norms;
}

/* x + correction / scale, in the caller's order. It takes x's place while x holds nothing. */
void *pk_form_candidate(pk_solution *self, const void *correction)
{
    const pk_workspace *work = self->it.work;
    void *candidate = self->x_is_zero ? self->request->x : work->scratch;
    pk_vector_scatter(self->it.space, work->order, correction, candidate);
    pk_vector_scale(self->it.space, 1 / self->it.scale, candidate, candidate);
    if (!self->x_is_zero)
        pk_vector_axpy(self->it.space, (pk_number){1, 0}, self->request->x, candidate);
    pk_project(&self->it, candidate);
    return candidate;
}

static void accept(pk_solution *self, const void *candidate, pk_norms norms)
{
    pk_vector_copy(self->it.space, candidate, self->request->x);
    self->x_is_zero = false;
    self->at_x = norms;
}

/* An x that meets the plain test gives way only to another that does, unless rounding excuses. */
static bool keeps_plain_test(const pk_solution *self, pk_norms norms)
{
    return norms.r <= self->tolerance ||
           (self->request->promises_answer && !self->request->callers_rtol && isfinite(norms.r));
}

static bool is_better(const pk_solution *self, pk_norms one, pk_norms other)
{
    if (self->is_polishing)
        return keeps_plain_test(self, one) && one.scaled_r < other.scaled_r;
    return one.r < other.r;
}

/* Near rounding, a residual no longer shows that the error has fallen. */
static bool is_no_worse(const pk_solution *self, pk_norms norms)
{
    double rounding =
        self->it.work->system.inverse_diagonal ? 16 * pk_epsilon(self->it.space.type) * norms.x : 0;
    return keeps_plain_test(self, norms) &&
           norms.scaled_r <= fmax(4 * self->at_x.scaled_r, rounding);
}

pk_norms pk_check(pk_solution *self, double at_restart)
{
    pk_iteration *it = &self->it;
    const pk_workspace *work = it->work;
    pk_iteration_settle(it);
    const void *candidate = pk_form_candidate(self, work->krylov.x);
    pk_norms norms = pk_measure(self, candidate);
    if (self->request->promises_answer) {
        self->step =
            self->x_is_zero ? norms.x : pk_vector_norm(it->space, work->krylov.x) / it->scale;
        self->longest_step = fmax(self->longest_step, self->step);
    }
    if (!self->is_polishing)
        norms.is_accepted = pk_accepts_residual(norms.r, at_restart);
    else
        norms.is_accepted = self->request->promises_answer ? is_no_worse(self, norms)
                                                           : is_better(self, norms, self->at_x);
    bool is_overwritten = candidate == work->scratch && work->row_scales;
    if (norms.is_accepted)
        accept(self, is_overwritten ? pk_form_candidate(self, work->krylov.x) : candidate, norms);
    return norms;
}

void pk_keep_best(pk_solution *self)
{
    const void *corrections[] = {self->it.work->krylov.x, pk_iteration_best(&self->it)};
    const void *chosen = NULL;
    pk_norms least = self->at_x;
    pk_iteration_settle(&self->it);
    for (int k = 0; k < 2 && corrections[k]; k++) {
        pk_norms norms = pk_measure(self, pk_form_candidate(self, corrections[k]));
        if (is_better(self, norms, least)) {
            least = norms;
            chosen = corrections[k];
        }
    }
    if (chosen)
        accept(self, pk_form_candidate(self, chosen), least);
}

void pk_reset_x(pk_solution *self)
{
    self->x_is_zero = true;
    self->at_x = self->at_zero;
}
