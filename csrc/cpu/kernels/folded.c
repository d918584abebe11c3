/* Two of the user's steps in one pass. Each rounds as it would alone, so the build compiles this
 * file without fused multiply-adds. */
#include "cpu/kernels/variant.h"

#if !PK_COMPLEX
void PK_VARIANT(combine)(pk_range rows, double a, const void *x, double b, const void *y, void *out)
{
    const pk_real *left = x, *right = y, of_left = (pk_real)a, of_right = (pk_real)b;
    pk_real *to = out;
    int64_t i = rows.begin;
    for (; i + PK_LANES <= rows.end; i += PK_LANES)
        pk_store(to + i, of_left * pk_load(left + i) + of_right * pk_load(right + i));
    for (; i < rows.end; i++)
        to[i] = of_left * left[i] + of_right * right[i];
}

/* In the order of the plain sum in reductions.c. */
double PK_VARIANT(sum_of_products)(pk_range rows, const void *x, const void *y)
{
    enum { WIDE = PK_SIMD_BYTES / sizeof(double) };
    typedef pk_real narrow __attribute__((vector_size(WIDE * sizeof(pk_real))));
    const pk_real *left = x, *right = y;
    pk_wide parts[8 / WIDE] = {0};
    int64_t i = rows.begin;
    for (narrow u, v; i + 8 <= rows.end; i += 8)
        for (int part = 0; part < 8 / WIDE; part++) {
            memcpy(&u, left + i + part * WIDE, sizeof u);
            memcpy(&v, right + i + part * WIDE, sizeof v);
            parts[part] += __builtin_convertvector(u * v, pk_wide);
        }
    double sums[8];
    memcpy(sums, parts, sizeof sums);
    for (int k = 0; i + k < rows.end; k++)
        sums[k] += left[i + k] * right[i + k];
    return ((sums[0] + sums[2]) + (sums[4] + sums[6])) +
           ((sums[1] + sums[3]) + (sums[5] + sums[7]));
}
#endif
