/* Why a solve is failing, from its own vectors and a few products. */
#include "core/memory.h"
#include "solver/state.h"

#include <math.h>

static double modulus(pk_number value)
{
    return hypot(value.re, value.im);
}

/* y = A x / |A x|; returns |A x| */
static double unit_product(const pk_solve *solve, const pk_operator *A, const void *x, void *y)
{
    pk_operator_multiply(solve->context, A, x, y);
    double norm = pk_vector_norm(solve->space, y);
    pk_vector_scale(solve->space, norm > 0 ? 1 / norm : 1, y, y);
    return norm;
}

/* Do u.Av and Au.v differ, by over 1% and by more than rounding? `A_norm` is at most |A|. */
static bool is_asymmetric_on(const pk_solve *solve, const pk_operator *A, double A_norm,
                             const void *u, const void *v)
{
    pk_space space = solve->space;
    void *product = solve->solver->scratch;
    double u_norm = pk_vector_norm(space, u), v_norm = pk_vector_norm(space, v);

    pk_operator_multiply(solve->context, A, u, product);
    pk_number Au_v = pk_vector_dot(space, true, product, v);
    double u_energy = modulus(pk_vector_dot(space, true, u, product));
    A_norm = fmax(A_norm, pk_vector_norm(space, product) / u_norm);

    pk_operator_multiply(solve->context, A, v, product);
    pk_number u_Av = pk_vector_dot(space, true, u, product);
    double v_energy = modulus(pk_vector_dot(space, true, v, product));
    A_norm = fmax(A_norm, pk_vector_norm(space, product) / v_norm);

    double size = fmax(sqrt(u_energy) * sqrt(v_energy), fmax(modulus(u_Av), modulus(Au_v)));
    double rounding = 100 * pk_epsilon(space.type) * A_norm * u_norm * v_norm;
    return hypot(u_Av.re - Au_v.re, u_Av.im - Au_v.im) > 0.01 * size + rounding;
}

/* Asymmetry that the solve's vectors never meet, as in identity rows, does no harm. */
pk_reason pk_test_symmetry(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    const pk_cg_vectors *v = &solver->v;
    const pk_operator *A = solver->A;
    unit_product(solve, A, v->p, v->q);
    double A_norm = fmax(solver->magnitude, unit_product(solve, A, v->q, solver->scratch));
    if (is_asymmetric_on(solve, A, A_norm, v->p, v->x) ||
        is_asymmetric_on(solve, A, A_norm, v->p, v->q) ||
        is_asymmetric_on(solve, A, A_norm, v->r, v->x))
        return PK_NOT_SYMMETRIC;
    if (solver->M && !solver->M->definite && is_asymmetric_on(solve, solver->M, 0, v->r, v->q))
        return PK_BAD_PRECONDITIONER;
    return PK_UNDECIDED;
}

/* |A x| / (|A| |x|), with |A| from its entries and from one step of the power method */
static double relative_product_norm(const pk_solve *solve, const void *x)
{
    const pk_workspace *solver = solve->solver;
    double growth =
        unit_product(solve, solver->A, x, solver->v.q) / pk_vector_norm(solve->space, x);
    double A_norm = unit_product(solve, solver->A, solver->v.q, solver->scratch);
    return growth > 0 ? growth / fmax(fmax(A_norm, growth), solver->magnitude) : 0;
}

/* For a semidefinite A, |A p|^2 <= |A| p.Ap: so a p.Ap of rounding size leaves this much of A p. */
static bool is_null_direction(const pk_solve *solve)
{
    return relative_product_norm(solve, solve->solver->v.p) <=
           100 * sqrt(pk_epsilon(solve->space.type));
}

/* Where A's scale is unknown, the first step takes the rounding in A b for a product. */
bool pk_b_is_null(const pk_solve *solve)
{
    return solve->solver->magnitude == 0 && solve->at_x.r > solve->at_zero.r / 2 &&
           relative_product_norm(solve, solve->request->b) <= 10 * pk_epsilon(solve->space.type);
}

/* |r| <= 16 eps (|A| |x| + |b|). A residual of rounding is noise, so |A r| / |r| is near |A|.
 * Any r would pass beside an x that has run off along a null vector, so r must be small too. */
bool pk_is_at_rounding(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    double epsilon = pk_epsilon(solve->space.type), r = solve->at_x.r, b = solve->at_zero.r;
    if (solve->x_is_zero || !(r <= b / 100))
        return false;
    pk_measure(solve, solve->request->x);
    double A_norm = unit_product(solve, solver->system.A, solver->v.q, solver->scratch) / r;
    return r <= 16 * epsilon * (fmax(A_norm, solver->magnitude) * solve->at_x.x + b);
}

