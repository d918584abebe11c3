#include "sparse/mirror.h"

#include "core/memory.h"

#include <math.h>

typedef struct {
    const pk_form *half;
    const pk_operator *whole;
    const void *values;
    const int64_t *offsets;
    void *x, *expected, *actual;
    _Atomic bool differs;
} comparison;

static void multiply_noise(pk_team *team, const pk_operator *op, const int32_t *order, void *x,
                           void *y)
{
    pk_range rows = pk_team_share(team, op->rows);
    for (int64_t i = rows.begin; i < rows.end; i++)
        pk_set(op->type, x, i, (pk_number){pk_noise(order ? order[i] : i), 0});
    pk_team_barrier(team);
    op->apply(op, team, x, y);
    pk_team_barrier(team);
}

static void compare(pk_team *team, void *argument)
{
    comparison *task = argument;
    const pk_form *half = task->half;
    pk_type type = task->whole->type;
    int64_t n = task->whole->rows;
    multiply_noise(team, task->whole, NULL, task->x, task->expected);
    multiply_noise(team, half->op, half->order, task->x, task->actual);

    pk_range rows = pk_team_share(team, n);
    for (int64_t i = rows.begin; i < rows.end && !task->differs; i++) {
        double expected = pk_get(type, task->expected, i).re;
        double gap =
            fabs(expected - pk_get(type, task->actual, half->position ? half->position[i] : i).re);
        if (gap <= 32 * pk_epsilon(type) * fabs(expected))
            continue;
        pk_range row = task->offsets ? (pk_range){task->offsets[i], task->offsets[i + 1]}
                                     : (pk_range){i * n, (i + 1) * n};
        double largest = pk_kernels_of(team, type)->largest(row, task->values);
        if (!(gap <= 32 * pk_epsilon(type) * sqrt((double)(row.end - row.begin)) * largest))
            task->differs = true;
    }
}

bool pk_half_matches(pk_context *context, const pk_form *half, const pk_operator *whole,
                     const void *values, const int64_t *offsets)
{
    comparison task = {.half = half, .whole = whole, .values = values, .offsets = offsets};
    task.x = pk_alloc(context, whole->rows, pk_sizeof(whole->type));
    task.expected = pk_alloc(context, whole->rows, pk_sizeof(whole->type));
    task.actual = pk_alloc(context, whole->rows, pk_sizeof(whole->type));
    pk_run_on_host(context, pk_threads_for(context, half->op->bytes), compare, &task);
    pk_free(task.x);
    pk_free(task.expected);
    pk_free(task.actual);
    return pk_ok(context) && !task.differs;
}
