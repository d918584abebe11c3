/* Conjugate gradients (Hestenes and Stiefel, 1952), for a Hermitian definite A and M. */
#include "krylov/cg_fused.h"

#include <math.h>

_Static_assert(sizeof(pk_cg_scalars) == sizeof(pk_state), "one is the other");

static pk_cg cg_of(const pk_krylov *k, pk_state *states)
{
    return (pk_cg){k->x,
                   k->r,
                   k->p,
                   k->q,
                   k->M ? k->z : NULL,
                   k->inverse_diagonal,
                   k->width,
                   (pk_cg_scalars *)states};
}

/* Total the last kernel's sums, and update each column's scalars. Returns whether any runs on. */
static bool take(pk_team *team, const pk_cg *cg, pk_cg_rule rule)
{
    const pk_queue *queue = team->backend->queue;
    if (cg->width == 1 && queue && queue->defer_rule(team, (pk_state *)cg->s, (int)rule))
        return true;
    bool is_sound = pk_team_sum(team, 2 * cg->width), any_runs = false;
    for (int c = 0; c < cg->width; c++) {
        if (is_sound)
            pk_cg_apply_rule(&cg->s[c], rule, (double[]){team->sum[c], team->sum[cg->width + c]});
        else
            cg->s[c].progress.halt = PK_FAILED;
        any_runs |= !cg->s[c].progress.halt;
    }
    return any_runs;
}

static bool any_halted(const pk_cg *cg)
{
    for (int c = 0; c < cg->width; c++)
        if (cg->s[c].progress.halt && cg->s[c].progress.halt != PK_UNUSED)
            return true;
    return false;
}

static void steps(pk_team *team, const pk_krylov *k, pk_state *states, int count)
{
    const pk_operator *A = k->A, *M = k->M;
    const pk_kernels *kernels = pk_kernels_of(team, A->type);
    const pk_cg cg = cg_of(k, states);
    const pk_range rows = pk_team_share(team, A->rows / k->width);
    const pk_cg_rule r_sums = M ? PK_CG_RR : PK_CG_RR_RZ; /* a diagonal M gives r.z with r.r */
    const bool fuses = pk_cg_fuses(team->context, k);

    if (k->width == 1 && cg.s->progress.phase == PK_CG_FRESH) {
        kernels->cg_residual(team, rows, &cg);
        take(team, &cg, r_sums);
    }
    for (int step = 0; step < count && !any_halted(&cg); step++) {
        if (fuses && pk_cg_needs_direction(cg.s)) {
            if (pk_cg_fused_step(team, A, &cg))
                continue;
        } else {
            if (M) {
                /* z = M r; beta = r.z / (the last r.z) */
                pk_operator_apply_dot(M, team, k->width, !M->definite, cg.r, cg.z);
                if (!take(team, &cg, M->definite ? PK_CG_RZ : PK_CG_RZ_ZZ))
                    break;
            }
            /* x += alpha p, for the last step; p = z + beta p; q = A p; alpha = r.z / p.q */
            pk_operator_update_apply_dot(A, team, k->width, kernels->cg_direction, &cg, cg.p, cg.q);
            if (!take(team, &cg, PK_CG_PQ))
                break;
        }
        /* r -= alpha q */
        kernels->cg_residual(team, rows, &cg);
        take(team, &cg, r_sums);
    }
}

static void start(const pk_krylov *k, double target_rr, pk_state *state)
{
    pk_cg_scalars *s = (pk_cg_scalars *)state;
    double largest = k->M ? 0 : k->inverse_diagonal ? 1 : k->magnitude;
    *s = pk_cg_start(target_rr, pk_epsilon(k->A->type), largest);
    if (k->M) /* it hides A's scale, so suspect a breakdown early */
        s->suspect = sqrt(s->epsilon);
}

typedef struct {
    const pk_operator *A;
    pk_cg cg;
} update;

static void apply_deferred(pk_team *team, void *argument)
{
    const update *task = argument;
    pk_kernels_of(team, task->A->type)
        ->cg_apply_deferred(team, pk_team_share(team, task->A->rows), &task->cg);
}

static void settle(pk_context *context, const pk_krylov *k, pk_state *state)
{
    pk_cg_scalars *s = (pk_cg_scalars *)state;
    pk_space space = {context, k->A->type, k->A->rows};
    if (s->deferred_z != 0 || s->deferred_q != 0)
        pk_run(context, pk_threads_for(context, 6 * space.n * pk_sizeof(space.type)),
               apply_deferred, &(update){k->A, cg_of(k, state)});
    else if (s->deferred_p != 0)
        pk_vector_axpy(space, (pk_number){s->deferred_p, 0}, k->p, k->x);
    s->deferred_p = s->deferred_z = s->deferred_q = 0;
}

static bool resume(pk_state *state)
{
    pk_cg_scalars *s = (pk_cg_scalars *)state;
    bool was_suspect = s->progress.halt == PK_BREAKDOWN;
    if (was_suspect && s->curvature == 0)
        return false;
    if (was_suspect)
        s->suspect = s->curvature / s->largest / 4;
    s->progress.phase = was_suspect ? PK_CG_HAS_DIRECTION : PK_CG_FRESH;
    s->progress.halt = PK_RUNNING;
    return true;
}

/* Plain: 5 for the direction, 2 for the product and 3 for the residual. Fused: r, p and q are read
 * and written, and x every second step. */
static int passes(const pk_context *context, const pk_krylov *k)
{
    if (pk_cg_fuses(context, k))
        return 7 + !!k->inverse_diagonal;
    return 10 + 2 * (k->M || (k->inverse_diagonal && k->width == 1));
}

const pk_krylov_method pk_cg_method = {.name = "cg",
                                       .serves = PK_MAY_BE_DEFINITE,
                                       .products = 1,
                                       .is_cg = true,
                                       .carried = 3,
                                       .start = start,
                                       .steps = steps,
                                       .settle = settle,
                                       .resume = resume,
                                       .passes = passes};