/* sum |a_ii| |p_i|^2 */
static double diagonal_energy(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    const pk_cg_vectors *v = &solver->v;
    pk_operator_diagonal(solve->context, solver->system.A, solver->scratch);
    pk_vector_gather(solve->space, solver->order, solver->scratch, v->q);
    pk_vector_map(solve->space, PK_SCALE_BY_ABS, pk_vector_operand(v->p), pk_vector_operand(v->q),
                  v->q);
    return pk_vector_dot(solve->space, true, v->p, v->q).re;
}

/* The same with no diagonal: it is the mean of u.Au, where u is p with random signs. */
static double sampled_diagonal_energy(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    pk_space space = solve->space;
    void *signs = pk_alloc(space.context, space.n, pk_sizeof(space.type)), *u = solver->v.q;
    for (int64_t i = 0; signs && i < space.n; i++) {
        double sign = pk_noise(i) < 0 ? -1 : 1;
        pk_set(space.type, signs, i, (pk_number){sign, sign});
    }
    space.context->backend->upload(space.context, u, signs, space.n * pk_sizeof(space.type));
    pk_free(signs);
    pk_vector_map(space, PK_SCALE, pk_vector_operand(solver->v.p), pk_vector_operand(u), u);
    pk_operator_multiply(space.context, solver->A, u, solver->scratch);
    return modulus(pk_vector_dot(space, true, u, solver->scratch));
}

/* |p.Ap| <= 4 eps sum |a_ii| |p_i|^2 */
bool pk_is_breakdown(pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    if (solve->cg.curvature == 0)
        return true;
    pk_recurrence_apply_deferred(solve);
    double pq = pk_vector_dot(solve->space, true, solver->v.p, solver->v.q).re;
    double energy =
        solver->system.A->diagonal ? diagonal_energy(solve) : sampled_diagonal_energy(solve);
    return !(fabs(pq) > 4 * pk_epsilon(solve->space.type) * energy);
}

/* r.z has vanished or changed sign. A built-in M is definite if A is. */
static pk_reason reason_for_bad_rz(const pk_solve *solve)
{
    const pk_operator *M = solve->solver->system.M;
    return M && M->definite ? PK_INDEFINITE : PK_BAD_PRECONDITIONER;
}

/* The gain, the sum of 1 / |r|^2, is 1 / |r|^2 of the minimal residual method: it grows steadily
 * on a sound system, however CG's own residual jumps about. */
pk_reason pk_diagnose_stall(pk_solve *solve)
{
    if (solve->gain >= 4 * solve->last_gain)
        return PK_UNDECIDED;
    pk_recurrence_apply_deferred(solve);
    pk_reason asymmetry = pk_test_symmetry(solve);
    if (asymmetry != PK_UNDECIDED || solve->gain >= 1.01 * solve->last_gain)
        return asymmetry;
    if (solve->cg.rz_changed_sign)
        return reason_for_bad_rz(solve);
    return solve->cg.pq_changed_sign ? PK_INDEFINITE : PK_UNDECIDED;
}

pk_reason pk_diagnose_failure(pk_solve *solve)
{
    const pk_cg_scalars *cg = &solve->cg;
    double epsilon = pk_epsilon(solve->space.type);
    bool broke_down = cg->halt == PK_CG_FLAT || cg->halt == PK_CG_ORTHOGONAL;
    if (broke_down && (solve->restarts > 0 || solve->least_residual <= sqrt(epsilon))) {
        bool above_rounding = solve->restarts == 0 && solve->least_residual > 1000 * epsilon;
        return above_rounding && cg->halt == PK_CG_FLAT && is_null_direction(solve)
                   ? PK_INCONSISTENT
                   : PK_STAGNATED;
    }
    if (relative_product_norm(solve, solve->solver->v.r) <= 10 * epsilon)
        return PK_INCONSISTENT;
    pk_reason asymmetry = pk_test_symmetry(solve);
    if (asymmetry != PK_UNDECIDED)
        return asymmetry;
    if (cg->halt == PK_CG_FLAT && relative_product_norm(solve, solve->solver->v.p) <= sqrt(epsilon))
        return PK_INCONSISTENT; /* on the way to a null vector, rounding may have changed a sign */
    if (cg->halt == PK_CG_ORTHOGONAL || cg->rz_changed_sign)
        return reason_for_bad_rz(solve);
    if (cg->pq_changed_sign)
        return PK_INDEFINITE;
    if (cg->halt == PK_CG_FLAT)
        return is_null_direction(solve) ? PK_INCONSISTENT : PK_INDEFINITE;
    return PK_MAXITER;
}
