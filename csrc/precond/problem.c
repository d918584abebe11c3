#include "precond/problem.h"

#include "core/memory.h"
#include "core/vector.h"
#include "precond/compose.h"
#include "sparse/builder.h"

static void to_real_form(pk_context *context, pk_rows *A)
{
    pk_csr real = pk_csr_real_form(context, &A->csr);
    pk_share own = {2 * A->own.first, 2 * A->own.count, 2 * A->own.total};
    int64_t *ghosts = pk_unknowns_of(context, A->ghosts, pk_ghost_count(A), 2);
    pk_rows_free(A);
    *A = pk_rows_owning(real, own, ghosts);
}

/* A = scale A, in double */
static void scale_values(pk_context *context, pk_rows *A, double scale)
{
    const void *old = A->csr.values;
    int64_t reals = pk_parts(A->csr.type) * pk_csr_entries(&A->csr);
    A->csr.values = pk_convert(context, pk_real_type(A->csr.type), old, reals, scale, PK_FLOAT64);
    A->csr.type = pk_is_complex(A->csr.type) ? PK_COMPLEX128 : PK_FLOAT64;
    if (A->owns_values)
        pk_free((void *)old);
    A->owns_values = true;
}

static bool is_lone(const pk_csr *A, int64_t i)
{
    for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++) {
        pk_number entry = pk_get(A->type, A->values, k);
        if ((A->columns[k] != i && entry.re != 0) || entry.im != 0)
            return false;
    }
    return true;
}

/* The residual of a boundary value's row is kept at zero. So a preconditioner may as well see it
 * with an ordinary diagonal entry, and without its column. */
static void detach_lone_rows(pk_context *context, pk_problem *problem)
{
    const pk_csr *A = &problem->A.csr;
    if (!problem->A.owns_values)
        scale_values(context, &problem->A, 1);
    bool *lone = pk_alloc_zeros(context, A->cols, sizeof *lone);
    void *values = (void *)A->values;
    double total = 0, count = 0;
    for (int64_t i = 0; lone && i < A->rows; i++) {
        lone[i] = is_lone(A, i);
        total += lone[i] ? 0 : problem->diagonal[i];
        count += !lone[i];
    }
    for (int64_t i = 0; lone && i < A->rows; i++)
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++) {
            if (A->columns[k] == i && lone[i]) {
                problem->diagonal[i] = total > 0 ? total / count : fabs(problem->diagonal[i]);
                pk_set(A->type, values, k, (pk_number){problem->diagonal[i], 0});
            } else if (lone[A->columns[k]]) {
                pk_set(A->type, values, k, (pk_number){0, 0});
            }
        }
    pk_free(lone);
}

pk_problem pk_problem_without_entries(const pk_operator *A, const pk_precond_options *options)
{
    bool single = options->single_entries || pk_is_single(A->type);
    return (pk_problem){
        .type = A->type, .parts = pk_is_complex(A->type) ? 2 : 1, .noise = single ? 1e-5 : 1e-11};
}

static pk_problem create(pk_context *context, const pk_operator *A,
                         const pk_precond_options *options, bool wants_real)
{
    pk_problem problem = pk_problem_without_entries(A, options);
    problem.A = A->local_rows(A, context);
    if (pk_ok(context) && wants_real && pk_is_complex(A->type))
        to_real_form(context, &problem.A);
    else if (pk_ok(context) && pk_is_single(A->type))
        scale_values(context, &problem.A, 1);

    int64_t n = problem.A.csr.rows;
    double votes = 0, *diagonal = problem.diagonal = pk_csr_new_diagonal(context, &problem.A.csr);
    for (int64_t i = 0; diagonal && i < n; i++)
        if (!options->has_fixed_rows || !is_lone(&problem.A.csr, i))
            votes += (diagonal[i] > 0) - (diagonal[i] < 0);
    problem.sign = pk_sum_over_ranks(context, votes) < 0 ? -1 : 1;
    if (diagonal && problem.sign < 0) {
        scale_values(context, &problem.A, -1);
        for (int64_t i = 0; i < n; i++)
            diagonal[i] = -diagonal[i];
    }
    if (options->has_fixed_rows && diagonal && pk_ok(context))
        detach_lone_rows(context, &problem);
    pk_agree(context);
    return problem;
}

