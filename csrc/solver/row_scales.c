/* A shows its rows' scales in its product with a vector of random signs. */
#include "solver/row_scales.h"

#include "core/memory.h"
#include "core/ranks.h"

/* A row's terms may cancel by chance, so none counts as lighter than this share of the rows. */
static const double LIGHTEST = 1.0 / 8;
static const double HEAVY = 256; /* times that */

enum { EXPONENTS = 2200 };

static double size_at(pk_space space, const void *x, int64_t i)
{
    pk_number entry = pk_get(space.type, x, i);
    return fabs(entry.re) + fabs(entry.im);
}

/* The inverse of that light size, to a power of two, and the largest size; both over all ranks. */
static void measure(pk_space space, const void *product, double extremes[2])
{
    int64_t counts[EXPONENTS] = {0}, total = 0, below = 0;
    for (int64_t i = 0; pk_ok(space.context) && i < space.n; i++) {
        double size = size_at(space, product, i);
        if (size > 0 && isfinite(size)) {
            counts[ilogb(size) + EXPONENTS / 2]++;
            total++;
            extremes[1] = fmax(extremes[1], size);
        }
    }
    for (int e = 0; total > 0 && extremes[0] == 0; e++)
        if ((double)(below += counts[e]) > LIGHTEST * (double)total)
            extremes[0] = ldexp(1, EXPONENTS / 2 - 1 - e);
    pk_max_over_ranks(space.context, extremes, 2);
}

void *pk_random_signs(pk_space space, const void *scales)
{
    int64_t first = pk_share_of(space.context, space.n).first, size = pk_sizeof(space.type);
    void *host =
        scales ? pk_vector_download(space, scales) : pk_alloc(space.context, space.n, size);
    for (int64_t i = 0; pk_ok(space.context) && i < space.n; i++) {
        double noise = pk_noise(first + i), scale = scales ? pk_get(space.type, host, i).re : 1;
        pk_set(space.type, host, i, (pk_number){(noise / 2 + copysign(0.5, noise)) / scale, 0});
    }
    return pk_backend_adopt(space.context, host, space.n * size);
}

bool pk_probe_row_scales(pk_context *context, pk_workspace *work)
{
    const pk_operator *A = work->system.A;
    pk_space space = {context, A->type, A->rows};
    if (work->row_scales || work->is_probed)
        return false;
    int64_t bytes = space.n * pk_sizeof(space.type);
    void *probe = work->probed_scales = pk_random_signs(space, NULL);
    if (pk_agree(context))
        pk_operator_multiply(context, A, probe, work->scratch);

    double extremes[2] = {0};
    void *host = pk_vector_download(space, work->scratch);
    measure(space, host, extremes);
    bool has_heavy_rows = extremes[0] * extremes[1] > HEAVY && isfinite(extremes[0]);
    for (int64_t i = 0; has_heavy_rows && pk_ok(context) && i < space.n; i++) {
        double scale = fmin(1, 1 / (extremes[0] * size_at(space, host, i)));
        pk_set(space.type, host, i, (pk_number){scale, scale});
    }
    if (has_heavy_rows && pk_ok(context))
        context->backend->upload(context, probe, host, bytes);
    pk_free(host);
    work->is_probed = pk_agree(context);
    work->row_scales = has_heavy_rows && work->is_probed ? probe : NULL;
    if (!work->row_scales) {
        pk_backend_free(context->backend, probe);
        work->probed_scales = NULL;
    }
    return work->row_scales;
}
