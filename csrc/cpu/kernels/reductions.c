/* Sums over a vector, in double and in a fixed order. */
#include "cpu/kernels/variant.h"

#include <math.h>

/* x.y over reals */
static double real_dot(pk_range reals, const pk_real *x, const pk_real *y)
{
    pk_sum sums[PK_CHAINS] = {0};
    int64_t i = reals.begin;
    for (; i + PK_CHAINS * PK_LANES <= reals.end; i += PK_CHAINS * PK_LANES)
        for (int k = 0; k < PK_CHAINS; k++)
            pk_sum_add(&sums[k], pk_load(x + i + k * PK_LANES), pk_load(y + i + k * PK_LANES));
    for (; i < reals.end; i += PK_LANES) {
        int64_t count = pk_min(PK_LANES, reals.end - i);
        pk_sum_add(&sums[0], pk_load_some(x + i, count), pk_load_some(y + i, count));
    }
    return pk_sum_total(sums, PK_CHAINS);
}

/* The totals of the even and of the odd reals of x, or of x y, or with `crossed` of x times y with
 * its parts swapped. */
PK_SPECIALISED pk_number add_pairs(pk_range reals, const pk_real *x, const pk_real *y, int crossed)
{
    double sums[8] = {0};
    int64_t i = reals.begin;
    for (; i + 8 <= reals.end; i += 8)
        for (int k = 0; k < 8; k++)
            sums[k] += (double)x[i + k] * (y ? y[i + (k ^ crossed)] : 1);
    for (int k = 0; i + k < reals.end; k++)
        sums[k] += (double)x[i + k] * (y ? y[i + (k ^ crossed)] : 1);
    return (pk_number){(sums[0] + sums[2]) + (sums[4] + sums[6]),
                       (sums[1] + sums[3]) + (sums[5] + sums[7])};
}

static void complex_dot(pk_team *team, pk_range reals, double sign, const pk_real *x,
                        const pk_real *y)
{
    enum { BLOCK = 1024 }; /* read twice, the second time from the cache */
    for (int64_t i = reals.begin; i < reals.end; i += BLOCK) {
        pk_range block = {i, pk_min(i + BLOCK, reals.end)};
        pk_number straight = add_pairs(block, x, y, 0), crossed = add_pairs(block, x, y, 1);
        team->partial[0] += straight.re - sign * straight.im;
        team->partial[1] += crossed.re + sign * crossed.im;
    }
}

void PK_VARIANT(dot)(pk_team *team, pk_range rows, bool conjugate, const void *x, const void *y)
{
    if (!y) {
        pk_number sum = add_pairs(pk_reals(rows), x, NULL, 0);
        team->partial[0] += sum.re;
        team->partial[PK_COMPLEX] += sum.im;
    } else if (PK_COMPLEX) {
        complex_dot(team, pk_reals(rows), conjugate ? -1 : 1, x, y);
    } else {
        team->partial[0] += real_dot(rows, x, y);
    }
}

void PK_VARIANT(real_dot)(pk_team *team, pk_range rows, bool both, const void *x, const void *y)
{
    team->partial[0] += real_dot(pk_reals(rows), x, y);
    if (both)
        team->partial[1] += real_dot(pk_reals(rows), y, y);
}

void PK_VARIANT(squares)(pk_team *team, pk_range rows, double scale, const void *x)
{
    const pk_real *reals = x;
    rows = pk_reals(rows);
    if (scale == 1)
        team->partial[0] += real_dot(rows, x, x);
    else
        for (int64_t i = rows.begin; i < rows.end; i++)
            team->partial[0] += (scale * reals[i]) * (scale * reals[i]);
}

/* Floats order as their bits do, NaN above infinity, and an integer maximum vectorises. The top
 * 32 bits of a double are enough. */
double PK_VARIANT(largest)(pk_range rows, const void *x)
{
    const pk_real *reals = x;
    enum { LOW_BITS = 8 * sizeof(pk_real) - 32 };
    int32_t top = 0;
    rows = pk_reals(rows);
    for (int64_t i = rows.begin; i < rows.end; i++) {
        pk_bits bits;
        memcpy(&bits, &reals[i], sizeof *reals);
        int32_t high = (int32_t)((bits >> LOW_BITS) & 0x7fffffff);
        top = high > top ? high : top;
    }
    pk_bits bits = (pk_bits)top << LOW_BITS;
    pk_real largest;
    memcpy(&largest, &bits, sizeof largest);
    return isnan(largest) ? INFINITY : largest;
}
