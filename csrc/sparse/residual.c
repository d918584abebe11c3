#include "sparse/residual.h"

#include "core/memory.h"
#include "core/vector.h"
#include "sparse/rows.h"

#include <math.h>

typedef struct {
    double high, low;
} pair;

typedef struct {
    const pk_csr *A;
    const void *x;
    void *r; /* holds b at first */
    double worst[PK_MAX_THREADS];
} product;

/* sum -= a x, with what the product and the sum round off (Ogita, Rump and Oishi, 2005) */
static inline void subtract_product(pair *sum, double a, double x)
{
    double term = -a * x;
    double high = sum->high + term, taken = high - sum->high;
    sum->low += fma(-a, x, -term) + ((sum->high - (high - taken)) + (term - taken));
    sum->high = high;
}

static double size_of(pk_number z)
{
    return fabs(z.re) + fabs(z.im);
}

static void subtract_rows(pk_team *team, void *argument)
{
    product *task = argument;
    const pk_csr *A = task->A;
    pk_range rows = pk_team_share(team, A->rows);
    double worst = 0;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        pk_number b = pk_get(A->type, task->r, i);
        pair re = {b.re, 0}, im = {b.im, 0};
        double terms = size_of(b);
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++) {
            pk_number a = pk_get(A->type, A->values, k),
                      x = pk_get(A->type, task->x, pk_column_at(A, i, k));
            terms += size_of(a) * size_of(x);
            subtract_product(&re, a.re, x.re);
            if (pk_is_complex(A->type)) {
                subtract_product(&re, -a.im, x.im);
                subtract_product(&im, a.re, x.im);
                subtract_product(&im, a.im, x.re);
            }
        }
        pk_number r = {re.high + re.low, im.high + im.low};
        pk_set(A->type, task->r, i, r);
        worst = size_of(r) > worst * terms ? size_of(r) / terms : worst;
    }
    task->worst[team->index] = worst;
}

double pk_exact_residual(pk_context *context, const pk_operator *A, const void *b, const void *x,
                         void *r)
{
    pk_space space = {context, A->type, A->rows};
    pk_rows rows = pk_rows_in_place(context, A);
    void *own = pk_vector_download(space, x), *with_ghosts = NULL;
    if (pk_agree(context) && pk_has_ranks(context)) {
        pk_route route = pk_route_create(context, rows.own, rows.ghosts, pk_ghost_count(&rows));
        with_ghosts = pk_route_extend(context, &route, own, A->rows, pk_sizeof(A->type));
        pk_route_free(&route);
    }
    product task = {
        .A = &rows.csr, .x = with_ghosts ? with_ghosts : own, .r = pk_vector_download(space, b)};
    double worst = 0;
    int threads = pk_ok(context) && !context->failed ? pk_csr_threads(context, &rows.csr) : 0;
    if (threads > 0)
        pk_run_on_host(context, threads, subtract_rows, &task);
    for (int thread = 0; thread < threads; thread++)
        worst = fmax(worst, task.worst[thread]);
    if (r && pk_ok(context))
        context->backend->upload(context, r, task.r, A->rows * pk_sizeof(A->type));
    pk_free(task.r);
    pk_free(own);
    pk_free(with_ghosts);
    pk_rows_free(&rows);
    pk_max_over_ranks(context, &worst, 1);
    return worst;
}
