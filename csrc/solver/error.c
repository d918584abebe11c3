#include "solver/error.h"

#include "core/memory.h"
#include "core/ranks.h"
#include "krylov/lanczos.h"
#include "sparse/residual.h"

static const double ERROR_PER_RTOL = 1000;

enum { FEW_ROWS = 1000 }; /* whose rounding may cancel by chance */

static double hidden_eigenvalue(const pk_solution *x)
{
    pk_workspace *work = x->it.work;
    const pk_system *system = &work->system;
    if (!work->method->is_cg)
        return work->inverse_norm > 0 ? 1 / work->inverse_norm : 1;
    if (!system->A->local_rows)
        return INFINITY;
    if (!work->knows_hidden)
        work->hidden =
            pk_hidden_eigenvalues(x->it.space.context, system->A, pk_is_singular(system));
    work->knows_hidden = !x->it.space.context->failed;
    bool has_start = x->request->is_warm || x->request->is_projected;
    return fmin(work->hidden.isolated, has_start ? work->hidden.smooth : INFINITY);
}

bool pk_seems_ill_conditioned(const pk_solution *x)
{
    return hidden_eigenvalue(x) < sqrt(pk_epsilon(x->it.space.type));
}

void pk_sharpen_residual(const pk_solution *x)
{
    const pk_iteration *it = &x->it;
    const pk_operator *A = it->work->system.A;
    bool is_rounded = !pk_is_single(A->type) || it->space.context->backend->lacks_double;
    if (A->local_rows && is_rounded && x->at_x.scaled_r < 1e4 * pk_epsilon(A->type) * x->at_x.x)
        pk_exact_residual(it->space.context, A, x->request->b, x->request->x, it->work->krylov.q);
}

/* |M r| / |r / D|, for the r in q. */
static double preconditioner_gain(const pk_iteration *it, double scaled)
{
    const pk_workspace *work = it->work;
    const pk_krylov *k = &work->krylov;
    if (k->inverse_diagonal && work->system.M->inverse_diagonal == work->system.inverse_diagonal)
        return 1;
    double norm = pk_vector_norm(it->space, k->q);
    if (!k->M && !k->inverse_diagonal)
        return norm / scaled;
    double scale = pk_scale_for(it->space.type, norm);
    void *z = k->M ? k->z : work->scratch;
    pk_vector_gather(it->space, work->order, k->q, work->scratch);
    pk_vector_scale(it->space, scale, work->scratch, work->scratch);
    if (k->M)
        pk_operator_residual(it->space.context, k->M, NULL, work->scratch, z);
    else
        pk_vector_map(it->space, PK_SCALE, pk_vector_operand(z),
                      pk_vector_operand(k->inverse_diagonal), z);
    if (k->M && pk_is_singular(&work->system)) {
        pk_vector_scatter(it->space, work->order, z, work->scratch);
        pk_project(it, z = work->scratch); /* M may magnify what rounding puts there */
    }
    return pk_vector_norm(it->space, z) / scale / scaled;
}

/* CG's residual jumps about, and that of the minimal residual method bounds its error as well
 * (Meurant and Tichy, 2019). This is their ratio. */
static double smoothing(const pk_trend *trend)
{
    double ratio = 1 / sqrt(trend->rz * trend->rz_gain);
    return ratio > 0 && ratio < 1 ? ratio : 1;
}

/* As far as the iteration shows; NaN before it has begun. */
static double amplification(pk_solution *x, double scaled)
{
    const pk_iteration *it = &x->it;
    if (x->amplification > 0)
        return PK_ERROR_MARGIN * x->amplification;
    if (pk_needs_inverse_norm(it->work))
        return it->work->inverse_norm > 0 ? PK_ERROR_MARGIN * it->work->inverse_norm : NAN;
    if (it->made == 0 && !it->work->system.M_is_complete)
        return NAN;
    int64_t count = it->work->method->is_cg ? it->made - x->trusted_from : 0;
    if (count > 0 && pk_agree(it->space.context))
        x->least_ritz =
            fmin(x->least_ritz,
                 pk_lanczos_least(it->history->steps + it->history->count - count, count));
    return PK_ERROR_MARGIN * preconditioner_gain(it, scaled) /
           (isinf(x->least_ritz) ? 1 : x->least_ritz);
}

/* Null vectors touch all rows, and are themselves rounded. A single-precision A has links that are
 * real though they are below its diagonal's rounding. */
static double share_of_rounding(const pk_iteration *it, double hidden)
{
    if (pk_is_singular(&it->work->system))
        return 8;
    double of_a_row = 1 / sqrt(pk_sum_over_ranks(it->space.context, (double)it->space.n));
    return of_a_row / (pk_is_single(it->space.type) && hidden > 0 ? 1024 : 4);
}

