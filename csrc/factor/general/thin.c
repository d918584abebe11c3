/* Pivots that are stored one by one, and the substitutions with them. */
#include "factor/general/general.h"

#include "core/memory.h"
#include "factor/general/numbers.h"
#include "sparse/builder.h"

pk_thin pk_thin_alloc(pk_context *context, pk_type type, int64_t count)
{
    pk_thin thin = {.count = count, .inverses = pk_alloc(context, count, pk_sizeof(type))};
    for (int side = 0; side < 2; side++)
        thin.at[side] = pk_alloc(context, count, sizeof(int32_t));
    return thin;
}

/* M's first rows past the diagonal, each over its pivot. */
static pk_csr multipliers_of(pk_context *context, const pk_csr *M, const pk_thin *thin)
{
    int64_t most = M->offsets[thin->count], at = 0;
    int64_t *offsets = pk_alloc_zeros(context, thin->count + 1, sizeof *offsets);
    int32_t *columns = pk_alloc(context, most, sizeof *columns);
    void *values = pk_alloc(context, most, pk_sizeof(M->type));
    for (int64_t i = 0; values && i < thin->count; offsets[++i] = at)
        for (int64_t k = M->offsets[i]; k < M->offsets[i + 1]; k++) {
            if (M->columns[k] <= i)
                continue;
            pk_number inverse = pk_get(M->type, thin->inverses, i);
            columns[at] = M->columns[k];
            pk_set(M->type, values, at++, pk_product(pk_get(M->type, M->values, k), inverse));
        }
    return (pk_csr){M->type, thin->count, M->cols, offsets, columns, values};
}

pk_thin pk_thin_of_singletons(pk_context *context, const pk_csr B[2], int64_t count)
{
    pk_thin thin = pk_thin_alloc(context, B->type, count);
    for (int32_t k = 0; pk_ok(context) && k < count; k++) {
        pk_number pivot = pk_get(B->type, B[1].values, pk_csr_find(&B[1], k, k));
        thin.at[PK_ROWS][k] = thin.at[PK_COLUMNS][k] = k;
        pk_set(B->type, thin.inverses, k, pk_reciprocal(pivot));
    }
    for (int side = 0; side < 2 && count > 0 && pk_ok(context); side++)
        thin.sides[side] = multipliers_of(context, &B[!side], &thin);
    return thin;
}

void pk_thin_free(pk_thin *thin)
{
    for (int side = 0; side < 2; side++) {
        pk_free(thin->at[side]);
        pk_csr_free(&thin->sides[side]);
    }
    pk_free(thin->inverses);
    *thin = (pk_thin){0};
}

PK_SPECIALISED void forward(const pk_thin *thin, int side, int parts, int columns, double *r)
{
    const pk_csr L = thin->sides[side];
    int64_t row = (int64_t)parts * columns;
    for (int64_t s = 0; s < thin->count; s++)
        for (int64_t k = L.offsets[s]; k < L.offsets[s + 1]; k++)
            pk_subtract_multiple(parts, columns, (const double *)L.values + k * parts,
                                 r + thin->at[side][s] * row, r + L.columns[k] * row);
}

PK_SPECIALISED void backward(const pk_thin *thin, int side, int parts, int columns, const double *r,
                             double *x)
{
    const pk_csr W = thin->sides[!side];
    int64_t row = (int64_t)parts * columns;
    for (int64_t s = thin->count - 1; s >= 0; s--) {
        pk_number inverse = pk_get(W.type, thin->inverses, s);
        double *own = x + thin->at[!side][s] * row;
        for (int c = 0; c < row; c++)
            own[c] = 0;
        pk_subtract_multiple(parts, columns, (double[]){-inverse.re, -inverse.im},
                             r + thin->at[side][s] * row, own);
        for (int64_t k = W.offsets[s]; k < W.offsets[s + 1]; k++)
            pk_subtract_multiple(parts, columns, (const double *)W.values + k * parts,
                                 x + W.columns[k] * row, own);
    }
}

void pk_thin_forward(const pk_thin *thin, int side, int columns, double *r)
{
    int parts = pk_parts(thin->sides->type);
    parts *columns == 1 ? forward(thin, side, 1, 1, r) : forward(thin, side, parts, columns, r);
}

void pk_thin_backward(const pk_thin *thin, int side, int columns, const double *r, double *x)
{
    int parts = pk_parts(thin->sides->type);
    parts *columns == 1 ? backward(thin, side, 1, 1, r, x)
                        : backward(thin, side, parts, columns, r, x);
}
