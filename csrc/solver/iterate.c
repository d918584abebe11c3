#include "solver/iterate.h"

#include "core/memory.h"

#include <string.h>

double pk_scale_for(pk_type type, double norm)
{
    int limit = pk_is_single(type) ? 126 : 1022, exponent = ilogb(norm);
    if (!pk_is_single(type) && exponent > -32 && exponent < 32)
        return 1;
    return ldexp(1, (int)pk_max(-limit, pk_min(limit, -exponent)));
}

void pk_iteration_start(pk_iteration *it, const void *residual, double norm, double target)
{
    const pk_workspace *work = it->work;
    const pk_krylov *k = &work->krylov;
    it->scale = pk_scale_for(it->space.type, norm);
    pk_vector_gather(it->space, work->order, residual, k->r);
    pk_vector_scale(it->space, it->scale, k->r, k->r);
    for (int v = 1; v <= work->method->carried; v++)
        if (&k->vector[v] != &k->r)
            pk_vector_zero(it->space, k->vector[v]);
    it->state = (pk_state){
        .progress = {.rr = pow(norm * it->scale, 2), .target = pow(target * it->scale, 2)}};
    if (work->method->start)
        work->method->start(k, it->state.progress.target, &it->state);
    it->has_best = false;
    it->best_residual = norm / it->b_norm;
}

void pk_iteration_resume(pk_iteration *it, double target)
{
    it->state.progress.target = pow(target * it->scale, 2);
    if (it->work->method->resume)
        it->work->method->resume(&it->state);
    else
        it->state.progress.halt = PK_RUNNING;
}

static void clear_log(pk_iteration *it)
{
    it->state.progress.log = it->log;
    it->state.progress.steps = 0;
}

void pk_iterate(pk_iteration *it, int steps)
{
    const pk_workspace *work = it->work;
    clear_log(it);
    it->threads = pk_take_steps(it->space.context, work->method, &work->krylov, &it->state, steps);
}

void pk_iterate_together(pk_iteration *const *columns, int count, int steps)
{
    pk_workspace *work = columns[0]->work;
    pk_state states[PK_WIDTH];
    for (int c = 0; c < PK_WIDTH; c++) {
        states[c] = (pk_state){.progress.halt = PK_UNUSED};
        work->wide.forms.live[c] = false;
    }
    for (int c = 0; c < count; c++) {
        clear_log(columns[c]);
        states[columns[c]->column] = columns[c]->state;
        work->wide.forms.live[columns[c]->column] = true;
    }
    int threads =
        pk_take_steps(columns[0]->space.context, work->method, &work->wide.krylov, states, steps);
    for (int c = 0; c < count; c++) {
        columns[c]->state = states[columns[c]->column];
        columns[c]->threads = threads;
        columns[c]->shared += columns[c]->state.progress.steps;
    }
}

void pk_iteration_share(pk_iteration *it)
{
    const pk_workspace *work = it->work;
    const pk_krylov *k = &work->krylov;
    bool is_untouched = it->made == 0 && it->state.progress.phase == 0; /* zero, as its column */
    pk_iterate(it, 0);
    for (int v = 1; v <= work->method->carried; v++)
        if (!is_untouched || &k->vector[v] == &k->r)
            pk_column_put(it->space, k->vector[v], work->wide.krylov.vector[v], it->column);
    it->is_in_multivector = true;
}

/* A breakdown is judged by the last product. */
void pk_iteration_unshare(pk_iteration *it)
{
    const pk_workspace *work = it->work;
    int first = it->state.progress.halt == PK_BREAKDOWN ? 0 : 1;
    for (int v = first; it->is_in_multivector && v <= work->method->carried; v++)
        pk_column_get(it->space, work->wide.krylov.vector[v], it->column, work->krylov.vector[v]);
    it->is_in_multivector = false;
}

void pk_iteration_settle(pk_iteration *it)
{
    pk_iteration_unshare(it);
    if (it->work->method->settle)
        it->work->method->settle(it->space.context, &it->work->krylov, &it->state);
}

