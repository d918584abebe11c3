#include "core/multivector.h"

#include "core/memory.h"

struct pk_form_part {
    pk_form_part *next;
    pk_operator *op;
    void *block;
};

const pk_operator *pk_on_multivectors(pk_context *context, pk_multi_forms *forms,
                                      const pk_operator *op)
{
    const pk_operator *form = op && pk_ok(context) ? op->on_multivectors(op, context, forms) : NULL;
    return pk_ok(context) ? form : NULL;
}

static void release(const pk_backend *backend, pk_form_part part)
{
    pk_operator_destroy(part.op);
    pk_backend_free(backend, part.block);
}

void pk_forms_free(pk_multi_forms *forms, const pk_backend *backend)
{
    while (forms->parts) {
        pk_form_part *part = forms->parts;
        forms->parts = part->next;
        release(backend, *part);
        pk_free(part);
    }
}

static bool keep(pk_context *context, pk_multi_forms *forms, pk_form_part part)
{
    pk_form_part *kept = pk_alloc(context, 1, sizeof *kept);
    if (!kept) {
        release(context->backend, part);
        return false;
    }
    *kept = part;
    kept->next = forms->parts;
    forms->parts = kept;
    return true;
}

pk_operator *pk_forms_keep(pk_context *context, pk_multi_forms *forms, pk_operator *op)
{
    return keep(context, forms, (pk_form_part){.op = op}) ? op : NULL;
}

void *pk_forms_keep_block(pk_context *context, pk_multi_forms *forms, void *block)
{
    return keep(context, forms, (pk_form_part){.block = block}) ? block : NULL;
}

static void destroy_view(pk_operator *op)
{
    pk_free(op);
}

pk_operator *
pk_view_on_multivectors(pk_context *context, pk_multi_forms *forms, const pk_operator *op,
                        void (*apply)(const pk_operator *, pk_team *, const void *, void *))
{
    pk_multi_view *view = pk_alloc(context, 1, sizeof *view);
    if (!view)
        return NULL;
    *view = (pk_multi_view){.plain = op, .forms = forms};
    view->op = (pk_operator){.type = op->type,
                             .rows = PK_WIDTH * op->rows,
                             .cols = PK_WIDTH * op->cols,
                             .bytes = op->bytes,
                             .name = op->name,
                             .calls_user = op->calls_user,
                             .definite = op->definite,
                             .apply = apply,
                             .destroy = destroy_view};
    return pk_forms_keep(context, forms, &view->op);
}

int32_t *pk_multi_entries(pk_context *context, const int32_t *rows, int64_t count)
{
    int32_t *entries = pk_alloc(context, PK_WIDTH * count, sizeof *entries);
    for (int64_t k = 0; entries && k < PK_WIDTH * count; k++)
        entries[k] = PK_WIDTH * rows[k / PK_WIDTH] + (int32_t)(k % PK_WIDTH);
    return entries;
}

static pk_space reals_of(pk_space space)
{
    return (pk_space){space.context, pk_real_type(space.type),
                      space.n * (pk_is_complex(space.type) ? 2 : 1)};
}

void pk_column_put(pk_space space, const void *vector, void *multivector, int column)
{
    pk_space reals = reals_of(space);
    pk_vector_stride(reals, vector, 1, pk_at(reals.type, multivector, column), PK_WIDTH);
}

void pk_column_get(pk_space space, const void *multivector, int column, void *vector)
{
    pk_space reals = reals_of(space);
    pk_vector_stride(reals, pk_at(reals.type, multivector, column), PK_WIDTH, vector, 1);
}
