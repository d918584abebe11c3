#include "solver/diagnose.h"

#include "core/memory.h"

static double modulus(pk_number value)
{
    return hypot(value.re, value.im);
}

/* y = A x / |A x|; returns |A x| */
static double unit_product(const pk_iteration *it, const pk_operator *A, const void *x, void *y)
{
    pk_operator_multiply(it->space.context, A, x, y);
    double norm = pk_vector_norm(it->space, y);
    pk_vector_scale(it->space, norm > 0 ? 1 / norm : 1, y, y);
    return norm;
}

/* Do u.Av and Au.v differ, by over 1% and by more than rounding? `A_norm` is at most |A|. */
static bool is_asymmetric_on(const pk_iteration *it, const pk_operator *A, double A_norm,
                             const void *u, const void *v)
{
    pk_space space = it->space;
    void *product = it->work->scratch;
    double u_norm = pk_vector_norm(space, u), v_norm = pk_vector_norm(space, v);

    pk_operator_multiply(it->space.context, A, u, product);
    pk_number Au_v = pk_vector_dot(space, true, product, v);
    double u_energy = modulus(pk_vector_dot(space, true, u, product));
    A_norm = fmax(A_norm, pk_vector_norm(space, product) / u_norm);

    pk_operator_multiply(it->space.context, A, v, product);
    pk_number u_Av = pk_vector_dot(space, true, u, product);
    double v_energy = modulus(pk_vector_dot(space, true, v, product));
    A_norm = fmax(A_norm, pk_vector_norm(space, product) / v_norm);

    double size = fmax(sqrt(u_energy) * sqrt(v_energy), fmax(modulus(u_Av), modulus(Au_v)));
    double rounding = 100 * pk_epsilon(space.type) * A_norm * u_norm * v_norm;
    return hypot(u_Av.re - Au_v.re, u_Av.im - Au_v.im) > 0.01 * size + rounding;
}

/* Asymmetry that the solve's vectors never meet, as in identity rows, does no harm. */
pk_reason pk_test_symmetry(pk_iteration *it)
{
    const pk_workspace *work = it->work;
    if (work->method->serves == PK_ANY_SYMMETRY)
        return PK_UNDECIDED;
    pk_iteration_settle(it);
    const pk_krylov *v = &work->krylov;
    const pk_operator *A = work->krylov.A;
    unit_product(it, A, v->p, v->q);
    double A_norm = fmax(work->krylov.magnitude, unit_product(it, A, v->q, work->scratch));
    if (is_asymmetric_on(it, A, A_norm, v->p, v->x) ||
        is_asymmetric_on(it, A, A_norm, v->p, v->q) || is_asymmetric_on(it, A, A_norm, v->r, v->x))
        return PK_NOT_SYMMETRIC;
    if (work->krylov.M && !work->krylov.M->definite &&
        is_asymmetric_on(it, work->krylov.M, 0, v->r, v->q))
        return PK_BAD_PRECONDITIONER;
    return PK_UNDECIDED;
}

/* |A x| / (|A| |x|), with |A| from its entries and from one step of the power method */
static double relative_product_norm(const pk_iteration *it, const void *x)
{
    const pk_workspace *work = it->work;
    double growth =
        unit_product(it, work->krylov.A, x, work->krylov.q) / pk_vector_norm(it->space, x);
    double A_norm = unit_product(it, work->krylov.A, work->krylov.q, work->scratch);
    return growth > 0 ? growth / fmax(fmax(A_norm, growth), work->krylov.magnitude) : 0;
}

/* For a semidefinite A, |A p|^2 <= |A| p.Ap: so a p.Ap of rounding size leaves this much of A p. */
static bool is_null_direction(const pk_iteration *it)
{
    return relative_product_norm(it, it->work->krylov.p) <= 100 * sqrt(pk_epsilon(it->space.type));
}

/* Where A's scale is unknown, the first step takes the rounding in A b for a product. */
bool pk_b_is_null(const pk_solution *solution)
{
    const pk_iteration *it = &solution->it;
    return it->work->krylov.magnitude == 0 && solution->at_x.r > solution->at_zero.r / 2 &&
           relative_product_norm(it, solution->request->b) <= 10 * pk_epsilon(it->space.type);
}

/* |r| <= 16 eps (|A| |x| + |b|). A residual of rounding is noise, so |A r| / |r| is near |A|.
 * Any r would pass beside an x that has run off along a null vector, so r or the error must be
 * small too. */
bool pk_is_at_rounding(const pk_solution *solution, bool is_accurate)
{
    const pk_iteration *it = &solution->it;
    const pk_workspace *work = it->work;
    double epsilon = pk_epsilon(it->space.type), r = solution->at_x.r, b = solution->at_zero.r;
    if (solution->x_is_zero || !(is_accurate || r <= b / 100))
        return false;
    pk_measure(solution, solution->request->x);
    double A_norm = unit_product(it, work->system.A, work->krylov.q, work->scratch) / r;
    return r == 0 ||
           r <= 16 * epsilon * (fmax(A_norm, work->krylov.magnitude) * solution->at_x.x + b);
}

/* sum |a_ii| |p_i|^2 */
static double diagonal_energy(const pk_iteration *it)
{
    const pk_workspace *work = it->work;
    const pk_krylov *v = &work->krylov;
    pk_operator_diagonal(it->space.context, work->system.A, work->scratch);
    pk_vector_gather(it->space, work->order, work->scratch, v->q);
    pk_vector_map(it->space, PK_SCALE_BY_ABS, pk_vector_operand(v->p), pk_vector_operand(v->q),
                  v->q);
    return pk_vector_dot(it->space, true, v->p, v->q).re;
}