pk_problem pk_problem_create(pk_context *context, const pk_operator *A,
                             const pk_precond_options *options)
{
    return create(context, A, options, true);
}

pk_problem pk_problem_in_own_field(pk_context *context, const pk_operator *A,
                                   const pk_precond_options *options)
{
    return create(context, A, options, false);
}

static bool keeps_nodes_whole(const int32_t *position, int64_t n, int64_t size)
{
    for (int64_t i = 0; size > 1 && i < n; i++)
        if (position[i] != position[i - i % size] / size * size + i % size)
            return false;
    return true;
}

/* Every rank has moved its own columns to `places`. Give the ghosts their new places there too, and
 * return their new numbers. */
static int64_t *renumber_ghosts(pk_context *context, const pk_rows *A, int32_t *places)
{
    int64_t own = A->own.count, count = pk_ghost_count(A);
    pk_route route = pk_route_create(context, A->own, A->ghosts, count);
    int64_t *mine = pk_alloc(context, own, sizeof *mine);
    for (int64_t j = 0; mine && j < own; j++)
        mine[j] = A->own.first + places[j];
    int64_t *numbers = pk_route_extend(context, &route, mine, own, sizeof *mine);
    int64_t *ghosts = numbers ? pk_alloc_copy(context, numbers + own, count, sizeof *ghosts) : NULL;
    if (ghosts)
        pk_sort_numbers(ghosts, count);
    for (int64_t j = own; ghosts && j < own + count; j++)
        places[j] = (int32_t)(own + pk_place_of_number(ghosts, count, numbers[j]));
    pk_route_free(&route);
    pk_free(mine);
    pk_free(numbers);
    return ghosts;
}

void pk_problem_reorder(pk_context *context, pk_problem *problem, const int32_t *position,
                        int64_t block_size)
{
    pk_rows *A = &problem->A;
    int64_t n = A->csr.rows;
    int parts = problem->parts;
    if (position && keeps_nodes_whole(position, n / parts, block_size))
        problem->position = position;
    if (pk_sum_over_ranks(context, problem->position != NULL) == 0)
        return;

    int32_t *places = pk_alloc(context, A->csr.cols, sizeof *places);
    int32_t *order = problem->order = pk_alloc(context, n, sizeof *order);
    for (int32_t i = 0; order && i < n; i++) {
        places[i] = problem->position ? problem->position[i / parts] * parts + i % parts : i;
        order[places[i]] = i;
    }
    int64_t *ghosts = pk_has_ranks(context) ? renumber_ghosts(context, A, places) : NULL;
    pk_csr permuted = pk_csr_permute(context, &(pk_csr_view){&A->csr, order, places});
    pk_share own = A->own;
    pk_rows_free(A);
    pk_free(places);
    *A = pk_rows_owning(permuted, own, ghosts);
    double *diagonal = pk_alloc(context, n, sizeof *diagonal);
    for (int64_t i = 0; diagonal && order && i < n; i++)
        diagonal[i] = problem->diagonal[order[i]];
    pk_free(problem->diagonal);
    problem->diagonal = diagonal;
    pk_agree(context);
}

pk_operator *pk_problem_finish(pk_context *context, pk_problem *problem, pk_operator *inner,
                               double scale)
{
    pk_rows_free(&problem->A);
    pk_free(problem->diagonal);
    pk_free(problem->order);
    if (!inner)
        return NULL;
    pk_operator *M =
        pk_adapter(context, inner, problem->type, problem->sign * scale, problem->position);
    pk_operator_destroy(inner);
    return M;
}

const int32_t *pk_tuned_position(pk_context *context, pk_operator *A)
{
    const pk_form *form = A->tune && pk_ok(context) ? A->tune(A, context) : NULL;
    return form ? form->position : NULL;
}
