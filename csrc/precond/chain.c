#include "core/memory.h"
#include "core/multivector.h"
#include "precond/compose.h"

typedef struct {
    pk_operator op;
    const pk_operator *first, *second;
    const pk_backend *backend;
    void *between;
} chain;

static pk_operator *create(pk_context *, const pk_operator *first, const pk_operator *second);

static void apply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    const chain *self = (const chain *)op;
    self->first->apply(self->first, team, x, self->between);
    pk_team_barrier(team);
    self->second->apply(self->second, team, self->between, y);
}

static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    const pk_operator *first = pk_on_multivectors(context, forms, ((const chain *)op)->first);
    const pk_operator *second = pk_on_multivectors(context, forms, ((const chain *)op)->second);
    return second ? pk_forms_keep(context, forms, create(context, first, second)) : NULL;
}

static void destroy(pk_operator *op)
{
    chain *self = (chain *)op;
    pk_operator_destroy(self->first);
    pk_operator_destroy(self->second);
    pk_backend_free(self->backend, self->between);
    pk_free(op);
}

static pk_operator *create(pk_context *context, const pk_operator *first, const pk_operator *second)
{
    chain *self = pk_alloc(context, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (chain){.first = pk_operator_share(first),
                    .second = pk_operator_share(second),
                    .backend = context->backend};
    self->between = pk_vector_alloc((pk_space){context, first->type, first->rows});
    self->op = (pk_operator){.type = first->type,
                             .rows = second->rows,
                             .cols = first->cols,
                             .bytes = first->bytes + second->bytes,
                             .name = second->name,
                             .apply = apply,
                             .on_multivectors = on_multivectors,
                             .destroy = destroy};
    return pk_operator_if_ok(context, &self->op);
}

pk_operator *pk_chain(pk_context *context, pk_operator *first, pk_operator *second)
{
    pk_operator *both = create(context, first, second);
    pk_operator_destroy(first);
    pk_operator_destroy(second);
    return both;
}
