/* The vector steps of preconditioners, which are real. */
#include "cpu/kernels/variant.h"

#if !PK_COMPLEX
void PK_VARIANT(convert)(pk_team *team, pk_range rows, double scale, const void *x, pk_type to,
                         void *out)
{
    (void)team;
    const pk_real *from = x;
    if (to == PK_FLOAT32)
        for (int64_t i = rows.begin; i < rows.end; i++)
            ((float *)out)[i] = (float)(scale * from[i]);
    else
        for (int64_t i = rows.begin; i < rows.end; i++)
            ((double *)out)[i] = scale * from[i];
}

void PK_VARIANT(relax)(pk_team *team, pk_range rows, const pk_relaxation *r)
{
    (void)team;
    const pk_real keep = (pk_real)r->keep, gain = (pk_real)r->gain;
    const pk_real *weights = r->weights, *b = r->b, *product = r->product;
    pk_real *restrict step = r->step, *restrict x = r->x;
    if (!product)
        for (int64_t i = rows.begin; i < rows.end; i++)
            x[i] = step[i] = gain * weights[i] * b[i];
    else if (keep == 0)
        for (int64_t i = rows.begin; i < rows.end; i++)
            x[i] += step[i] = gain * weights[i] * (b[i] - product[i]);
    else
        for (int64_t i = rows.begin; i < rows.end; i++)
            x[i] += step[i] = keep * step[i] + gain * weights[i] * (b[i] - product[i]);
}
#endif
