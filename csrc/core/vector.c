#include "core/vector.h"

#include "core/memory.h"

#include <math.h>
#include <stdio.h>

typedef enum { MAP, AXPY, COMBINE, GATHER, SCATTER, STRIDE, DOT, PRODUCTS, SQUARES } kernel_name;

typedef struct {
    kernel_name kernel;
    pk_space space;
    pk_operation operation;
    pk_operand x, y;
    void *out;
    const int32_t *index;
    int64_t x_step, out_step;
    pk_number alpha;
    bool conjugate;
    pk_number sum;
} call;

static void run_kernel(pk_team *team, const call *call)
{
    const pk_kernels *kernels = pk_kernels_of(team, call->space.type);
    pk_range rows = pk_team_share(team, call->space.n);
    switch (call->kernel) {
    case MAP:
        kernels->map(team, rows, call->operation, call->x, call->y, call->out);
        break;
    case AXPY:
        kernels->axpy(team, rows, call->alpha, call->x.vector, call->out);
        break;
    case COMBINE:
        kernels->combine(rows, call->x.constant.re, call->x.vector, call->y.constant.re,
                         call->y.vector, call->out);
        break;
    case GATHER:
        kernels->gather(team, rows, call->index, call->x.vector, call->out);
        break;
    case SCATTER:
        kernels->scatter(team, rows, call->index, call->x.vector, call->out);
        break;
    case STRIDE:
        kernels->stride(team, rows, call->x.vector, call->x_step, call->out, call->out_step);
        break;
    case DOT:
        kernels->dot(team, rows, call->conjugate, call->x.vector, call->y.vector);
        break;
    case PRODUCTS:
        team->partial[0] += kernels->sum_of_products(rows, call->x.vector, call->y.vector);
        break;
    case SQUARES:
        kernels->squares(team, rows, call->alpha.re, call->x.vector);
    }
}

static void task(pk_team *team, void *argument)
{
    call *call = argument;
    if (pk_ok(team->context))
        run_kernel(team, call);
    if (!call->out && pk_team_sum(team, 2) && team->index == 0)
        call->sum = (pk_number){team->sum[0], team->sum[1]};
}

/* A reduction that fails gives NaN. */
static pk_number run(pk_space space, call call)
{
    call.space = space;
    call.sum = (pk_number){NAN, NAN};
    if (call.out || call.kernel >= DOT)
        pk_run(space.context, pk_threads_for(space.context, 2 * space.n * pk_sizeof(space.type)),
               task, &call);
    return call.sum;
}

void *pk_vector_alloc(pk_space space)
{
    return pk_backend_alloc(space.context, space.n, pk_sizeof(space.type));
}

/* A device limits the size of a buffer, and gains nothing from a shared one. */
pk_vectors pk_vectors_alloc(pk_space space, int count)
{
    int64_t stride = (space.n * pk_sizeof(space.type) + 4095) / 4096 * 4096 + 9 * 64;
    bool shares = pk_on_host(space.context) && stride > (64 << 10);
    pk_vectors set = {pk_alloc_zeros(space.context, count, sizeof(void *)), shares ? 1 : count};
    char *block = shares ? pk_alloc(space.context, count, stride) : NULL;
    for (int v = 0; v < count && pk_ok(space.context); v++)
        set.vector[v] = shares ? block + v * stride : pk_vector_alloc(space);
    return set;
}

void pk_vectors_free(pk_vectors *set, const pk_backend *backend)
{
    for (int v = 0; set->vector && v < set->blocks; v++)
        pk_backend_free(backend, set->vector[v]);
    pk_free(set->vector);
    *set = (pk_vectors){0};
}

void *pk_vector_download(pk_space space, const void *x)
{
    void *copy = pk_alloc(space.context, space.n, pk_sizeof(space.type));
    if (copy)
        space.context->backend->download(space.context, copy, x, space.n * pk_sizeof(space.type));
    return copy;
}

void pk_vector_map(pk_space space, pk_operation operation, pk_operand left, pk_operand right,
                   void *out)
{
    run(space, (call){MAP, .operation = operation, .x = left, .y = right, .out = out});
}

