#include "sparse/sweep.h"

enum { STRIDE = 8 }; /* chunks between turns of vector work */

typedef struct {
    pk_type type;
    const void *x, *y;
} pair;

void pk_sweep(const pk_layout *layout, pk_team *team, const pk_fusion *fusion, const void *x,
              void *y)
{
    const pk_kernels *kernels = pk_kernels_of(team, layout->op.type);
    pk_range mine = pk_layout_share(layout, team);
    for (int64_t c = mine.begin; c < mine.end; c += STRIDE) {
        pk_range rows = pk_layout_rows(layout, (pk_range){c, pk_min(c + STRIDE, mine.end)});
        layout->multiply(layout, kernels, rows, x, y);
        if (fusion->after)
            fusion->after(team, rows, fusion->state);
    }
}

void pk_apply_by_sweep(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    op->sweep(op, team, &(pk_fusion){0}, x, y);
}

static void add_dot(pk_team *team, pk_range rows, const void *state)
{
    const pair *vectors = state;
    pk_kernels_of(team, vectors->type)->real_dot(team, rows, false, vectors->x, vectors->y);
}

void pk_apply_dot_by_sweep(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    op->sweep(op, team, &(pk_fusion){.after = add_dot, .state = &(pair){op->type, x, y}}, x, y);
}
