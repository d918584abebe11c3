/* The minimal residual method (Paige and Saunders, 1975), for a Hermitian A and a definite M.
 *
 * Lanczos's process makes vectors u, with v = M u and u.v = 1, and a tridiagonal matrix of alphas
 * and betas. Reflections (c, s) turn that into a triangular one of gammas, deltas and epsilons. */
#include "krylov/algebra.h"

enum { FRESH, EVEN, ODD }; /* the last two u, and the last two directions w, take turns */

typedef struct {
    pk_progress progress;
    double sign; /* of M */
    double beta, c, s, delta, epsilon;
    double phi;     /* the norm of r, as M measures it */
    double largest; /* gamma so far */
} scalars;

_Static_assert(sizeof(scalars) <= sizeof(pk_state), "a state holds them");

/* u /= beta and v = M u. Returns beta. */
static double normalise(const pk_algebra *on, scalars *m, void *u, void *v)
{
    const void *z = pk_precondition(on, u, on->k->z);
    double energy = creal(pk_inner(on, u, z));
    m->sign = m->sign != 0 ? m->sign : copysign(1, energy);
    if (pk_require(on, isfinite(energy), PK_OVERFLOW) && m->sign * energy < 0)
        m->progress.indefinite |= PK_M_IS_INDEFINITE;
    double beta = sqrt(fabs(energy));
    if (pk_require(on, !m->progress.indefinite, PK_ORTHOGONAL) && beta > 0) {
        pk_assign(on, m->sign / beta, z, v);
        pk_assign(on, 1 / beta, u, u);
    }
    return beta;
}

static void steps(pk_team *team, const pk_krylov *k, pk_state *state, int count)
{
    const pk_algebra algebra = pk_algebra_of(team, k, state), *on = &algebra;
    scalars *m = (scalars *)state;
    void *us[2] = {k->more[0], k->more[1]}, *ws[2] = {k->p, k->more[2]}, *v = k->more[3];

    if (m->progress.phase == FRESH && count > 0) {
        pk_assign(on, 1, k->r, us[0]);
        m->phi = normalise(on, m, us[0], v);
        m->c = -1;
        m->progress.phase = EVEN;
    }
    while (m->progress.steps < count && pk_require(on, m->phi > 0, PK_ORTHOGONAL)) {
        int odd = m->progress.phase == ODD;
        void *u = us[odd], *u_next = us[!odd], *w = ws[odd], *w_next = ws[!odd];

        /* beta u_next = A v - alpha u - (the last beta) (the last u) */
        pk_apply(on, k->A, v, k->q);
        pk_assign(on, -m->beta, u_next, u_next);
        pk_add(on, 1, k->q, u_next);
        double alpha = creal(pk_inner(on, v, u_next));
        pk_add(on, -alpha, u, u_next);

        /* gamma w_next = v - delta w - epsilon (the last w) */
        pk_assign(on, -m->epsilon, w_next, w_next);
        pk_add(on, -(m->c * m->delta + m->s * alpha), w, w_next);
        pk_add(on, 1, v, w_next);
        m->beta = normalise(on, m, u_next, v);
        double diagonal = m->s * m->delta - m->c * alpha, gamma = hypot(diagonal, m->beta);
        m->epsilon = m->s * m->beta;
        m->delta = -m->c * m->beta;
        m->largest = fmax(m->largest, gamma);

        /* Their hypotenuse is |A r| / |r|, which vanishes at a least-squares solution. */
        double noise = 4 * pk_epsilon(k->A->type) * m->largest;
        if (!pk_require(on, hypot(diagonal, m->delta) > noise, PK_BREAKDOWN))
            break;
        pk_assign(on, 1 / gamma, w_next, w_next);
        m->c = diagonal / gamma;
        m->s = m->beta / gamma;

        /* x += c phi w_next; r = s^2 r - c s phi u_next */
        pk_add(on, m->c * m->phi, w_next, k->x);
        m->phi *= m->s;
        pk_assign(on, m->s * m->s, k->r, k->r);
        pk_add(on, -m->c * m->phi, u_next, k->r);
        m->progress.phase = odd ? EVEN : ODD;
        pk_end_step(on, pk_squared(on, k->r));
    }
}

static int passes(const pk_context *context, const pk_krylov *k)
{
    (void)context;
    return 37 + 3 * (k->M || k->inverse_diagonal);
}

const pk_krylov_method pk_minres_method = {.name = "minres",
                                           .serves = PK_MAY_BE_DEFINITE | PK_HERMITIAN,
                                           .products = 1,
                                           .carried = 7,
                                           .steps = steps,
                                           .passes = passes};
