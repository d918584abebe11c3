/* One level of the V-cycle, for every back end and rank count.
 *
 * The smoother is the Chebyshev iteration of the fourth kind (Lottes), which needs no lower bound
 * on the eigenvalues. It is the same before and after, so the cycle is symmetric. */
#include "precond/amg/cycle.h"
#include "core/memory.h"
#include "core/multivector.h"

typedef struct {
    pk_operator op;
    pk_amg_level level;
    const pk_backend *backend;
    void *step, *product, *coarse_b, *coarse_x;
} cycle;

static void multiply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    op->apply(op, team, x, y);
    pk_team_barrier(team);
}

/* d = keep d + gain W (b - A x); x += d */
static void smooth(const cycle *self, pk_team *team, bool from_zero, const void *b, void *x)
{
    const pk_amg_level *level = &self->level;
    for (int k = 0; k < level->degree; k++) {
        bool has_x = k > 0 || !from_zero;
        if (has_x)
            multiply(level->A, team, x, self->product);
        pk_relaxation relaxation = {.keep = k > 0 ? (2.0 * k - 1) / (2 * k + 3) : 0,
                                    .gain = (8.0 * k + 4) / (2 * k + 3) / level->largest,
                                    .inverse_diagonal = level->jacobi->inverse_diagonal,
                                    .b = b,
                                    .product = has_x ? self->product : NULL,
                                    .step = self->step,
                                    .x = x,
                                    .on_multivectors = level->on_multivectors};
        pk_kernels_of(team, self->op.type)
            ->relax(team, pk_team_share(team, self->op.rows), &relaxation);
        pk_team_barrier(team);
    }
}

static void combine(const cycle *self, pk_team *team, pk_operation operation, const void *left,
                    void *out)
{
    pk_kernels_of(team, self->op.type)
        ->map(team, pk_team_share(team, self->op.rows), operation, pk_vector_operand(left),
              pk_vector_operand(self->product), out);
    pk_team_barrier(team);
}

static void apply(const pk_operator *op, pk_team *team, const void *b, void *x)
{
    const cycle *self = (const cycle *)op;
    const pk_amg_level *level = &self->level;
    smooth(self, team, true, b, x);
    if (level->coarse) {
        /* x += P coarse R (b - A x) */
        multiply(level->A, team, x, self->product);
        combine(self, team, PK_SUBTRACT, b, self->product);
        multiply(level->R, team, self->product, self->coarse_b);
        multiply(level->coarse, team, self->coarse_b, self->coarse_x);
        multiply(level->P, team, self->coarse_x, self->product);
        combine(self, team, PK_ADD, x, x);
    }
    smooth(self, team, false, b, x);
}

static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    pk_amg_level level = ((const cycle *)op)->level;
    level.on_multivectors = true;
    level.A = pk_on_multivectors(context, forms, level.A);
    level.R = pk_on_multivectors(context, forms, level.R);
    level.coarse = pk_on_multivectors(context, forms, level.coarse);
    level.P = pk_on_multivectors(context, forms, level.P);
    return pk_forms_keep(context, forms, pk_amg_cycle(context, &level));
}

void pk_amg_level_release(const pk_amg_level *level)
{
    pk_operator_destroy(level->A);
    pk_operator_destroy(level->jacobi);
    pk_operator_destroy(level->R);
    pk_operator_destroy(level->coarse);
    pk_operator_destroy(level->P);
}

static void destroy(pk_operator *op)
{
    cycle *self = (cycle *)op;
    pk_amg_level_release(&self->level);
    void *vectors[] = {self->step, self->product, self->coarse_b, self->coarse_x};
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors; k++)
        pk_backend_free(self->backend, vectors[k]);
    pk_free(self);
}

pk_operator *pk_amg_cycle(pk_context *context, const pk_amg_level *level)
{
    const pk_operator *A = level->A;
    cycle *self = pk_alloc_zeros(context, 1, sizeof *self);
    if (!self)
        return NULL;
    int64_t bytes = 2 * level->degree * (A->bytes + 9 * A->rows * pk_sizeof(A->type));
    self->level = *level;
    pk_operator_share(A);
    pk_operator_share(level->jacobi);
    pk_operator_share(level->R);
    pk_operator_share(level->coarse);
    pk_operator_share(level->P);
    self->backend = context->backend;
    self->step = pk_vector_alloc((pk_space){context, A->type, A->rows});
    self->product = pk_vector_alloc((pk_space){context, A->type, A->rows});
    if (level->coarse) {
        self->coarse_b = pk_vector_alloc((pk_space){context, A->type, level->R->rows});
        self->coarse_x = pk_vector_alloc((pk_space){context, A->type, level->P->cols});
        bytes += level->R->bytes + level->coarse->bytes + level->P->bytes;
    }
    self->op = (pk_operator){.type = A->type,
                             .rows = A->rows,
                             .cols = A->rows,
                             .bytes = bytes,
                             .name = "amg",
                             .apply = apply,
                             .on_multivectors = on_multivectors,
                             .destroy = destroy};
    return pk_operator_if_ok(context, &self->op);
}
