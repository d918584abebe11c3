#include "solver/nullspace.h"

#include "core/memory.h"
#include "core/ranks.h"
#include "core/vector.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

/* Of |A z| / (|A| |z|). Between these, rtol decides. */
static const double ALWAYS_NULL = 1e-8, ALWAYS_NULL_IN_SINGLE = 1e-5, NEVER_NULL = 1e-4;

struct pk_nullspace {
    const pk_backend *backend;
    pk_type type;
    int64_t n, count, parts;
    void *modes;            /* orthonormal, one after another */
    pk_operator *projector; /* or else this */
    double error, limit;    /* the largest of that ratio; and what is allowed, whatever rtol is */
    char culprit[64];
    double doubt; /* as in pk_null_components */
    int64_t doubtful_row;
};

static pk_nullspace *create(pk_context *context, const pk_operator *A, double epsilon)
{
    pk_nullspace *self = pk_alloc(context, 1, sizeof *self);
    if (self)
        *self =
            (pk_nullspace){.backend = context->backend,
                           .type = A->type,
                           .n = A->rows,
                           .limit = fmax(ALWAYS_NULL, 1000 * fmax(pk_epsilon(A->type), epsilon))};
    if (A->rows != A->cols)
        pk_fail(context, PK_INVALID, "a nullspace needs a square A");
    if (pk_agree(context))
        return self;
    pk_free(self);
    return NULL;
}

static pk_nullspace *nullspace_if_ok(pk_context *context, pk_nullspace *self)
{
    if (pk_agree(context))
        return self;
    pk_nullspace_destroy(self);
    return NULL;
}

static void require_within(pk_context *context, const pk_nullspace *self, double rtol)
{
    if (self->error > fmax(self->limit, fmin(rtol, NEVER_NULL))) {
        pk_fail(context, PK_INVALID,
                "A times %s is not zero: its relative size is %.1e. Vectors that A nearly "
                "annihilates, such as the rigid-body modes of a clamped body, are AMG's "
                "near_nullspace",
                self->culprit, self->error);
        pk_agree(context);
    }
}

/* Not when the parts are found, since a diagnosis may want only their count. */
static void require_no_doubt(pk_context *context, const pk_nullspace *self)
{
    if (self->doubt > 0) {
        pk_fail(context, PK_INVALID,
                "nullspace=\"components\" cannot tell whether the part of A with row %lld%s floats "
                "or is held in place: that row sums to %.1e of its entries' sizes, which may be "
                "rounding or a weak tie. If it floats, compute the diagonal afresh from the other "
                "entries. If it is held, leave nullspace out, or give it a column of ones for each "
                "part that does float",
                (long long)self->doubtful_row,
                pk_has_ranks(context) ? " (counted rank by rank)" : "", self->doubt);
        pk_agree(context);
    }
}

static void normalise(pk_space space, const void *x, void *out)
{
    double norm = pk_vector_norm(space, x);
    pk_vector_map(space, PK_DIVIDE, pk_vector_operand(x),
                  pk_constant_operand(norm > 0 ? norm : 1, 0), out);
}

/* Against the same vector with its entries scrambled, so that nothing cancels. */
static void test(pk_context *context, const pk_operator *A, const void *mode, const char *name,
                 pk_nullspace *self)
{
    pk_space space = {context, self->type, self->n};
    int64_t size = pk_sizeof(space.type), first = pk_share_of(context, space.n).first;
    void *noise = pk_alloc(context, space.n, size), *product = pk_vector_alloc(space);
    for (int64_t i = 0; noise && i < space.n; i++)
        pk_set(space.type, noise, i, (pk_number){sqrt(3) * pk_noise(first + i), 0});
    void *scrambled = pk_backend_adopt(context, noise, space.n * size);
    if (pk_agree(context)) {
        pk_vector_map(space, PK_MULTIPLY, pk_vector_operand(mode), pk_vector_operand(scrambled),
                      scrambled);
        pk_operator_multiply(context, A, mode, product);
        double image = pk_vector_norm(space, product);
        pk_operator_multiply(context, A, scrambled, product);
        double uncancelled = pk_vector_norm(space, product);
        if (image > self->error * uncancelled) {
            self->error = uncancelled > 0 ? image / uncancelled : 1;
            (void)snprintf(self->culprit, sizeof self->culprit, "%s", name);
            require_within(context, self, NEVER_NULL);
        }
    }
    pk_backend_free(context->backend, scrambled);
    pk_backend_free(context->backend, product);
}