double pk_allowed_error(const pk_solution *x)
{
    return fmax(ERROR_PER_RTOL * x->request->rtol, 16 * pk_epsilon(x->it.space.type)) * x->at_x.x;
}

pk_error pk_estimate_error(pk_solution *x, double left)
{
    const pk_iteration *it = &x->it;
    const pk_system *system = &it->work->system;
    double epsilon = pk_epsilon(it->space.type), scaled = x->at_x.scaled_r;
    double allowed = pk_allowed_error(x);

    if (isinf(it->work->inverse_norm))
        return (pk_error){.estimate = x->at_x.x, .negligible = INFINITY, .is_final = true};

    /* A has no one solution. Where x is nearly free of the null vectors, that is no cause to warn.
     */
    if (system->M_is_shifted && it->work->method->is_cg && !pk_is_singular(system)) {
        double estimate = scaled > 0 ? amplification(x, scaled) * scaled : 0,
               hidden = hidden_eigenvalue(x);
        if (hidden > 0 && hidden < 4096 * epsilon) /* weak links, which the shift has outweighed */
            estimate = x->at_x.x;
        return (pk_error){.estimate = estimate,
                          .negligible = INFINITY,
                          .is_final = true,
                          .is_small = !(estimate > sqrt(allowed * x->at_x.x))};
    }

    /* The residual of what may be hidden is sought to below the rounding of a single row. */
    double hidden = system->M_is_complete ? 1 : hidden_eigenvalue(x);
    double depth = hidden * allowed / PK_ERROR_MARGIN, share = 0;
    bool has_few_rows = system->M_is_complete &&
                        pk_sum_over_ranks(it->space.context, (double)it->space.n) <= FEW_ROWS;
    if (has_few_rows || depth < epsilon * x->at_x.x) {
        pk_sharpen_residual(x);
        pk_project(it, it->work->krylov.q);
        scaled = pk_scaled_norm(it, it->work->krylov.q);
        x->at_x.scaled_r = fmax(x->at_x.scaled_r, scaled);
        share = share_of_rounding(it, hidden);
        depth = fmax(depth, share * epsilon * x->at_x.x);
    }
    if (scaled == 0)
        return (pk_error){.is_small = true};
    double negligible = system->M_is_complete ? 0 : system->A->local_rows ? depth : INFINITY;
    if (system->M_is_complete || !system->A->local_rows)
        depth = INFINITY;

    pk_error error = {
        .scaled = scaled, .negligible = negligible, .amplification = amplification(x, scaled)};
    bool follows_recurrence = pk_iteration_residual(it) > x->at_x.r / 2;
    double smoothed = error.amplification * (it->work->method->is_cg ? smoothing(&it->trend) : 1);
    error.estimate = (follows_recurrence ? smoothed : error.amplification) * scaled;
    error.needed = fmin(depth, allowed / smoothed);
    if (left < scaled) { /* the rest of r is the rounding of x */
        error.estimate = fmin(error.estimate, fmax(x->step, smoothed * left));
        if (x->step <= allowed) {
            depth = fmax(depth, share * scaled / 1024);
            scaled = left;
        }
    }
    bool is_taking_over =
        it->made == 0 && it->history->count > 1; /* from a stage that was in doubt */
    error.is_small = !(error.estimate > allowed) && scaled <= depth &&
                     !(is_taking_over && isnan(error.estimate));
    if (error.is_small && !system->M_is_complete && it->work->hidden.has_lost_links)
        return (pk_error){.estimate = x->at_x.x, .is_final = true}; /* no residual shows it */
    if (scaled > depth)
        error.estimate = fmax(error.estimate, fmin(scaled / hidden, x->at_x.x));
    return error;
}

/* Entries below the error that is allowed may be anything. Where they are right all the same, their
 * rows have a small backward error. */
bool pk_has_unresolved_regions(pk_context *context, const pk_operator *A, const pk_request *request)
{
    pk_space space = {context, A->type, A->rows};
    double n = pk_sum_over_ranks(context, (double)space.n), small = 0;
    double least = ERROR_PER_RTOL * request->rtol * pk_vector_norm(space, request->x) / sqrt(n);
    void *copy = pk_on_host(context) ? NULL : pk_vector_download(space, request->x);
    for (int64_t i = 0; pk_ok(context) && i < space.n; i++) {
        pk_number entry = pk_get(space.type, copy ? copy : request->x, i);
        small += fabs(entry.re) + fabs(entry.im) < least;
    }
    pk_free(copy);
    return pk_sum_over_ranks(context, small) > n / 50 &&
           pk_exact_residual(context, A, request->b, request->x, NULL) > 10 * sqrt(request->rtol);
}
