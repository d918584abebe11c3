#include "core/classic.h"

void pk_classic_residual(pk_team *team, const pk_operator *A, const pk_operator *M,
                         const pk_cg_vectors *v)
{
    pk_kernels_of(team, A->type)->cg_residual(team, pk_team_share(team, A->rows), v);
    pk_team_apply_rule(team, M ? PK_CG_RR : PK_CG_RR_RZ, 2);
}

/* 10 passes over vectors: 5 for the direction, 2 for the product, 3 for the residual. */
void pk_classic_step(pk_team *team, const pk_operator *A, const pk_operator *M,
                     const pk_cg_vectors *v, bool has_direction)
{
    if (M && !has_direction) {
        /* z = M r; beta = r.z / (the last r.z) */
        pk_operator_apply_dot(M, team, !M->definite, v->r, v->z);
        pk_team_apply_rule(team, M->definite ? PK_CG_RZ : PK_CG_RZ_ZZ, 2);
        if (team->cg.halt)
            return;
    }
    if (!has_direction) {
        /* x += alpha p, for the last step; p = z + beta p */
        pk_kernels_of(team, A->type)->cg_direction(team, pk_team_share(team, A->rows), v);
        pk_team_barrier(team);
    }
    /* q = A p; alpha = r.z / p.q */
    pk_operator_apply_dot(A, team, false, v->p, v->q);
    pk_team_apply_rule(team, PK_CG_PQ, 1);
    if (!team->cg.halt)
        pk_classic_residual(team, A, M, v);
}
