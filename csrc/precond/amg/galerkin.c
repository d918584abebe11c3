/* Each group of coarse rows is (R_I A) P, so that A P is never stored. The rows of a group share
 * their pattern, and so their index work. */
#include "precond/amg/accumulator.h"
#include "precond/amg/amg.h"
#include "sparse/nodes.h"

#include <math.h>

enum { AHEAD = 16 }; /* entries of R */

typedef struct {
    const pk_amg_factors *factors;
    const pk_csr *out; /* NULL unless its pattern is known */
} product;

/* Short rows all over a large matrix: waiting for each in turn would take most of the time. */
PK_SPECIALISED void prefetch_row(const pk_csr *B, int64_t i)
{
    int64_t first = B->offsets[i], last = B->offsets[i + 1];
    __builtin_prefetch(B->columns + first);
    __builtin_prefetch((const double *)B->values + first);
    __builtin_prefetch(B->columns + last);
    __builtin_prefetch((const double *)B->values + last);
}

PK_SPECIALISED void prefetch_for(const pk_amg_factors *task, int64_t k)
{
    if (k + 2 * AHEAD >= pk_csr_entries(&task->R))
        return;
    int32_t far = task->R.columns[k + 2 * AHEAD];
    __builtin_prefetch(task->A.offsets + far);
    __builtin_prefetch(task->P.offsets + pk_min(far, task->P.rows));
    __builtin_prefetch(task->diagonal + pk_min(far, task->owned));
    prefetch_row(&task->A, task->R.columns[k + AHEAD]);
}

/* sums += factors (row i of B). If the pattern is `known`, every column has its slot already. */
PK_SPECIALISED void add_row(pk_accumulator *sums, int group, bool known, const double *factors,
                            const pk_csr *B, int64_t i)
{
    const double *values = B->values;
    double own[PK_MAX_NODE];
    for (int r = 0; r < group; r++)
        own[r] = factors[r];
    for (int64_t k = B->offsets[i], end = B->offsets[i + 1]; k < end; k++) {
        double *sum = known ? sums->sums + (int64_t)(sums->slot_of[B->columns[k]] - 1) * group
                            : pk_accumulator_at(sums, B->columns[k], group);
        double value = values[k];
        for (int r = 0; r < group; r++)
            sum[r] += own[r] * value;
    }
}

PK_SPECIALISED void sum_group(const pk_amg_factors *task, int group, bool known, int64_t first,
                              pk_accumulator *RA, pk_accumulator *RAP)
{
    const pk_csr *R = &task->R;
    int64_t begin = R->offsets[first], length = R->offsets[first + 1] - begin;
    double factors[PK_MAX_NODE], terms[PK_MAX_NODE] = {0};
    for (int64_t k = begin; k < begin + length; k++) {
        int32_t i = R->columns[k];
        prefetch_for(task, k);
        for (int r = 0; r < group; r++) {
            factors[r] = ((const double *)R->values)[k + r * length];
            terms[r] += i < task->owned ? factors[r] * factors[r] * fabs(task->diagonal[i]) : 0;
        }
        add_row(RA, group, false, factors, &task->A, i);
    }
    for (int64_t k = 0; k < RA->count; k++)
        prefetch_row(&task->P, pk_accumulator_column(RA, k));
    for (int64_t k = 0; k < RA->count; k++)
        add_row(RAP, group, known, pk_accumulator_sums(RA, k, group), &task->P,
                pk_accumulator_column(RA, k));
    for (int r = 0; r < group; r++) {
        double *diagonal = pk_accumulator_at(RAP, (int32_t)first + r, group) + r;
        if (fabs(*diagonal) <= task->noise * terms[r])
            *diagonal = terms[r];
    }
}

PK_SPECIALISED void make_group(pk_builder *builder, const pk_amg_factors *task, int group,
                               int64_t first, pk_accumulator *RA, pk_accumulator *RAP)
{
    sum_group(task, group, false, first, RA, RAP);
    pk_sort_keys(RAP->keys, RAP->count);
    for (int r = 0; r < group; r++) {
        pk_row row = pk_builder_row(builder, first + r, RAP->count);
        for (int64_t k = 0; row.values && k < RAP->count; k++) {
            row.columns[k] = pk_accumulator_column(RAP, k);
            row.values[k] = pk_accumulator_sums(RAP, k, group)[r];
        }
    }
}

PK_SPECIALISED void fill_group(const pk_csr *out, const pk_amg_factors *task, int group,
                               int64_t first, pk_accumulator *RA, pk_accumulator *RAP)
{
    int64_t begin = out->offsets[first], length = out->offsets[first + 1] - begin;
    for (int64_t k = 0; k < length; k++)
        pk_accumulator_at(RAP, out->columns[begin + k], group);
    sum_group(task, group, true, first, RA, RAP);
    for (int r = 0; r < group; r++)
        for (int64_t k = 0; k < length; k++)
            ((double *)out->values)[begin + r * length + k] = RAP->sums[k * group + r];
}

PK_SPECIALISED void multiply(pk_team *team, pk_builder *builder, pk_range groups,
                             pk_amg_factors task, const pk_csr *out, int group)
{
    pk_accumulator RA = pk_accumulator_create(team->context, task.A.cols, group);
    pk_accumulator RAP = pk_accumulator_create(team->context, task.P.cols, group);
    for (int64_t g = groups.begin; RAP.sums && g < groups.end && (g % 64 || pk_team_poll(team));
         g++) {
        if (out)
            fill_group(out, &task, group, g * group, &RA, &RAP);
        else
            make_group(builder, &task, group, g * group, &RA, &RAP);
        pk_accumulator_clear(&RA);
        pk_accumulator_clear(&RAP);
    }
    pk_accumulator_free(&RA);
    pk_accumulator_free(&RAP);
}

static void make_rows(pk_team *team, pk_builder *builder, pk_range groups, const void *argument)
{
    const pk_amg_factors *task = ((const product *)argument)->factors;
    const pk_csr *out = ((const product *)argument)->out;
    if (task->group == 1)
        multiply(team, builder, groups, *task, out, 1);
    else if (task->group == 3)
        multiply(team, builder, groups, *task, out, 3);
    else if (task->group == 6)
        multiply(team, builder, groups, *task, out, 6);
    else
        multiply(team, builder, groups, *task, out, task->group);
}

pk_csr pk_amg_galerkin(pk_context *context, const pk_amg_factors *factors)
{
    return pk_csr_build(context, pk_csr_threads(context, &factors->A),
                        factors->R.rows / factors->group, factors->group, factors->P.cols,
                        make_rows, &(product){factors, NULL});
}

static void fill_rows(pk_team *team, void *argument)
{
    const pk_amg_factors *factors = ((const product *)argument)->factors;
    make_rows(team, NULL, pk_team_share(team, factors->R.rows / factors->group), argument);
}

void pk_amg_galerkin_again(pk_context *context, const pk_amg_factors *factors, const pk_csr *out)
{
    pk_run_on_host(context, pk_csr_threads(context, &factors->A), fill_rows,
                   &(product){factors, out});
}
