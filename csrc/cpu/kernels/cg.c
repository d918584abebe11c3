/* The vector steps of CG. Its coefficients are real, so a complex vector is
 * a real one of twice the length. */
#include "cpu/kernels/variant.h"

#include "krylov/cg_scalars.h"

/* Reads z, p and x; writes p and x. */
void PK_VARIANT(cg_direction)(pk_team *team, pk_range rows, const void *cg)
{
    const pk_cg *v = cg;
    if (v->width > 1)
        PK_VARIANT(cg_multi_direction)(team, rows, v);
    if (v->width > 1 || !pk_cg_needs_direction(v->s))
        return;
    const pk_real alpha = (pk_real)v->s->deferred_p, beta = (pk_real)v->s->beta;
    const pk_real *restrict z = v->z ? v->z : v->r, *restrict inverse_diagonal =
                                                        v->inverse_diagonal;
    pk_real *restrict x = v->x, *restrict p = v->p;
    rows = pk_reals(rows);
    for (int64_t i = rows.begin; i < rows.end; i++) {
        x[i] += alpha * p[i];
        p[i] = (inverse_diagonal ? inverse_diagonal[i] * z[i] : z[i]) + beta * p[i];
    }
}

PK_SPECIALISED void step_residual(const pk_cg *v, bool has_diagonal, pk_real alpha, int64_t i,
                                  int64_t count, pk_sum *rr, pk_sum *rz)
{
    pk_simd r = pk_load_some((pk_real *)v->r + i, count);
    if (alpha != 0) {
        r -= alpha * pk_load_some((pk_real *)v->q + i, count);
        pk_store_some((pk_real *)v->r + i, count, r);
    }
    pk_sum_add(rr, r, r);
    if (has_diagonal)
        pk_sum_add(rz, r, r * pk_load_some((const pk_real *)v->inverse_diagonal + i, count));
}

/* Sums in real_dot's order, so that p.q of the identity is r.r to the last bit. */
PK_SPECIALISED void residual(pk_team *team, pk_range reals, pk_cg v, bool has_diagonal)
{
    const pk_real alpha = (pk_real)v.s->deferred_q;
    pk_sum rr[PK_CHAINS] = {0}, rz[PK_CHAINS] = {0};
    int64_t i = reals.begin;
    for (; i + PK_CHAINS * PK_LANES <= reals.end; i += PK_CHAINS * PK_LANES)
        for (int k = 0; k < PK_CHAINS; k++)
            step_residual(&v, has_diagonal, alpha, i + k * PK_LANES, PK_LANES, &rr[k], &rz[k]);
    for (; i < reals.end; i += PK_LANES)
        step_residual(&v, has_diagonal, alpha, i, pk_min(PK_LANES, reals.end - i), &rr[0], &rz[0]);
    team->partial[0] += pk_sum_total(rr, PK_CHAINS);
    team->partial[1] += pk_sum_total(has_diagonal ? rz : rr, PK_CHAINS);
}

/* Reads q and r; writes r. */
void PK_VARIANT(cg_residual)(pk_team *team, pk_range rows, const void *cg)
{
    const pk_cg *v = cg;
    if (v->width > 1)
        PK_VARIANT(cg_multi_residual)(team, rows, v);
    else if (v->inverse_diagonal)
        residual(team, pk_reals(rows), *v, true);
    else
        residual(team, pk_reals(rows), *v, false);
}
