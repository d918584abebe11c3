/* The vector steps of CG's fused step, on reals as in cg.c. */
#include "cpu/kernels/variant.h"

#include "krylov/cg_scalars.h"

PK_SPECIALISED void update(const pk_cg_scalars *s, pk_range reals, const pk_cg *v,
                           bool has_diagonal, bool updates_x, bool updates_p)
{
    const pk_real x_p = (pk_real)s->deferred_p, x_z = (pk_real)s->deferred_z;
    const pk_real alpha = (pk_real)s->deferred_q, beta = (pk_real)s->beta;
    pk_real *restrict x = v->x, *restrict r = v->r, *restrict p = v->p;
    const pk_real *restrict q = v->q, *restrict inverse_diagonal = v->inverse_diagonal;
    for (int64_t i = reals.begin; i < reals.end; i++) {
        pk_real inverse = has_diagonal ? inverse_diagonal[i] : 1;
        if (updates_x)
            x[i] += x_p * p[i] + x_z * (inverse * r[i]);
        if (alpha != 0)
            r[i] -= alpha * q[i];
        if (updates_p)
            p[i] = inverse * r[i] + beta * p[i];
    }
}

/* Reads and writes r, p and every second time x; reads q. */
void PK_VARIANT(cg_update)(pk_team *team, pk_range rows, const void *cg)
{
    (void)team;
    const pk_cg *v = cg;
    const pk_cg_scalars *s = v->s;
    rows = pk_reals(rows);
    if (v->inverse_diagonal && pk_cg_defers_x(s))
        update(s, rows, v, true, false, true);
    else if (v->inverse_diagonal)
        update(s, rows, v, true, true, true);
    else if (pk_cg_defers_x(s))
        update(s, rows, v, false, false, true);
    else
        update(s, rows, v, false, true, true);
}

void PK_VARIANT(cg_apply_deferred)(pk_team *team, pk_range rows, const void *cg)
{
    (void)team;
    const pk_cg *v = cg;
    update(v->s, pk_reals(rows), v, v->inverse_diagonal != NULL, true, false);
}

PK_SPECIALISED void add_products(const pk_cg *v, bool has_diagonal, int64_t i, int64_t count,
                                 pk_simd *sums)
{
    pk_simd r = pk_load_some((pk_real *)v->r + i, count),
            q = pk_load_some((pk_real *)v->q + i, count);
    sums[PK_SUM_PQ] += pk_load_some((pk_real *)v->p + i, count) * q;
    sums[PK_SUM_RR] += r * r;
    sums[PK_SUM_RQ] += r * q;
    sums[PK_SUM_QQ] += q * q;
    if (has_diagonal) {
        pk_simd inverse = pk_load_some((const pk_real *)v->inverse_diagonal + i, count),
                z = inverse * r;
        sums[PK_SUM_RZ] += r * z;
        sums[PK_SUM_ZQ] += z * q;
        sums[PK_SUM_QMQ] += (inverse * q) * q;
    }
}

/* Short stretches are summed in the vectors' own precision, and their totals in double. */
PK_SPECIALISED void measure(pk_team *team, pk_range reals, pk_cg v, bool has_diagonal)
{
    enum { STRETCH = 2048 };
    for (int64_t i = reals.begin; i < reals.end;) {
        pk_simd even[PK_FUSED_SUMS] = {0}, odd[PK_FUSED_SUMS] = {0};
        int64_t end = pk_min(i + STRETCH, reals.end);
        for (; i + 2 * PK_LANES <= end; i += 2 * PK_LANES) {
            add_products(&v, has_diagonal, i, PK_LANES, even);
            add_products(&v, has_diagonal, i + PK_LANES, PK_LANES, has_diagonal ? even : odd);
        }
        for (; i < end; i += PK_LANES)
            add_products(&v, has_diagonal, i, pk_min(PK_LANES, end - i), even);
        for (int k = 0; k < PK_FUSED_SUMS; k++) {
            int source = has_diagonal || k < PK_SUM_RZ ? k : k - (PK_SUM_RZ - PK_SUM_RR);
            team->partial[k] += pk_add_lanes(even[source] + odd[source]);
        }
    }
}

/* Reads r, p and q, from the cache. */
void PK_VARIANT(cg_measure)(pk_team *team, pk_range rows, const void *cg)
{
    const pk_cg *v = cg;
    if (v->inverse_diagonal)
        measure(team, pk_reals(rows), *v, true);
    else
        measure(team, pk_reals(rows), *v, false);
}
