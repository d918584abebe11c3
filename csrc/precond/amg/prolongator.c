/* The block of P for node I and aggregate J is (the sum over J's nodes K of S_IK B_K) R_J^-1, where
 * S = I - damping D^-1 A. */
#include "precond/amg/accumulator.h"
#include "precond/amg/amg.h"

#include <math.h>

typedef struct {
    const pk_csr *A, *couplings;
    pk_amg_modes modes;
    const double *R_inverse;
    double threshold, damping;
} smoothing;

/* Sum row i of A B by aggregate, and return a_ii. */
PK_SPECIALISED double add_row(const smoothing *task, int size, int m, int64_t node, int r,
                              double weak, pk_accumulator *sums)
{
    const pk_csr *A = task->A, *N = task->couplings;
    const int32_t *aggregate_of = task->modes.aggregate_of;
    const double *values = A->values, *couplings = N->values;
    int64_t i = node * size + r, k = A->offsets[i], end = A->offsets[i + 1];
    double diagonal = 0;
    for (int64_t link = N->offsets[node]; link < N->offsets[node + 1]; link++) {
        int32_t other = N->columns[link], aggregate = aggregate_of[other];
        int32_t target = aggregate < 0 || -couplings[link] <= weak ? aggregate_of[node] : aggregate;
        double *sum = pk_accumulator_at(sums, target, size * m) + r * m;
        for (; size == 1 ? k == link : k < end && A->columns[k] < (other + 1) * size; k++) {
            const double *b = task->modes.vectors + (int64_t)A->columns[k] * m;
            diagonal = A->columns[k] == i ? values[k] : diagonal;
            for (int c = 0; c < m; c++)
                sum[c] += aggregate < 0 ? 0 : values[k] * b[c];
        }
    }
    return diagonal;
}

PK_SPECIALISED void write_row(const smoothing *task, int size, int m, int64_t node, int r,
                              double factor, const pk_accumulator *sums, pk_row row)
{
    const double *own = task->modes.vectors + (node * size + r) * m;
    for (int64_t k = 0; k < sums->count; k++) {
        int64_t aggregate = pk_accumulator_column(sums, k);
        double *sum = pk_accumulator_sums(sums, k, size * m) + r * m;
        for (int c = 0; c < m; c++) {
            sum[c] = factor * sum[c] + (aggregate == task->modes.aggregate_of[node] ? own[c] : 0);
            double value = 0;
            for (int t = 0; t <= c; t++)
                value += sum[t] * task->R_inverse[(aggregate * m + t) * m + c];
            row.columns[k * m + c] = (int32_t)(aggregate * m + c);
            row.values[k * m + c] = value;
        }
    }
}

PK_SPECIALISED void smooth(pk_team *team, pk_builder *builder, pk_range nodes, smoothing task,
                           int size, int m)
{
    const pk_csr *N = task.couplings;
    pk_accumulator sums = pk_accumulator_create(team->context, task.modes.aggregates, size * m);
    for (int64_t node = nodes.begin;
         sums.sums && node < nodes.end && (node % 1024 || pk_team_poll(team)); node++) {
        if (task.modes.aggregate_of[node] < 0)
            continue;
        double strongest = 0;
        for (int64_t link = N->offsets[node]; link < N->offsets[node + 1]; link++) {
            double pull = -((const double *)N->values)[link];
            strongest = pull > strongest ? pull : strongest;
        }
        for (int r = 0; r < size; r++) {
            double diagonal = add_row(&task, size, m, node, r, task.threshold * strongest, &sums);
            if (r == 0)
                pk_sort_keys(sums.keys, sums.count);
            pk_row row = pk_builder_row(builder, node * size + r, sums.count * m);
            if (row.values)
                write_row(&task, size, m, node, r, diagonal > 0 ? -task.damping / diagonal : 0,
                          &sums, row);
        }
        pk_accumulator_clear(&sums);
    }
    pk_accumulator_free(&sums);
}

static void make_rows(pk_team *team, pk_builder *builder, pk_range nodes, const void *argument)
{
    const smoothing *task = argument;
    int size = task->modes.size, m = task->modes.count;
    if (size == 1 && m == 1)
        smooth(team, builder, nodes, *task, 1, 1);
    else if (m == 6)
        smooth(team, builder, nodes, *task, size, 6);
    else
        smooth(team, builder, nodes, *task, size, m);
}

pk_csr pk_amg_prolongator(pk_context *context, const pk_csr *A, const pk_csr *couplings,
                          const pk_amg_modes *modes, const double *R_inverse, double threshold,
                          double damping)
{
    smoothing task = {A, couplings, *modes, R_inverse, threshold, damping};
    return pk_csr_build(context, pk_csr_threads(context, A), couplings->rows, modes->size,
                        modes->aggregates * modes->count, make_rows, &task);
}