static void append(pk_context *context, pk_history *history, pk_step step)
{
    int64_t capacity = pk_max(128, 2 * history->count);
    pk_step *grown =
        history->count >= history->capacity ? pk_alloc(context, capacity, sizeof step) : NULL;
    if (grown) {
        if (history->steps)
            memcpy(grown, history->steps, (size_t)history->count * sizeof step);
        pk_free(history->steps);
        *history = (pk_history){grown, history->count, capacity};
    }
    if (pk_ok(context))
        history->steps[history->count++] = step;
}

void pk_iteration_record_start(pk_iteration *it, double residual)
{
    it->trend = (pk_trend){.first = residual,
                           .latest = residual,
                           .least = residual,
                           .gain = 1,
                           .rz = 1,
                           .last_growth = INFINITY};
    if (it->history->count == 0)
        append(it->space.context, it->history, (pk_step){residual, 0, 0});
}

void pk_iteration_record(pk_iteration *it, pk_step step)
{
    pk_trend *trend = &it->trend;
    it->made++;
    append(it->space.context, it->history, step);
    trend->latest = step.rr;
    trend->least = fmin(trend->least, step.rr);
    trend->gain += pow(trend->first / step.rr, 2);
    if (it->work->method->is_cg)
        trend->rz *= step.beta == 0 ? 1 : fabs(step.beta);
    else
        trend->rz = pow(step.rr / trend->first, 2);
    trend->rz_gain += 1 / trend->rz;
}

static void *best_vector(const pk_iteration *it)
{
    const pk_workspace *work = it->work;
    return it->column < 0 ? work->best
                          : pk_at(it->space.type, work->wide.best, it->column * it->space.n);
}

void *pk_iteration_best(const pk_iteration *it)
{
    return it->has_best ? best_vector(it) : NULL;
}

static void keep_if_best(pk_iteration *it, double residual)
{
    if (!(residual < it->best_residual / 4))
        return;
    if (it->is_in_multivector)
        pk_column_get(it->space, it->work->wide.krylov.x, it->column, best_vector(it));
    else
        pk_vector_copy(it->space, it->work->krylov.x, best_vector(it));
    it->has_best = true;
    it->best_residual = residual;
}

int pk_iteration_record_log(pk_iteration *it)
{
    pk_progress *progress = &it->state.progress;
    int count = progress->steps;
    double previous = 0;
    for (int k = 0; k < count; k++) {
        pk_step step = it->log[k];
        step.rr = sqrt(step.rr) / it->scale / it->b_norm;
        previous = it->trend.latest;
        pk_iteration_record(it, step);
    }
    progress->steps = 0;
    if (progress->halt == PK_SPIKE) {
        keep_if_best(it, previous);
        progress->halt = PK_RUNNING;
    }
    if (!progress->halt && it->made % PK_MAX_STEPS == 0 && !it->work->method->basis_size)
        keep_if_best(it, it->trend.latest);
    return count;
}

double pk_iteration_residual(const pk_iteration *it)
{
    return sqrt(it->state.progress.rr) / it->scale;
}

int64_t pk_iteration_bytes(const pk_iteration *it)
{
    return pk_step_bytes(it->space.context, it->work->method, &it->work->krylov);
}

/* A gain gives a smooth residual, and that of r.Mr does not depend on the rows' scales. The recent
 * rate counts, but not one far below the mean: a lone small eigenvalue makes a short plateau. */
pk_forecast pk_iteration_forecast(pk_iteration *it, double goal)
{
    pk_trend *trend = &it->trend;
    double to_fall = fmax(1, log(trend->least / goal));
    double fallen = fmax(1e-3, log(1 + trend->rz_gain) / 2);
    double at_mean_rate = (double)it->made * to_fall / fallen;
    double slowing = fmin(3, fallen / (2 * (fallen - trend->last_fallen)));
    double growth = at_mean_rate / trend->last_remaining,
           lasting = fmin(growth, trend->last_growth);
    trend->last_fallen = fallen;
    trend->last_remaining = at_mean_rate;
    trend->last_growth = growth;
    bool will_tune = !it->work->is_tuned && pk_on_host(it->space.context);
    return (pk_forecast){.made = it->made,
                         .remaining = at_mean_rate * slowing,
                         .growth = isfinite(lasting) ? fmax(1, lasting) : 1,
                         .digits = to_fall / log(10),
                         .bytes = pk_iteration_bytes(it) -
                                  (will_tune ? it->work->krylov.A->bytes / 2 : 0)};
}
