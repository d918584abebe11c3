/* Kronbichler, Sashko and Munch, arXiv:2205.08909. The next r.r and r.z are predicted by expanding
 * |r - alpha q|^2. They serve only for beta: the next step's sums replace them. */
#include "krylov/cg_fused.h"

enum { FEWEST_ROWS = 4096 }; /* below, all is in the cache and fewer flops win */

/* The sums hold squares of A's entries, in A's precision. */
bool pk_cg_fuses(const pk_context *context, const pk_krylov *k)
{
    bool single = pk_is_single(k->A->type);
    bool in_range =
        k->magnitude > (single ? 0x1p-20 : 0x1p-300) && k->magnitude < (single ? 0x1p40 : 0x1p300);
    return k->width == 1 && k->A->sweep && !k->M && in_range &&
           (context->ranks.add || k->A->rows >= FEWEST_ROWS);
}

/* Returns false if the expansion cancels too far to trust. */
static bool predict(pk_cg_scalars *s, const double *sum)
{
    double alpha = s->alpha;
    double rr_terms = sum[PK_SUM_RR] + alpha * alpha * sum[PK_SUM_QQ];
    double rz_terms = sum[PK_SUM_RZ] + alpha * alpha * sum[PK_SUM_QMQ];
    double rr = rr_terms - 2 * alpha * sum[PK_SUM_RQ], rz = rz_terms - 2 * alpha * sum[PK_SUM_ZQ];
    double surviving = rr / rr_terms < rz / rz_terms ? rr / rr_terms : rz / rz_terms;
    if (!(surviving > 0 && surviving * surviving > s->epsilon && rr < 1e4 * sum[PK_SUM_RR]))
        return false;
    pk_cg_take_rr(s, rr);
    pk_cg_take_rz(s, rz, 0);
    return true;
}

bool pk_cg_fused_step(pk_team *team, const pk_operator *A, const pk_cg *cg)
{
    const pk_kernels *kernels = pk_kernels_of(team, A->type);
    pk_cg_scalars *s = cg->s;

    /* r -= alpha q, for the last step; p = z + beta p; q = A p; then every sum at once */
    A->sweep(A, team, &(pk_fusion){kernels->cg_update, kernels->cg_measure, cg}, cg->p, cg->q);
    if (!pk_team_sum(team, PK_FUSED_SUMS)) {
        s->progress.halt = PK_FAILED;
        return true;
    }

    /* alpha = r.z / p.q; x may still be owed the last direction, (p - z) / beta */
    double owed = pk_cg_defers_x(s) ? s->deferred_p / s->beta : 0;
    s->deferred_q = 0;
    s->rz = team->sum[PK_SUM_RZ];
    pk_cg_take_pq(s, team->sum[PK_SUM_PQ]);
    s->deferred_p += owed;
    s->deferred_z = -owed;
    if (s->progress.halt || predict(s, team->sum))
        return true;

    /* Pay x what it is owed, while z is the old one. */
    s->deferred_p = owed;
    s->deferred_q = 0;
    kernels->cg_apply_deferred(team, pk_team_share(team, A->rows), cg);
    s->deferred_z = 0;
    s->deferred_p = s->deferred_q = s->alpha;
    return false;
}
