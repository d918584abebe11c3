/* Kernels in which each entry stands alone. */
#include "cpu/kernels/variant.h"

#include <math.h>

#if PK_COMPLEX
/* Smith's formula, which does not square the divisor. */
static pk_scalar divide(pk_scalar a, pk_scalar b)
{
    double a_re = __real__ a, a_im = __imag__ a, b_re = __real__ b, b_im = __imag__ b;
    if (b_im == 0)
        return pk_narrow((pk_number){a_re / b_re, a_im / b_re});
    if (fabs(b_re) >= fabs(b_im)) {
        double ratio = b_im / b_re, size = b_re + b_im * ratio;
        return pk_narrow((pk_number){(a_re + a_im * ratio) / size, (a_im - a_re * ratio) / size});
    }
    double ratio = b_re / b_im, size = b_im + b_re * ratio;
    return pk_narrow((pk_number){(a_re * ratio + a_im) / size, (a_im * ratio - a_re) / size});
}

static inline pk_scalar scale(pk_scalar a, pk_scalar b)
{
    __real__ a *= __real__ b;
    __imag__ a *= __imag__ b;
    return a;
}
#else
static inline pk_scalar divide(pk_scalar a, pk_scalar b)
{
    return a / b;
}

static inline pk_scalar scale(pk_scalar a, pk_scalar b)
{
    return a * b;
}
#endif

PK_SPECIALISED pk_scalar evaluate(pk_operation operation, pk_scalar a, pk_scalar b)
{
    switch (operation) {
    case PK_ADD:
        return a + b;
    case PK_SUBTRACT:
        return a - b;
    case PK_MULTIPLY:
        return pk_times(a, b);
    case PK_DIVIDE:
        return divide(a, b);
    case PK_SCALE:
        return scale(a, b);
    case PK_SCALE_BY_ABS:
        return a * (pk_real)fabs((double)b);
    default:
        return a;
    }
}

PK_SPECIALISED void map_block(pk_operation operation, int64_t n, const pk_scalar *a,
                              const pk_scalar *b, pk_scalar *out)
{
    for (int64_t i = 0; i < n; i++)
        out[i] = evaluate(operation, a[i], b[i]);
}

/* A constant becomes a block of copies, so that one loop serves vectors and constants. */
void PK_VARIANT(map)(pk_team *team, pk_range rows, pk_operation operation, pk_operand left,
                     pk_operand right, void *out)
{
    (void)team;
    enum { BLOCK = 256 };
    pk_scalar lefts[BLOCK], rights[BLOCK];
    for (int i = 0; i < BLOCK; i++) {
        lefts[i] = pk_narrow(left.constant);
        rights[i] = pk_narrow(right.constant);
    }
    for (int64_t i = rows.begin; i < rows.end; i += BLOCK) {
        int64_t n = pk_min(BLOCK, rows.end - i);
        const pk_scalar *a = left.vector ? (const pk_scalar *)left.vector + i : lefts;
        const pk_scalar *b = right.vector ? (const pk_scalar *)right.vector + i : rights;
        pk_scalar *to = (pk_scalar *)out + i;
        if (operation == PK_COPY)
            map_block(PK_COPY, n, a, b, to);
        else if (operation == PK_ADD)
            map_block(PK_ADD, n, a, b, to);
        else if (operation == PK_SUBTRACT)
            map_block(PK_SUBTRACT, n, a, b, to);
        else if (operation == PK_MULTIPLY)
            map_block(PK_MULTIPLY, n, a, b, to);
        else if (operation == PK_DIVIDE)
            map_block(PK_DIVIDE, n, a, b, to);
        else if (operation == PK_SCALE)
            map_block(PK_SCALE, n, a, b, to);
        else
            map_block(PK_SCALE_BY_ABS, n, a, b, to);
    }
}

void PK_VARIANT(axpy)(pk_team *team, pk_range rows, pk_number alpha, const void *x, void *y)
{
    (void)team;
    const pk_scalar factor = pk_narrow(alpha), *from = x;
    pk_scalar *to = y;
    for (int64_t i = rows.begin; i < rows.end; i++)
        to[i] += pk_times(factor, from[i]);
}

void PK_VARIANT(gather)(pk_team *team, pk_range rows, const int32_t *index, const void *x,
                        void *out)
{
    (void)team;
    for (int64_t i = rows.begin; i < rows.end; i++)
        ((pk_scalar *)out)[i] = ((const pk_scalar *)x)[index[i]];
}

void PK_VARIANT(scatter)(pk_team *team, pk_range rows, const int32_t *index, const void *x,
                         void *out)
{
    (void)team;
    for (int64_t i = rows.begin; i < rows.end; i++)
        ((pk_scalar *)out)[index[i]] = ((const pk_scalar *)x)[i];
}

void PK_VARIANT(stride)(pk_team *team, pk_range rows, const void *x, int64_t x_step, void *out,
                        int64_t out_step)
{
    (void)team;
    for (int64_t i = rows.begin; i < rows.end; i++)
        ((pk_scalar *)out)[i * out_step] = ((const pk_scalar *)x)[i * x_step];
}
