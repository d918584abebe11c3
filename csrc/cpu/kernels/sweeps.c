/* Substitution with the triangles of an incomplete factor; see core/formats.h. */
#include "cpu/kernels/variant.h"

#if PK_COMPLEX
typedef float _Complex entry;
#else
typedef float entry;
#endif

/* Entry i of a vector whose reals lie `step` apart. */
PK_SPECIALISED pk_scalar load(const pk_real *x, int64_t i, int step)
{
    return pk_narrow((pk_number){x[PK_REALS * i * step], x[(PK_REALS * i + PK_COMPLEX) * step]});
}

PK_SPECIALISED void store(pk_real *x, int64_t i, int step, pk_scalar value)
{
    x[PK_REALS * i * step] = (pk_real)pk_number_of(value).re;
    if (PK_COMPLEX)
        x[(2 * i + 1) * step] = (pk_real)pk_number_of(value).im;
}

typedef struct {
    pk_triangle T;
    const pk_scalar *inverse; /* of D, going forwards; or NULL */
    const pk_real *x;
    pk_real *y;
    int step;
} sweep;

/* y_i = sum_i - (row i of the rest) y - beside_i last, where `last` is the y that was just found */
PK_SPECIALISED pk_scalar solve_rows(const sweep *s, bool is_forward, bool has_rest, int64_t first,
                                    int height, const pk_scalar *sums, const entry *beside,
                                    pk_scalar last)
{
    const pk_csr *rest = &s->T.rest;
    for (int done = 0; done < height; done++) {
        int r = is_forward ? done : height - 1 - done;
        pk_scalar sum = sums[r];
        for (int64_t k = rest->offsets[first + r]; has_rest && k < rest->offsets[first + r + 1];
             k++)
            sum -=
                pk_times(((const entry *)rest->values)[k], load(s->y, rest->columns[k], s->step));
        last = sum - pk_times(beside[r], last);
        store(s->y, first + r, s->step, last);
    }
    return last;
}

/* y = D^-1 x - T y, on a slice. The far diagonals need none of its own unknowns, so all its rows
 * take them at once. Returns the last unknown. */
PK_SPECIALISED pk_scalar solve_slice(const sweep *s, bool is_forward, int64_t first, int height,
                                     pk_scalar last)
{
    const entry *runs = (const entry *)s->T.runs + pk_run_place(&s->T, first, 0);
    pk_scalar sums[PK_RUN];
    for (int r = 0; r < height; r++) {
        pk_scalar own = load(s->x, first + r, s->step);
        sums[r] = is_forward ? pk_times(s->inverse[first + r], own) : own;
    }
    for (int t = 1; height == PK_RUN && t < s->T.count; t++) {
        if (!pk_has_run(&s->T, first, t))
            continue;
#ifndef __clang__
#pragma GCC unroll 1 /* so that this loop is the one that is vectorised */
#endif
        for (int r = 0; r < PK_RUN; r++)
            sums[r] -=
                pk_times(runs[t * PK_RUN + r], load(s->y, first + s->T.offsets[t] + r, s->step));
    }
    if (s->T.rest.offsets[first] == s->T.rest.offsets[first + height])
        return solve_rows(s, is_forward, false, first, height, sums, runs, last);
    return solve_rows(s, is_forward, true, first, height, sums, runs, last);
}

PK_SPECIALISED void solve(sweep s, bool is_forward)
{
    int64_t n = s.T.rest.rows, whole = n - n % PK_RUN;
    pk_scalar last = 0;
    if (!is_forward && whole < n)
        last = solve_slice(&s, false, whole, (int)(n - whole), last);
    for (int64_t done = 0; done < whole; done += PK_RUN)
        last = solve_slice(&s, is_forward, is_forward ? done : whole - PK_RUN - done, PK_RUN, last);
    if (is_forward && whole < n)
        solve_slice(&s, true, whole, (int)(n - whole), last);
}

PK_SPECIALISED void solve_both(const pk_incomplete *F, int step, const void *x, void *y)
{
    solve((sweep){F->L, F->inverse, x, y, step}, true);
    solve((sweep){F->U, NULL, y, y, step}, false);
}

void PK_VARIANT(incomplete)(const pk_incomplete *F, int step, const void *x, void *y)
{
    if (step == 1)
        solve_both(F, 1, x, y);
    else
        solve_both(F, step, x, y);
}
