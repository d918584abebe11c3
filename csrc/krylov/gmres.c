/* The restarted generalised minimal residual method (Saad and Schultz, 1986), for any A, with M on
 * the right. It keeps z = M v (Saad, 1993), so an M that rounds coarsely does no harm.
 *
 * Arnoldi's process gives A Z = V H. Rotations (c, s) turn H into a triangular R, and |r| e_1 into
 * g. Then x gains Z y, where R y = g. */
#include "krylov/algebra.h"

typedef struct {
    pk_progress progress; /* whose phase counts the steps of this cycle */
    double complex tail;  /* the last entry of g, whose size is |r| */
    double first_rr;      /* of this cycle */
} scalars;

_Static_assert(sizeof(scalars) <= sizeof(pk_state), "a state holds them");

/* Thread 0 writes these. R is stored by columns, and `taken` is the y that x has gained so far. */
typedef struct {
    double complex *c, *s, *g, *y, *taken, *R;
} cycle;

static cycle cycle_of(const pk_krylov *k)
{
    double complex *all = k->small;
    int64_t m = k->restart;
    return (cycle){all, all + m, all + 2 * m, all + 3 * m, all + 4 * m, all + 5 * m};
}

static double complex *column_of(const cycle *cy, int64_t j)
{
    return cy->R + j * (j + 1) / 2;
}

static void *z_of(const pk_krylov *k, int j)
{
    return k->basis[k->M || k->inverse_diagonal ? k->restart + 1 + j : j];
}

static pk_basis_size basis_size(const pk_krylov *k)
{
    int64_t m = k->restart;
    return (pk_basis_size){(int)(m + 1 + (k->M || k->inverse_diagonal ? m : 0)),
                           (5 * m + m * (m + 1) / 2) * (int64_t)sizeof(double complex)};
}

/* Bring x and r up to date. The cycle may go on. */
static void update(const pk_algebra *on, const scalars *m)
{
    const pk_krylov *k = on->k;
    cycle cy = cycle_of(k);
    int count = m->progress.phase;
    for (int i = count - 1; on->team->index == 0 && i >= 0; i--) {
        double complex rest = cy.g[i];
        for (int j = i + 1; j < count; j++)
            rest -= column_of(&cy, j)[i] * cy.taken[j];
        cy.y[i] = rest / creal(column_of(&cy, i)[i]) - cy.taken[i];
        cy.taken[i] = rest / creal(column_of(&cy, i)[i]);
    }
    pk_team_barrier(on->team);
    for (int j = 0; j < count; j++)
        pk_add(on, cy.y[j], z_of(k, j), k->x);

    /* r = V Q^H (0, ..., 0, tail), where Q is all the rotations */
    double complex rest = m->tail;
    for (int j = count; count > 0 && j >= 0; j--) {
        double complex weight = j > 0 ? conj(cy.c[j - 1]) * rest : rest;
        (j == count ? pk_assign : pk_add)(on, weight, k->basis[j], k->r);
        rest *= j > 0 ? -cy.s[j - 1] : 0;
    }
    pk_team_barrier(on->team);
}

/* v_(j+1) = A z_j, less its parts along the earlier v, by modified Gram-Schmidt. */
static void extend(const pk_algebra *on, scalars *m, int j)
{
    const pk_krylov *k = on->k;
    cycle cy = cycle_of(k);
    double complex *R = column_of(&cy, j), diagonal = 0;
    bool writes = on->team->index == 0;
    void *w = k->basis[j + 1];
    double whole = 0;
    pk_apply(on, k->A, pk_precondition(on, k->basis[j], z_of(k, j)), w);
    for (int i = 0; i <= j && !m->progress.halt; i++) {
        double complex h = pk_inner(on, k->basis[i], w);
        pk_add(on, -h, k->basis[i], w);
        whole = hypot(whole, cabs(h));
        if (writes && i > 0)
            R[i - 1] = conj(cy.c[i - 1]) * diagonal + cy.s[i - 1] * h;
        diagonal = i > 0 ? cy.c[i - 1] * h - cy.s[i - 1] * diagonal : h;
    }
    double below = sqrt(pk_squared(on, w)), length = hypot(cabs(diagonal), below);
    if (!pk_require(on, isfinite(length), PK_OVERFLOW) ||
        !pk_require(on, length > 4 * pk_epsilon(k->A->type) * whole, PK_BREAKDOWN))
        return;
    pk_assign(on, below > 0 ? 1 / below : 0, w, w);
    if (writes) {
        R[j] = length;
        cy.c[j] = diagonal / length;
        cy.s[j] = below / length;
        cy.g[j] = conj(diagonal) / length * m->tail;
        cy.taken[j] = 0;
    }
    m->tail *= -below / length;
    m->progress.phase++;
    pk_end_step(on, pow(cabs(m->tail), 2));
}

static void steps(pk_team *team, const pk_krylov *k, pk_state *state, int count)
{
    const pk_algebra algebra = pk_algebra_of(team, k, state), *on = &algebra;
    scalars *m = (scalars *)state;
    while (m->progress.steps < count && !m->progress.halt) {
        if (m->progress.phase == k->restart) {
            update(on, m);
            m->progress.phase = 0;
            if (!pk_require(on, m->progress.rr < m->first_rr, PK_BREAKDOWN))
                break; /* every cycle would be like this one */
        }
        if (m->progress.phase == 0) {
            m->tail = sqrt(pk_squared(on, k->r));
            m->first_rr = pow(cabs(m->tail), 2);
            pk_assign(on, 1 / creal(m->tail), k->r, k->basis[0]);
        }
        extend(on, m, m->progress.phase);
    }
}

typedef struct {
    const pk_krylov *k;
    pk_state *state;
} settling;

static void update_all(pk_team *team, void *argument)
{
    const settling *task = argument;
    pk_algebra on = pk_algebra_of(team, task->k, task->state);
    update(&on, (const scalars *)task->state);
}

static void settle(pk_context *context, const pk_krylov *k, pk_state *state)
{
    if (pk_ok(context))
        pk_run(context, pk_threads_for(context, 3 * k->A->rows * pk_sizeof(k->A->type)), update_all,
               &(settling){k, state});
}

static int passes(const pk_context *context, const pk_krylov *k)
{
    (void)context;
    return 15 + 5 * (int)pk_min(k->restart, 1000) / 2;
}

const pk_krylov_method pk_gmres_method = {.name = "gmres",
                                          .serves = PK_ANY_SYMMETRY,
                                          .products = 1,
                                          .carried = 2,
                                          .basis_size = basis_size,
                                          .steps = steps,
                                          .settle = settle,
                                          .passes = passes};
