/* CG's steps factor the Lanczos matrix as T = L D L^T, with d_k = 1 / alpha_k and
 * l_k^2 = beta_(k+1). Its extreme eigenvalues are found by bisection. */
#include "krylov/lanczos.h"

#include <math.h>

/* Of alpha_0 T, whose scale is near 1: a diagonal entry, and the square of the one to its left. */
typedef struct {
    double diagonal, coupling;
} row;

static row row_of(const pk_step *steps, int64_t k)
{
    if (k == 0)
        return (row){1, 0};
    double pivot = steps[0].alpha / steps[k].alpha, previous = steps[0].alpha / steps[k - 1].alpha;
    return (row){pivot + steps[k].beta * previous, steps[k].beta * previous * previous};
}

/* As many as T - shift I has negative pivots (Sylvester). */
static int64_t count_eigenvalues_below(const pk_step *steps, int64_t n, double shift)
{
    int64_t count = 0;
    double pivot = 1;
    for (int64_t k = 0; k < n; k++) {
        row entries = row_of(steps, k);
        pivot = entries.diagonal - shift - entries.coupling / (pivot != 0 ? pivot : DBL_MIN);
        count += pivot < 0;
    }
    return count;
}

static double eigenvalue(const pk_step *steps, int64_t n, int64_t index, double bound)
{
    double low = -bound, high = bound;
    for (int halving = 0; halving < 128; halving++) {
        double middle = (low + high) / 2;
        if (middle == low || middle == high)
            break;
        if (count_eigenvalues_below(steps, n, middle) > index)
            high = middle;
        else
            low = middle;
    }
    return low;
}

pk_spectrum pk_lanczos_spectrum(const pk_step *steps, int64_t count)
{
    int64_t n = 0;
    double bound = 0; /* over Gershgorin's */
    for (; n < count && (n == 0 || steps[n].beta > 0); n++)
        bound += fabs(row_of(steps, n).diagonal) + 2 * sqrt(row_of(steps, n).coupling);
    if (n == 0 || !isfinite(bound))
        return (pk_spectrum){NAN, NAN};
    double unit = fabs(steps[0].alpha);
    return (pk_spectrum){eigenvalue(steps, n, 0, 2 * bound) / unit,
                         eigenvalue(steps, n, n - 1, 2 * bound) / unit};
}

static bool has_eigenvalue_within(const pk_step *steps, int64_t n, bool is_definite, double size)
{
    int64_t negative = is_definite ? 0 : count_eigenvalues_below(steps, n, -size);
    return count_eigenvalues_below(steps, n, size) > negative;
}

/* By bisection of its logarithm. The first diagonal entry, 1, is a Rayleigh quotient. */
double pk_lanczos_least(const pk_step *steps, int64_t count)
{
    double least = INFINITY;
    for (int64_t n; count > 0; steps += n, count -= n) {
        bool is_definite = true;
        for (n = 1; n < count && steps[n].beta > 0; n++)
            is_definite &= (steps[n].alpha < 0) == (steps[0].alpha < 0);
        double low = 0x1p-60, high = 1;
        while (high > 1.05 * low) {
            double middle = sqrt(low * high);
            *(has_eigenvalue_within(steps, n, is_definite, middle) ? &high : &low) = middle;
        }
        least = fmin(least, high / fabs(steps[0].alpha));
    }
    return isfinite(least) ? least : 0;
}
