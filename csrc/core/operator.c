#include "core/operator.h"

#include "core/memory.h"

typedef struct {
    const pk_operator *op;
    const void *b, *x;
    void *y;
} product;

pk_operator *pk_operator_share(const pk_operator *op)
{
    pk_operator *shared = (pk_operator *)op;
    if (shared)
        shared->sharers++;
    return shared;
}

void pk_operator_destroy(const pk_operator *op)
{
    pk_operator *owned = (pk_operator *)op;
    if (owned && owned->sharers-- == 0)
        owned->destroy(owned);
}

pk_operator *pk_operator_if_ok(pk_context *context, pk_operator *op)
{
    if (pk_ok(context))
        return op;
    pk_operator_destroy(op);
    return NULL;
}

static void multiply(pk_team *team, void *argument)
{
    const product *task = argument;
    const pk_operator *op = task->op;
    if (task->b && op->residual && pk_is_single(op->type)) {
        op->residual(op, team, task->b, task->x, task->y);
        return;
    }
    op->apply(op, team, task->x, task->y);
    if (task->b) {
        pk_team_barrier(team);
        pk_kernels_of(team, op->type)
            ->map(team, pk_team_share(team, op->rows), PK_SUBTRACT, pk_vector_operand(task->b),
                  pk_vector_operand(task->y), task->y);
    }
}

void pk_operator_residual(pk_context *context, const pk_operator *op, const void *b, const void *x,
                          void *y)
{
    int64_t bytes = op->bytes + (op->rows + op->cols) * pk_sizeof(op->type);
    if (!context->failed)
        pk_run(context, op->calls_user ? 1 : pk_threads_for(context, bytes), multiply,
               &(product){op, b, x, y});
}

void pk_operator_multiply(pk_context *context, const pk_operator *op, const void *x, void *y)
{
    if (op->multiply)
        op->multiply(op, context, x, y);
    else
        pk_operator_residual(context, op, NULL, x, y);
}

void pk_operator_diagonal(pk_context *context, const pk_operator *op, void *out)
{
    int64_t n = pk_min(op->rows, op->cols);
    void *host = pk_on_host(context) ? out : pk_alloc(context, n, pk_sizeof(op->type));
    if (pk_ok(context))
        op->diagonal(op, context, host);
    if (host != out) {
        context->backend->upload(context, out, host, n * pk_sizeof(op->type));
        pk_free(host);
    }
}

typedef struct {
    pk_type type;
    int width;
    bool both;
    const void *x, *y;
    pk_row_work *update;
    const void *state;
} dot;

static void update_x(pk_team *team, pk_range rows, const void *state)
{
    const dot *task = state;
    task->update(team, rows, task->state);
}

static void add_dot(pk_team *team, pk_range rows, const void *state)
{
    const dot *task = state;
    const pk_kernels *kernels = pk_kernels_of(team, task->type);
    if (task->width == 1)
        kernels->real_dot(team, rows, task->both, task->x, task->y);
    else
        kernels->multi_dots(team, rows, task->x, task->y);
}

void pk_operator_apply_dot(const pk_operator *op, pk_team *team, int width, bool both,
                           const void *x, void *y)
{
    if (op->apply_dot && width == 1 && !both) {
        op->apply_dot(op, team, x, y);
        return;
    }
    op->apply(op, team, x, y);
    pk_team_barrier(team);
    add_dot(team, pk_team_share(team, op->rows / width), &(dot){op->type, width, both, x, .y = y});
}

/* A multivector is too large to stay in the cache from one pass to the next, so it takes a sweep.
 */
void pk_operator_update_apply_dot(const pk_operator *op, pk_team *team, int width,
                                  pk_row_work *update, const void *state, const void *x, void *y)
{
    if (op->sweep && width > 1) {
        dot task = {op->type, width, false, x, y, update, state};
        op->sweep(op, team, &(pk_fusion){update_x, add_dot, &task}, x, y);
        return;
    }
    update(team, pk_team_share(team, op->rows / width), state);
    pk_team_barrier(team);
    pk_operator_apply_dot(op, team, width, false, x, y);
}

void pk_apply_by_sweep(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    op->sweep(op, team, &(pk_fusion){0}, x, y);
}

void pk_apply_dot_by_sweep(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    dot task = {.type = op->type, .width = 1, .x = x, .y = y};
    op->sweep(op, team, &(pk_fusion){.after = add_dot, .state = &task}, x, y);
}
