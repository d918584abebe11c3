/* The stabilised biconjugate gradient method (van der Vorst, 1992), for any A, with M on the right.
 * Where a coefficient is lost in rounding, it starts again with r as its shadow residual. */
#include "krylov/algebra.h"

enum { FRESH, RUNNING };

typedef struct {
    pk_progress progress;
    double complex rho, alpha, omega;
    double shadow_norm;
} scalars;

_Static_assert(sizeof(scalars) <= sizeof(pk_state), "a state holds them");

/* p = r + beta (p - omega v). Returns false if it has started afresh instead. */
static bool turn(const pk_algebra *on, scalars *s, void *shadow, const void *v)
{
    const pk_krylov *k = on->k;
    double complex rho = s->progress.phase == FRESH ? 0 : pk_inner(on, shadow, k->r);
    double noise = pk_epsilon(k->A->type) * s->shadow_norm * sqrt(s->progress.rr);
    if (cabs(rho) > noise) {
        pk_add(on, -s->omega, v, k->p);
        pk_assign(on, rho / s->rho * (s->alpha / s->omega), k->p, k->p);
        pk_add(on, 1, k->r, k->p);
        s->rho = rho;
        return true;
    }
    pk_assign(on, 1, k->r, shadow);
    pk_assign(on, 1, k->r, k->p);
    s->rho = s->progress.rr = pk_squared(on, k->r);
    s->shadow_norm = sqrt(s->progress.rr);
    return false;
}

/* The omega that minimises |r - omega t|, for t = A M r. One that is nearly zero would spoil the
 * next rho, so the angle between r and t counts as at least `LEAST_COSINE` does (Sleijpen and van
 * der Vorst, 1995). */
static double complex stabiliser(const pk_algebra *on, const void *t, double rr)
{
    const double LEAST_COSINE = 0.1;
    double complex tr = pk_inner(on, t, on->k->r);
    double tt = pk_squared(on, t), least = LEAST_COSINE * sqrt(tt) * sqrt(rr);
    if (!pk_require(on, isfinite(tt), PK_OVERFLOW) || tt == 0)
        return 0;
    return (cabs(tr) >= least ? tr : tr == 0 ? least : tr / cabs(tr) * least) / tt;
}

static void steps(pk_team *team, const pk_krylov *k, pk_state *state, int count)
{
    const pk_algebra algebra = pk_algebra_of(team, k, state), *on = &algebra;
    scalars *s = (scalars *)state;
    void *shadow = k->more[0], *v = k->more[1], *t = k->q;

    while (s->progress.steps < count && !s->progress.halt) {
        bool has_turned = turn(on, s, shadow, v);

        /* v = A M p; alpha = rho / shadow.v; x += alpha M p; r -= alpha v */
        const void *z = pk_precondition(on, k->p, k->z);
        pk_apply(on, k->A, z, v);
        double complex sigma = pk_inner(on, shadow, v);
        double v_norm = sqrt(pk_squared(on, v));
        bool is_sound = cabs(sigma) > pk_epsilon(k->A->type) * s->shadow_norm * v_norm;
        s->progress.phase = FRESH;
        if (!pk_require(on, isfinite(v_norm), PK_OVERFLOW) ||
            !pk_require(on, is_sound || has_turned, PK_BREAKDOWN) || !is_sound)
            continue;
        s->alpha = s->rho / sigma;
        pk_add(on, s->alpha, z, k->x);
        pk_add(on, -s->alpha, v, k->r);
        double rr = pk_squared(on, k->r);

        /* t = A M r; x += omega M r; r -= omega t */
        if (rr > s->progress.target && isfinite(rr)) {
            z = pk_precondition(on, k->r, k->z);
            pk_apply(on, k->A, z, t);
            s->omega = stabiliser(on, t, rr);
            if (s->omega != 0 && !s->progress.halt) {
                pk_add(on, s->omega, z, k->x);
                pk_add(on, -s->omega, t, k->r);
                rr = pk_squared(on, k->r);
                s->progress.phase = RUNNING;
            }
        }
        pk_end_step(on, rr);
    }
}

static int passes(const pk_context *context, const pk_krylov *k)
{
    (void)context;
    return 35 + 6 * (k->M || k->inverse_diagonal);
}

const pk_krylov_method pk_bicgstab_method = {.name = "bicgstab",
                                             .serves = PK_ANY_SYMMETRY,
                                             .products = 2,
                                             .carried = 5,
                                             .steps = steps,
                                             .passes = passes};