/* The same with no diagonal: it is the mean of u.Au, where u is p with random signs. */
static double sampled_diagonal_energy(const pk_iteration *it)
{
    const pk_workspace *work = it->work;
    pk_space space = it->space;
    void *signs = pk_alloc(space.context, space.n, pk_sizeof(space.type)), *u = work->krylov.q;
    for (int64_t i = 0; signs && i < space.n; i++) {
        double sign = pk_noise(i) < 0 ? -1 : 1;
        pk_set(space.type, signs, i, (pk_number){sign, sign});
    }
    space.context->backend->upload(space.context, u, signs, space.n * pk_sizeof(space.type));
    pk_free(signs);
    pk_vector_map(space, PK_SCALE, pk_vector_operand(work->krylov.p), pk_vector_operand(u), u);
    pk_operator_multiply(space.context, work->krylov.A, u, work->scratch);
    return modulus(pk_vector_dot(space, true, u, work->scratch));
}

/* |p.Ap| <= 4 eps sum |a_ii| |p_i|^2 */
bool pk_is_breakdown(pk_iteration *it)
{
    const pk_workspace *work = it->work;

    pk_iteration_settle(it);
    double pq = pk_vector_dot(it->space, true, work->krylov.p, work->krylov.q).re;
    double energy = work->system.A->diagonal ? diagonal_energy(it) : sampled_diagonal_energy(it);
    return !(fabs(pq) > 4 * pk_epsilon(it->space.type) * energy);
}

/* r.z has vanished or changed sign. A built-in M is definite if A is. */
static pk_reason reason_for_bad_rz(const pk_iteration *it)
{
    const pk_operator *M = it->work->system.M;
    return M && M->definite ? PK_INDEFINITE : PK_BAD_PRECONDITIONER;
}

/* The gain, the sum of 1 / |r|^2, is 1 / |r|^2 of the minimal residual method: it grows steadily
 * on a sound system, however CG's own residual jumps about. */
pk_reason pk_diagnose_stall(pk_iteration *it)
{
    if (it->work->method->serves == PK_ANY_SYMMETRY || it->trend.gain >= 4 * it->trend.last_gain)
        return PK_UNDECIDED;
    pk_reason asymmetry = pk_test_symmetry(it);
    if (asymmetry != PK_UNDECIDED || it->trend.gain >= 1.01 * it->trend.last_gain)
        return asymmetry;
    if (it->state.progress.indefinite & PK_M_IS_INDEFINITE)
        return reason_for_bad_rz(it);
    return it->state.progress.indefinite ? PK_INDEFINITE : PK_UNDECIDED;
}

/* Of a method that asks nothing of A's eigenvalues. */
static pk_reason general_failure(pk_iteration *it, bool has_restarted)
{
    const pk_progress *progress = &it->state.progress;
    double epsilon = pk_epsilon(it->space.type);
    if (progress->halt &&
        (it->trend.least <= 1000 * epsilon || (has_restarted && it->trend.least <= sqrt(epsilon))))
        return PK_STAGNATED;
    if (relative_product_norm(it, it->work->krylov.r) <= 1000 * epsilon &&
        !(it->work->method->serves & PK_UNSYMMETRIC))
        return PK_INCONSISTENT; /* a null vector of a Hermitian A is outside its range */
    pk_reason asymmetry = pk_test_symmetry(it);
    if (asymmetry != PK_UNDECIDED)
        return asymmetry;
    if (progress->halt == PK_ORTHOGONAL)
        return PK_BAD_PRECONDITIONER;
    return progress->halt ? PK_BROKE_DOWN : PK_MAXITER;
}

pk_reason pk_diagnose_failure(pk_iteration *it, bool has_restarted)
{
    const pk_progress *progress = &it->state.progress;
    pk_iteration_settle(it);
    if (!it->work->method->is_cg)
        return general_failure(it, has_restarted);
    double epsilon = pk_epsilon(it->space.type);
    bool broke_down = progress->halt == PK_BREAKDOWN || progress->halt == PK_ORTHOGONAL;
    if (broke_down && (has_restarted || it->trend.least <= sqrt(epsilon))) {
        bool above_rounding = !has_restarted && it->trend.least > 1000 * epsilon;
        return above_rounding && progress->halt == PK_BREAKDOWN && is_null_direction(it)
                   ? PK_INCONSISTENT
                   : PK_STAGNATED;
    }
    if (relative_product_norm(it, it->work->krylov.r) <= 10 * epsilon)
        return PK_INCONSISTENT;
    pk_reason asymmetry = pk_test_symmetry(it);
    if (asymmetry != PK_UNDECIDED)
        return asymmetry;
    if (progress->halt == PK_BREAKDOWN &&
        relative_product_norm(it, it->work->krylov.p) <= sqrt(epsilon))
        return PK_INCONSISTENT; /* on the way to a null vector, rounding may have changed a sign */
    if (progress->halt == PK_ORTHOGONAL || progress->indefinite & PK_M_IS_INDEFINITE)
        return reason_for_bad_rz(it);
    if (progress->indefinite & PK_A_IS_INDEFINITE)
        return PK_INDEFINITE;
    if (progress->halt == PK_BREAKDOWN)
        return is_null_direction(it) ? PK_INCONSISTENT : PK_INDEFINITE;
    return PK_MAXITER;
}