/* Returns the norm of what it removed. */
static double remove_once(pk_context *context, const pk_nullspace *self, void *x)
{
    pk_space space = {context, self->type, self->n};
    double removed = 0;
    void *kept = self->projector ? pk_vector_alloc(space) : NULL;
    if (self->projector && pk_agree(context)) {
        pk_operator_multiply(context, self->projector, x, kept);
        pk_vector_map(space, PK_SUBTRACT, pk_vector_operand(x), pk_vector_operand(kept), x);
        removed = pk_vector_norm(space, x);
        pk_vector_copy(space, kept, x);
    }
    pk_backend_free(context->backend, kept);
    for (int64_t k = 0; k < self->count; k++) {
        const void *mode = pk_at(space.type, self->modes, k * space.n);
        pk_number part = pk_vector_dot(space, true, mode, x);
        pk_vector_axpy(space, (pk_number){-part.re, -part.im}, mode, x);
        removed = hypot(removed, hypot(part.re, part.im));
    }
    return removed;
}

/* Twice, as in Gram-Schmidt. Returns the share removed: 1 if only rounding was left. */
static double remove_twice(pk_context *context, const pk_nullspace *self, void *x)
{
    pk_space space = {context, self->type, self->n};
    double before = pk_vector_norm(space, x), removed = remove_once(context, self, x);
    removed = hypot(removed, remove_once(context, self, x));
    if (pk_vector_norm(space, x) > 8 * pk_epsilon(space.type) * before)
        return fmin(removed / before, 1 - 1e-16);
    pk_vector_zero(space, x);
    return 1;
}

pk_nullspace *pk_nullspace_of_vectors(pk_context *context, const pk_operator *A,
                                      const void *vectors, int64_t count, double epsilon)
{
    pk_nullspace *self = create(context, A, epsilon);
    if (!self)
        return NULL;
    pk_space space = {context, A->type, A->rows};
    self->modes = pk_backend_alloc(context, count * space.n, pk_sizeof(space.type));
    for (int64_t k = 0; k < count && pk_agree(context); k++) {
        char name[sizeof self->culprit];
        void *mode = pk_at(space.type, self->modes, self->count * space.n);
        (void)snprintf(name, sizeof name, "column %lld of nullspace", (long long)k);
        normalise(space, pk_at(space.type, vectors, k * space.n), mode);
        test(context, A, mode, name, self);
        if (remove_twice(context, self, mode) < 1) {
            normalise(space, mode, mode);
            self->count++;
        }
    }
    return nullspace_if_ok(context, self);
}

pk_nullspace *pk_nullspace_of_projector(pk_context *context, const pk_operator *A,
                                        const pk_operator *projector, const void *sample,
                                        double epsilon)
{
    pk_nullspace *self = create(context, A, epsilon);
    if (!self)
        return NULL;
    self->projector = pk_operator_share(projector);
    test(context, A, sample, "a combination of the columns of nullspace", self);
    return nullspace_if_ok(context, self);
}

pk_nullspace *pk_nullspace_of_components(pk_context *context, const pk_operator *A,
                                         bool single_entries)
{
    pk_nullspace *self = create(context, A, 0);
    if (!self)
        return NULL;
    bool is_single = single_entries || pk_is_single(A->type);
    /* Double precision can spare a margin for an assembly that cancels. */
    pk_null_limits limits = {.epsilon = is_single ? FLT_EPSILON : 256 * DBL_EPSILON,
                             .noise = is_single ? ALWAYS_NULL_IN_SINGLE : ALWAYS_NULL,
                             .tie = NEVER_NULL};
    pk_null_components found = pk_find_null_components(context, A, limits);
    pk_max_over_ranks(context, &found.error, 1);
    self->projector = found.projector;
    self->parts = found.count;
    self->doubt = found.doubt;
    self->doubtful_row = found.doubtful_row;
    self->limit = self->error = found.error;
    return nullspace_if_ok(context, self);
}

int64_t pk_nullspace_parts(const pk_nullspace *nullspace)
{
    return nullspace->parts;
}

void pk_nullspace_enter(const pk_nullspace *nullspace, pk_system *system)
{
    if (!nullspace)
        return;
    double rounding = 1000 * fmax(pk_epsilon(nullspace->type), 1e-13);
    system->nullspace = nullspace->modes;
    system->nullity = nullspace->count;
    system->projector = nullspace->projector;
    system->null_error = nullspace->error > rounding ? nullspace->error : 0;
}

double pk_nullspace_remove(pk_context *context, const pk_nullspace *nullspace, double rtol, void *b)
{
    require_no_doubt(context, nullspace);
    require_within(context, nullspace, rtol);
    bool is_zero = pk_vector_norm((pk_space){context, nullspace->type, nullspace->n}, b) == 0;
    return is_zero || context->failed ? 0 : remove_twice(context, nullspace, b);
}

void pk_nullspace_destroy(pk_nullspace *nullspace)
{
    if (!nullspace)
        return;
    pk_backend_free(nullspace->backend, nullspace->modes);
    pk_operator_destroy(nullspace->projector);
    pk_free(nullspace);
}
