#include "core/panels.h"

#include "core/memory.h"

struct pk_panel_part {
    pk_panel_part *next;
    pk_operator *op;
    void *block;
};

const pk_operator *pk_on_panels(pk_context *context, pk_panels *panels, const pk_operator *op)
{
    const pk_operator *form = op && pk_ok(context) ? op->on_panels(op, context, panels) : NULL;
    return pk_ok(context) ? form : NULL;
}

static void release(const pk_backend *backend, pk_panel_part part)
{
    pk_operator_destroy(part.op);
    pk_backend_free(backend, part.block);
}

void pk_panels_free(pk_panels *panels, const pk_backend *backend)
{
    while (panels->parts) {
        pk_panel_part *part = panels->parts;
        panels->parts = part->next;
        release(backend, *part);
        pk_free(part);
    }
}

static bool keep(pk_context *context, pk_panels *panels, pk_panel_part part)
{
    pk_panel_part *kept = pk_alloc(context, 1, sizeof *kept);
    if (!kept) {
        release(context->backend, part);
        return false;
    }
    *kept = part;
    kept->next = panels->parts;
    panels->parts = kept;
    return true;
}

pk_operator *pk_panels_keep(pk_context *context, pk_panels *panels, pk_operator *op)
{
    return keep(context, panels, (pk_panel_part){.op = op}) ? op : NULL;
}

void *pk_panels_keep_block(pk_context *context, pk_panels *panels, void *block)
{
    return keep(context, panels, (pk_panel_part){.block = block}) ? block : NULL;
}

static void destroy_view(pk_operator *op)
{
    pk_free(op);
}

pk_operator *pk_view_on_panels(pk_context *context, pk_panels *panels, const pk_operator *op,
                               void (*apply)(const pk_operator *, pk_team *, const void *, void *))
{
    pk_panel_view *view = pk_alloc(context, 1, sizeof *view);
    if (!view)
        return NULL;
    *view = (pk_panel_view){.plain = op, .panels = panels};
    view->op = (pk_operator){.type = op->type,
                             .rows = PK_PANEL * op->rows,
                             .cols = PK_PANEL * op->cols,
                             .bytes = op->bytes,
                             .name = op->name,
                             .foreign = op->foreign,
                             .definite = op->definite,
                             .apply = apply,
                             .destroy = destroy_view};
    return pk_panels_keep(context, panels, &view->op);
}

int32_t *pk_panel_entries(pk_context *context, const int32_t *rows, int64_t count)
{
    int32_t *entries = pk_alloc(context, PK_PANEL * count, sizeof *entries);
    for (int64_t k = 0; entries && k < PK_PANEL * count; k++)
        entries[k] = PK_PANEL * rows[k / PK_PANEL] + (int32_t)(k % PK_PANEL);
    return entries;
}

static pk_space reals_of(pk_space space)
{
    return (pk_space){space.context, pk_real_type(space.type),
                      space.n * (pk_is_complex(space.type) ? 2 : 1)};
}

void pk_lane_put(pk_space space, const void *vector, void *panel, int lane)
{
    pk_space reals = reals_of(space);
    pk_vector_stride(reals, vector, 1, pk_at(reals.type, panel, lane), PK_PANEL);
}

void pk_lane_get(pk_space space, const void *panel, int lane, void *vector)
{
    pk_space reals = reals_of(space);
    pk_vector_stride(reals, pk_at(reals.type, panel, lane), PK_PANEL, vector, 1);
}
