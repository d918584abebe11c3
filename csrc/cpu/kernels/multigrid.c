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

/* On the entries that share one weight. */
PK_SPECIALISED void relax_row(int width, bool has_x, bool keeps, pk_real keep, pk_real weight,
                              const pk_real *restrict b, const pk_real *restrict product,
                              pk_real *restrict step, pk_real *restrict x)
{
#ifndef __clang__
#pragma GCC unroll 1 /* so that this loop is the one that is vectorised */
#endif
    for (int k = 0; k < width; k++) {
        pk_real change = weight * (has_x ? b[k] - product[k] : b[k]);
        step[k] = keeps ? keep * step[k] + change : change;
        x[k] = has_x ? x[k] + step[k] : step[k];
    }
}

PK_SPECIALISED void relax_rows(int width, bool has_x, bool keeps, pk_range entries, pk_relaxation r)
{
    const pk_real *inverse_diagonal = r.inverse_diagonal, *b = r.b,
                  *product = has_x ? r.product : r.b;
    for (int64_t i = entries.begin / width; i < entries.end / width; i++)
        relax_row(width, has_x, keeps, (pk_real)r.keep, (pk_real)r.gain * inverse_diagonal[i],
                  b + i * width, product + i * width, (pk_real *)r.step + i * width,
                  (pk_real *)r.x + i * width);
}

PK_SPECIALISED void relax(int width, pk_range entries, const pk_relaxation *r)
{
    if (!r->product)
        relax_rows(width, false, false, entries, *r);
    else if (r->keep == 0)
        relax_rows(width, true, false, entries, *r);
    else
        relax_rows(width, true, true, entries, *r);
}

void PK_VARIANT(relax)(pk_team *team, pk_range entries, const pk_relaxation *r)
{
    (void)team;
    if (r->on_multivectors)
        relax(PK_WIDTH, entries, r);
    else
        relax(1, entries, r);
}
#endif
