#include "solver/guess.h"

#include "core/ranks.h"

static const double GOOD_RESIDUAL = 0.25; /* of a start, over |b| */
static const double LEAST_NEW_ENERGY =
    0.01; /* below this share, one orthogonalisation is too few */

enum {
    LONG_SOLVES = 2,                 /* before any memory is taken */
    UPKEEP = 25 * PK_MOST_SOLUTIONS, /* the vector passes that this file adds to a solve */
    MOST_MISSES = PK_MOST_SOLUTIONS + 2,
    FIRST_PAUSE = 32,
};

static pk_number times(double scale, pk_number z)
{
    return (pk_number){scale * z.re, scale * z.im};
}

void pk_guess_give_up(pk_guesses *self, const pk_backend *backend)
{
    for (int k = 0; k <= PK_MOST_SOLUTIONS; k++)
        pk_backend_free(backend, self->basis[k]);
    pk_backend_free(backend, self->last_b);
    pk_backend_free(backend, self->scratch);
    bool has_tried = self->long_solves >= LONG_SOLVES + self->pause;
    *self = (pk_guesses){.pause = has_tried ? 2 * self->pause + FIRST_PAUSE : self->pause};
}

/* The errors of solves from zero cancel in a finite difference, and a projection's would not. */
static bool is_near_last_b(pk_space space, pk_guesses *self, const pk_request *request)
{
    pk_vector_axpy(space, (pk_number){-1, 0}, request->b, self->last_b);
    double moved = pk_vector_norm(space, self->last_b), b_norm = pk_vector_norm(space, request->b);
    pk_vector_copy(space, request->b, self->last_b);
    return moved <= sqrt(pk_tolerance(b_norm, request->rtol, request->atol)) * sqrt(b_norm);
}

/* V V^H b is the point of V's span that is nearest to the solution, in A's norm. */
void pk_guess_start(pk_context *context, pk_guesses *self, const pk_operator *A,
                    pk_request *request)
{
    pk_space space = {context, A->type, A->rows};
    if (self->long_solves < LONG_SOLVES + self->pause)
        return;
    if (!self->scratch) {
        for (int k = 0; k <= PK_MOST_SOLUTIONS; k++)
            self->basis[k] = pk_vector_alloc(space);
        self->last_b = pk_vector_alloc(space);
        self->scratch = pk_vector_alloc(space);
        pk_vector_zero(space, self->last_b);
        if (!pk_agree(context))
            return;
    }
    void *start = self->basis[self->count];
    pk_vector_zero(space, start);
    for (int k = 0; k < self->count; k++) {
        self->parts[k] = times(self->sign, pk_vector_dot(space, true, self->basis[k], request->b));
        pk_vector_axpy(space, self->parts[k], self->basis[k], start);
    }
    if (is_near_last_b(space, self, request) || self->count == 0 || context->failed)
        return;
    pk_operator_residual(context, A, request->b, start, self->scratch);
    double residual = pk_vector_norm(space, self->scratch);
    if (residual < GOOD_RESIDUAL * pk_vector_norm(space, request->b) && !context->failed) {
        pk_vector_copy(space, start, request->x);
        request->has_guess = request->is_projected = true;
    }
}

/* Make the spare the A-orthonormal rest of x. Returns x's part along it, or 0 if it is of no use.
 * x less its projection is nearly orthogonal to the basis already, so one pass is enough. */
static double orthonormalise(pk_space space, pk_guesses *self, const pk_operator *A, const void *x)
{
    void *rest = self->basis[self->count], *product = self->scratch;
    pk_vector_axpy(space, (pk_number){-1, 0}, x, rest);
    double norm = pk_vector_norm(space, rest);
    if (!isnormal(norm) || space.context->failed)
        return 0;
    pk_vector_scale(space, -1 / norm, rest, rest);
    pk_operator_multiply(space.context, A, rest, product);
    double whole = pk_vector_dot(space, true, rest, product).re;
    if (self->count == 0)
        self->sign = copysign(1, whole);
    double energy = self->sign * whole;
    for (int k = 0; k < self->count; k++) {
        pk_number part = times(self->sign, pk_vector_dot(space, true, self->basis[k], product));
        pk_vector_axpy(space, times(-1, part), self->basis[k], rest);
        energy -= part.re * part.re + part.im * part.im;
        self->parts[k].re += norm * part.re;
        self->parts[k].im += norm * part.im;
    }
    if (!(energy > LEAST_NEW_ENERGY * fabs(whole)))
        return 0;
    pk_vector_scale(space, 1 / sqrt(energy), rest, rest);
    return norm * sqrt(energy);
}

/* Givens rotations gather x into the first vector. The last then holds only what the oldest
 * solution added, and becomes the spare if the basis is full. */
static void rotate_to_front(pk_space space, pk_guesses *self, double tail)
{
    void *gathered = self->basis[self->count];
    for (int k = self->count - 1; k >= 0; k--) {
        double length = hypot(tail, hypot(self->parts[k].re, self->parts[k].im));
        pk_number cosine = times(1 / length, self->parts[k]);
        void *old = self->basis[k], *rotated = self->scratch;
        pk_vector_scale(space, tail / length, old, rotated);
        pk_vector_axpy(space, (pk_number){-cosine.re, cosine.im}, gathered, rotated);
        pk_vector_scale(space, tail / length, gathered, gathered);
        pk_vector_axpy(space, cosine, old, gathered);
        self->basis[k + 1] = rotated;
        self->scratch = old;
        tail = length;
    }
    self->basis[0] = gathered;
    self->count += self->count < PK_MOST_SOLUTIONS;
}

/* Would half of the solve repay the upkeep? A load that is merely repeated makes no sequence. */
static bool is_long_solve(pk_space space, pk_guesses *self, const pk_request *request,
                          const pk_outcome *outcome)
{
    double half = (double)outcome->iterations * (double)outcome->bytes / 2;
    double upkeep = UPKEEP * (double)space.n * (double)pk_sizeof(space.type);
    if (pk_sum_over_ranks(space.context, half - upkeep) < 0)
        return false;
    double before = self->last_b_norm;
    self->last_b_norm = pk_vector_norm(space, request->b);
    return self->last_b_norm != before;
}

void pk_guess_record(pk_context *context, pk_guesses *self, const pk_operator *A,
                     const pk_request *request, const pk_outcome *outcome)
{
    pk_space space = {context, A->type, A->rows};
    bool is_sound = outcome->reason == PK_CONVERGED && !outcome->is_doubtful;
    if (!self->scratch) {
        if (is_sound && is_long_solve(space, self, request, outcome) && !context->failed)
            self->long_solves++;
        return;
    }
    if (!request->is_projected && outcome->iterations > 0)
        self->cold_iterations = outcome->iterations;
    bool has_gained = request->is_projected && outcome->iterations < self->cold_iterations;
    self->misses = has_gained ? 0 : self->misses + 1;
    if (self->misses == MOST_MISSES || (!is_sound && request->is_projected)) {
        pk_guess_give_up(self, context->backend);
    } else if (is_sound && outcome->iterations > 0) {
        double tail = orthonormalise(space, self, A, request->x);
        if (isnormal(tail) && !context->failed)
            rotate_to_front(space, self, tail);
    }
    pk_agree(context);
}
