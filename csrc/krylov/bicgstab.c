/* The stabilised biconjugate gradient method (van der Vorst, 1992), for any A, with M on the right.
 * Where a coefficient is lost in rounding, it starts again with r as its shadow residual. */
#include "krylov/algebra.h"

enum { FRESH, RUNNING };

typedef struct {
    pk_progress progress;
    double complex rho, beta, omega; /* rho = shadow.r */
    double shadow_norm;
} scalars;

_Static_assert(sizeof(scalars) <= sizeof(pk_state), "a state holds them");

/* x.y and y.y */
typedef struct {
    double complex xy;
    double yy;
} sums;

static void add_sums(const pk_algebra *block, const void *x, const void *y, sums *total)
{
    total->xy += x ? pk_part_of_inner(block, x, y) : 0;
    total->yy += creal(pk_part_of_inner(block, y, y));
}

static sums measure(const pk_algebra *on, const void *x, const void *y)
{
    sums total = {0};
    for (int64_t b = 0, count = pk_block_count(on); b < count; b++) {
        pk_algebra block = pk_block(on, b, count);
        add_sums(&block, x, y, &total);
    }
    pk_complete(on, &total.xy, &total.yy);
    return total;
}

/* x += a z; r -= a Az. Returns shadow.r, if there is a shadow, and r.r. */
static sums advance(const pk_algebra *on, double complex a, const void *z, const void *Az,
                    const void *shadow)
{
    sums total = {0};
    for (int64_t b = 0, count = pk_block_count(on); b < count; b++) {
        pk_algebra block = pk_block(on, b, count);
        pk_add(&block, a, z, on->k->x);
        pk_add(&block, -a, Az, on->k->r);
        add_sums(&block, shadow, on->k->r, &total);
    }
    pk_complete(on, &total.xy, &total.yy);
    return total;
}

/* p = r + beta (p - omega v). Returns false if it has started afresh instead. */
static bool turn(const pk_algebra *on, scalars *s, void *shadow, const void *v)
{
    const pk_krylov *k = on->k;
    double noise = pk_epsilon(k->A->type) * s->shadow_norm * sqrt(s->progress.rr);
    if (s->progress.phase == RUNNING && cabs(s->rho) > noise) {
        for (int64_t b = 0, count = pk_block_count(on); b < count; b++) {
            pk_algebra block = pk_block(on, b, count);
            pk_add(&block, -s->omega, v, k->p);
            pk_assign(&block, s->beta, k->p, k->p);
            pk_add(&block, 1, k->r, k->p);
        }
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
    sums of_t = measure(on, on->k->r, t);
    double complex tr = conj(of_t.xy);
    double tt = of_t.yy, least = LEAST_COSINE * sqrt(tt) * sqrt(rr);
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
        sums of_v = measure(on, shadow, v);
        double complex sigma = of_v.xy;
        double v_norm = sqrt(of_v.yy);
        bool is_sound = cabs(sigma) > pk_epsilon(k->A->type) * s->shadow_norm * v_norm;
        s->progress.phase = FRESH;
        if (!pk_require(on, isfinite(v_norm), PK_OVERFLOW) ||
            !pk_require(on, is_sound || has_turned, PK_BREAKDOWN) || !is_sound)
            continue;
        double complex alpha = pk_over(s->rho, sigma);
        double rr = advance(on, alpha, z, v, NULL).yy;

        /* t = A M r; x += omega M r; r -= omega t */
        if (rr > s->progress.target && isfinite(rr)) {
            z = pk_precondition(on, k->r, k->z);
            pk_apply(on, k->A, z, t);
            s->omega = stabiliser(on, t, rr);
            if (s->omega != 0 && !s->progress.halt) {
                sums of_r = advance(on, s->omega, z, t, shadow);
                s->beta = pk_over(of_r.xy, s->rho) * pk_over(alpha, s->omega);
                s->rho = of_r.xy;
                rr = of_r.yy;
                s->progress.phase = RUNNING;
            }
        }
        pk_end_step(on, rr);
    }
}

static int passes(const pk_context *context, const pk_krylov *k)
{
    (void)context;
    return 25 + 6 * (k->M || k->inverse_diagonal);
}

const pk_krylov_method pk_bicgstab_method = {.name = "bicgstab",
                                             .serves = PK_ANY_SYMMETRY,
                                             .products = 2,
                                             .carried = 5,
                                             .steps = steps,
                                             .passes = passes};
