#include "precond/survey.h"

#include "core/memory.h"
#include "sparse/rows.h"

#include <math.h>

enum { SAMPLES = 256, BALLS = 6, BALL_ROWS = 2048, LONGEST_ROW = 1000 };

typedef struct {
    double diagonal, sum;      /* of the whole row */
    double positive, negative; /* of its couplings */
} row_sums;

static pk_range start_of_row(const pk_csr *A, int64_t i)
{
    return (pk_range){A->offsets[i], pk_min(A->offsets[i + 1], A->offsets[i] + LONGEST_ROW)};
}

static row_sums sum_row(const pk_csr *A, int64_t i)
{
    row_sums row = {0};
    pk_range entries = start_of_row(A, i);
    for (int64_t k = entries.begin; k < entries.end; k++) {
        pk_number value = pk_get(A->type, A->values, k);
        row.sum += value.re;
        if (A->columns[k] == i) {
            row.diagonal = fabs(value.re);
        } else {
            row.positive += (fabs(value.re) + value.re + fabs(value.im)) / 2;
            row.negative += (fabs(value.re) - value.re + fabs(value.im)) / 2;
        }
    }
    return row;
}

static int32_t sampled_row(const pk_csr *A, int64_t sample)
{
    return (int32_t)(pk_hash(sample) % (uint64_t)A->rows);
}

/* CG moves news by one edge an iteration, and for 8 digits must cross the graph about twice; unless
 * the rows sum to s times their diagonal, when 6 / sqrt(s) iterations will do. A ball around
 * `centre` gives s; and how it grows gives the dimension, and so the radius of the whole. */
static double iterations_from(const pk_csr *A, int32_t centre, uint8_t *mark, uint8_t ball)
{
    int32_t queue[BALL_ROWS] = {centre}, within[BALL_ROWS];
    int64_t count = 1, head = 0, radius = 0, most = pk_min(BALL_ROWS, A->rows / 16);
    double sum = 0, diagonal = 0;
    mark[centre] = ball;
    for (; head < count && count < most; radius++) {
        within[radius] = (int32_t)count;
        for (; head < within[radius] && count < most; head++) {
            row_sums row = sum_row(A, queue[head]);
            sum += fabs(row.sum);
            diagonal += row.diagonal;
            pk_range entries = start_of_row(A, queue[head]);
            for (int64_t k = entries.begin; k < entries.end && count < most; k++)
                if (A->columns[k] < A->rows && mark[A->columns[k]] != ball)
                    mark[queue[count++] = A->columns[k]] = ball;
        }
    }
    if (count < most || radius < 3 || !(diagonal > 0))
        return 0;
    int64_t outer = radius - 1, inner = outer / 2;
    double dimension = log((double)within[outer] / within[inner]) /
                       log(((double)outer + 0.5) / ((double)inner + 0.5));
    double whole = (double)outer * pow((double)A->rows / within[outer], 1 / fmax(2, dimension));
    return fmin(4 * whole, 6 / sqrt(sum / diagonal + 0.1 / (double)head));
}

pk_survey pk_survey_of(pk_context *context, const pk_operator *op)
{
    enum { UNLIKE, BLIND, ROWS, ITERATIONS, RANKS, TOTALS };
    double totals[TOTALS + 1] = {0};
    pk_rows rows = op->local_rows(op, context);
    const pk_csr *A = &rows.csr;
    uint8_t *mark = pk_alloc_zeros(context, A->rows, sizeof *mark);
    for (int64_t sample = 0; mark && sample < pk_min(SAMPLES, A->rows); sample++) {
        row_sums row = sum_row(A, sampled_row(A, sample));
        double all = row.positive + row.negative;
        double unlike = all > 0 ? fmin(row.positive, row.negative) / all : 0;
        totals[UNLIKE] += unlike;
        totals[BLIND] += unlike > 0.1 && fabs(row.sum) > 0.1 * row.diagonal;
        totals[ROWS] += all > 0;
    }
    for (uint8_t ball = 1; mark && A->rows > 0 && ball <= BALLS; ball++)
        totals[ITERATIONS] =
            fmax(totals[ITERATIONS], iterations_from(A, sampled_row(A, ball), mark, ball));
    totals[RANKS] = A->rows > 0;
    pk_free(mark);
    pk_rows_free(&rows);
    pk_add_ranks(context, totals, TOTALS);
    return (pk_survey){.unlike_signs = totals[UNLIKE] / fmax(1, totals[ROWS]),
                       .blind_rows = totals[BLIND] / fmax(1, totals[ROWS]),
                       .iterations = totals[ITERATIONS] / fmax(1, totals[RANKS])};
}
