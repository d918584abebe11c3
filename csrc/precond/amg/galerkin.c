/* Each group of coarse rows is (R_I A) P, so that A P is never stored. The rows of a group share
 * their pattern, and so their index work. */
#include "precond/amg/accumulator.h"
#include "precond/amg/amg.h"
#include "sparse/nodes.h"

#include <math.h>

typedef struct {
    pk_csr R, A, P;
    int group;
    const double *diagonal;
    int64_t owned;
    double noise;
} product;

/* sums += factors (row i of B) */
PK_SPECIALISED void add_row(pk_accumulator *sums, int group, const double *factors, const pk_csr *B,
                            int64_t i)
{
    const double *values = B->values;
    double own[PK_MAX_NODE];
    for (int r = 0; r < group; r++)
        own[r] = factors[r];
    for (int64_t k = B->offsets[i], end = B->offsets[i + 1]; k < end; k++) {
        double *sum = pk_accumulator_at(sums, B->columns[k], group), value = values[k];
        for (int r = 0; r < group; r++)
            sum[r] += own[r] * value;
    }
}

PK_SPECIALISED void sum_group(const product *task, int group, int64_t first, pk_accumulator *RA,
                              pk_accumulator *RAP)
{
    const pk_csr *R = &task->R;
    int64_t begin = R->offsets[first], length = R->offsets[first + 1] - begin;
    double factors[PK_MAX_NODE], terms[PK_MAX_NODE] = {0};
    for (int64_t k = begin; k < begin + length; k++) {
        int32_t i = R->columns[k];
        for (int r = 0; r < group; r++) {
            factors[r] = ((const double *)R->values)[k + r * length];
            terms[r] += i < task->owned ? factors[r] * factors[r] * fabs(task->diagonal[i]) : 0;
        }
        add_row(RA, group, factors, &task->A, i);
    }
    for (int64_t k = 0; k < RA->count; k++)
        add_row(RAP, group, pk_accumulator_sums(RA, k, group), &task->P,
                pk_accumulator_column(RA, k));
    for (int r = 0; r < group; r++) {
        double *diagonal = pk_accumulator_at(RAP, (int32_t)first + r, group) + r;
        if (fabs(*diagonal) <= task->noise * terms[r])
            *diagonal = terms[r];
    }
}

PK_SPECIALISED void multiply(pk_team *team, pk_builder *builder, pk_range groups, product task,
                             int group)
{
    pk_accumulator RA = pk_accumulator_create(team->context, task.A.cols, group);
    pk_accumulator RAP = pk_accumulator_create(team->context, task.P.cols, group);
    for (int64_t g = groups.begin; RAP.sums && g < groups.end && (g % 64 || pk_team_poll(team));
         g++) {
        sum_group(&task, group, g * group, &RA, &RAP);
        pk_sort_keys(RAP.keys, RAP.count);
        for (int r = 0; r < group; r++) {
            pk_row row = pk_builder_row(builder, g * group + r, RAP.count);
            for (int64_t k = 0; row.values && k < RAP.count; k++) {
                row.columns[k] = pk_accumulator_column(&RAP, k);
                row.values[k] = pk_accumulator_sums(&RAP, k, group)[r];
            }
        }
        pk_accumulator_clear(&RA);
        pk_accumulator_clear(&RAP);
    }
    pk_accumulator_free(&RA);
    pk_accumulator_free(&RAP);
}

static void make_rows(pk_team *team, pk_builder *builder, pk_range groups, const void *argument)
{
    const product *task = argument;
    if (task->group == 1)
        multiply(team, builder, groups, *task, 1);
    else if (task->group == 3)
        multiply(team, builder, groups, *task, 3);
    else if (task->group == 6)
        multiply(team, builder, groups, *task, 6);
    else
        multiply(team, builder, groups, *task, task->group);
}

pk_csr pk_amg_galerkin(pk_context *context, const pk_csr *R, const pk_csr *A, const pk_csr *P,
                       int group, const double *diagonal, int64_t owned, double noise)
{
    product task = {*R, *A, *P, group, diagonal, owned, noise};
    return pk_csr_build(context, pk_csr_threads(context, A), R->rows / group, group, P->cols,
                        make_rows, &task);
}