void pk_vector_zero(pk_space space, void *out)
{
    pk_vector_map(space, PK_COPY, pk_constant_operand(0, 0), pk_constant_operand(0, 0), out);
}

void pk_vector_copy(pk_space space, const void *x, void *out)
{
    if (x != out)
        pk_vector_map(space, PK_COPY, pk_vector_operand(x), pk_constant_operand(0, 0), out);
}

void pk_vector_scale(pk_space space, double scale, const void *x, void *out)
{
    if (scale == 1)
        pk_vector_copy(space, x, out);
    else
        pk_vector_map(space, PK_SCALE, pk_vector_operand(x), pk_constant_operand(scale, scale),
                      out);
}

void pk_vector_axpy(pk_space space, pk_number alpha, const void *x, void *y)
{
    run(space, (call){AXPY, .alpha = alpha, .x = {.vector = x}, .out = y});
}

void pk_vector_combine(pk_space space, double a, const void *x, double b, const void *y, void *out)
{
    run(space, (call){COMBINE, .x = {x, {a, 0}}, .y = {y, {b, 0}}, .out = out});
}

double pk_vector_sum_of_products(pk_space space, const void *x, const void *y)
{
    return run(space, (call){PRODUCTS, .x = {.vector = x}, .y = {.vector = y}}).re;
}

void pk_vector_gather(pk_space space, const int32_t *index, const void *x, void *out)
{
    if (index)
        run(space, (call){GATHER, .index = index, .x = {.vector = x}, .out = out});
    else
        pk_vector_copy(space, x, out);
}

void pk_vector_scatter(pk_space space, const int32_t *index, const void *x, void *out)
{
    if (index)
        run(space, (call){SCATTER, .index = index, .x = {.vector = x}, .out = out});
    else
        pk_vector_copy(space, x, out);
}

void pk_vector_stride(pk_space space, const void *x, int64_t x_step, void *out, int64_t out_step)
{
    run(space,
        (call){STRIDE, .x = {.vector = x}, .x_step = x_step, .out = out, .out_step = out_step});
}

pk_number pk_vector_dot(pk_space space, bool conjugate, const void *x, const void *y)
{
    return run(space, (call){DOT, .conjugate = conjugate, .x = {.vector = x}, .y = {.vector = y}});
}

static double scaled_norm(pk_space space, double scale, const void *x)
{
    return sqrt(run(space, (call){SQUARES, .alpha = {scale, 0}, .x = {.vector = x}}).re) / scale;
}

/* Squares are summed in the range of the widest type. */
double pk_vector_norm(pk_space space, const void *x)
{
    bool is_narrow = space.context->backend->lacks_double;
    double least = is_narrow ? 0x1p-30 : 0x1p-450, scale = is_narrow ? 0x1p90 : 0x1p600;
    double norm = scaled_norm(space, 1, x);
    if (norm < least)
        return scaled_norm(space, scale, x);
    return isinf(norm) ? scaled_norm(space, 1 / scale, x) : norm;
}

void pk_require_finite(pk_space space, const void *x, const char *name)
{
    bool is_finite = isfinite(pk_vector_norm(space, x));
    for (int64_t i = 0; !is_finite && pk_ok(space.context) && i < space.n; i++) {
        pk_number value = pk_get(space.type, x, i);
        char place[32];
        if (isfinite(value.re) && isfinite(value.im))
            continue;
        (void)snprintf(place, sizeof place, "entry %lld", (long long)i);
        pk_fail_not_finite(space.context, name, value, place);
    }
}

typedef struct {
    pk_type from, to;
    int64_t n;
    double scale;
    const void *x;
    void *out;
} conversion;

static void convert_some(pk_team *team, void *argument)
{
    const conversion *task = argument;
    pk_kernels_of(team, task->from)
        ->convert(team, pk_team_share(team, task->n), task->scale, task->x, task->to, task->out);
}

void *pk_convert(pk_context *context, pk_type from, const void *x, int64_t n, double scale,
                 pk_type to)
{
    conversion task = {from, to, n, scale, x, pk_alloc(context, n, pk_sizeof(to))};
    pk_run_on_host(context, pk_threads_for(context, n * pk_sizeof(from)), convert_some, &task);
    return task.out;
}
