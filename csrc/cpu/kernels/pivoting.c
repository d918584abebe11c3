/* The diagonal block of a supernode, by right-looking elimination with interchanges. The pivots are
 * sought in that block alone, so one may be as good as zero: it is then replaced. */
#include "cpu/kernels/variant.h"

enum { STEP = PK_LANES / PK_REALS };

static const pk_real ALPHA = (pk_real)0.6403882032022076; /* (1 + sqrt(17)) / 8 */

typedef struct {
    pk_scalar *values;
    int width, stride;
    bool is_hermitian;
} square;

static inline pk_scalar *at(square A, int i, int j)
{
    return A.values + i * A.stride + j;
}

/* The entry across the diagonal from a. */
static inline pk_scalar mirror(square A, pk_scalar a)
{
    return pk_conjugate_if(A.is_hermitian, a);
}

static inline void swap(pk_scalar *a, pk_scalar *b)
{
    pk_scalar old = *a;
    *a = *b;
    *b = old;
}

static inline pk_scalar inverse_of(pk_scalar a)
{
    if (!PK_COMPLEX)
        return 1 / __real__ a;
    pk_scalar conjugate = pk_conjugate_if(true, a);
    return conjugate * (1 / __real__ pk_times(a, conjugate));
}

static pk_scalar unless_tiny(pk_scalar pivot, int *replaced)
{
    if (!(pk_size(pivot) < PK_TINY_PIVOT))
        return pivot;
    ++*replaced;
    return (pk_real)(__real__ pivot < 0 ? -PK_SUBSTITUTE_PIVOT : PK_SUBSTITUTE_PIVOT);
}

/* The row, from `from` down, of the largest entry in column j. */
static int largest_below(square A, int from, int j)
{
    int best = from;
    pk_real most = 0;
    for (int i = from; i < A.width; i++) {
        pk_real size = pk_size(*at(A, i, j));
        best = size > most ? i : best;
        most = size > most ? size : most;
    }
    return best;
}

/* A pivot's row u, and i u, in whole vectors: with zeros before column `from` and past the last. */
typedef struct {
    pk_scalar times[PK_REALS][PK_WIDEST];
} pivot_row;

/* Its entries lie `apart` from each other, and the one of column 0 would be at `entries`. */
static void take_row(square A, int from, const pk_scalar *entries, int apart, pivot_row *u)
{
    for (int j = from / STEP * STEP; j < (A.width + STEP - 1) / STEP * STEP; j++) {
        pk_scalar entry = from <= j && j < A.width ? mirror(A, entries[j * apart]) : 0;
        u->times[PK_REALS - 1][j] = pk_times_i(entry);
        u->times[0][j] = entry;
    }
}

/* row -= l u, from column `from` up to `end` at least */
static inline void subtract_row(pk_scalar *row, pk_scalar l, const pivot_row *u, int from, int end)
{
    for (int j = from / STEP * STEP; j < end; j += STEP) {
        pk_simd rest = pk_load((const pk_real *)(row + j));
        for (int p = 0; p < PK_REALS; p++)
            rest -= (p ? __imag__ l : __real__ l) * pk_load((const pk_real *)(u->times[p] + j));
        pk_store((pk_real *)(row + j), rest);
    }
}

static void store_unit_triangle(square A, pk_scalar *L)
{
    for (int i = 0; i < A.width; i++)
        for (int j = 0; j < A.width; j++)
            L[i * A.width + j] = j < i ? *at(A, i, j) : (pk_real)(j == i);
}

int PK_VARIANT(partial_pivoting)(const pk_work_block sides[2], const pk_diagonal_block *out)
{
    square A = {sides[0].values, out->width, sides[0].stride, false}, above = A;
    pk_scalar *W = out->W;
    int replaced = 0;
    pivot_row u;
    above.values = sides[1].values;
    for (int i = 0; i < A.width; i++)
        for (int j = i + 1; j < A.width; j++)
            *at(A, i, j) = *at(above, j, i);
    for (int k = 0; k < A.width; k++) {
        int p = out->swaps[k] = (uint8_t)largest_below(A, k, k);
        for (int j = 0; p != k && j < A.width; j++)
            swap(at(A, k, j), at(A, p, j));
        pk_scalar inverse = *at(A, k, k) = inverse_of(unless_tiny(*at(A, k, k), &replaced));
        take_row(A, k + 1, at(A, k, 0), 1, &u);
        for (int i = k + 1; i < A.width; i++) {
            pk_scalar l = pk_unless_negligible(pk_times(*at(A, i, k), inverse));
            subtract_row(at(A, i, 0), l, &u, k + 1, A.width);
            *at(A, i, k) = l;
        }
    }
    store_unit_triangle(A, out->L);
    for (int i = 0; i < A.width; i++)
        for (int j = 0; j < A.width; j++)
            W[i * A.width + j] = j <= i ? *at(A, j, i) : 0;
    return replaced;
}

/* Rows and columns k <= p change places, in the lower triangle. */
static void interchange(square A, int k, int p)
{
    if (p == k)
        return;
    for (int j = 0; j < k; j++)
        swap(at(A, k, j), at(A, p, j));
    swap(at(A, k, k), at(A, p, p));
    for (int j = k + 1; j < p; j++) {
        pk_scalar old = *at(A, j, k);
        *at(A, j, k) = mirror(A, *at(A, p, j));
        *at(A, p, j) = mirror(A, old);
    }
    *at(A, p, k) = mirror(A, *at(A, p, k));
    for (int i = p + 1; i < A.width; i++)
        swap(at(A, i, k), at(A, i, p));
}

/* Bunch and Kaufman's rule (1977). Notes the interchanges, and returns the pivot's size. */
static int choose_pivot(square A, int k, uint8_t *swaps)
{
    swaps[k] = (uint8_t)k;
    if (k + 1 == A.width)
        return 1;
    int r = largest_below(A, k + 1, k);
    pk_real own = pk_size(*at(A, k, k)), lambda = pk_size(*at(A, r, k)), sigma = lambda;
    if (!(own < ALPHA * lambda) || lambda < PK_TINY_PIVOT)
        return 1;
    for (int j = k + 1; j < A.width; j++) {
        pk_real size = j == r ? 0 : pk_size(j < r ? *at(A, r, j) : *at(A, j, r));
        sigma = size > sigma ? size : sigma;
    }
    if (own * sigma >= ALPHA * lambda * lambda)
        return 1;
    int size = pk_size(*at(A, r, r)) >= ALPHA * sigma ? 1 : 2;
    swaps[k + size - 1] = (uint8_t)r;
    interchange(A, k + size - 1, r);
    return size;
}

static pk_scalar diagonal_of(square A, int k)
{
    return A.is_hermitian ? __real__ * at(A, k, k) : *at(A, k, k);
}

/* (x, y) = (x, y) E, for the 2 x 2 block that starts at E. */
static inline void times_pair(const pk_scalar *E, bool is_hermitian, pk_scalar *x, pk_scalar *y)
{
    pk_scalar first = pk_times(*x, E[0]) + pk_times(*y, E[1]);
    *y = pk_times(*x, pk_conjugate_if(is_hermitian, E[1])) + pk_times(*y, E[2]);
    *x = first;
}

static void eliminate_one(square A, int k, pk_scalar *D, pk_scalar *E, int *replaced)
{
    pivot_row u;
    D[0] = unless_tiny(diagonal_of(A, k), replaced);
    E[0] = inverse_of(D[0]);
    D[1] = E[1] = 0;
    take_row(A, k + 1, at(A, 0, k), A.stride, &u);
    for (int i = k + 1; i < A.width; i++) {
        pk_scalar l = pk_unless_negligible(pk_times(*at(A, i, k), E[0]));
        subtract_row(at(A, i, 0), l, &u, k + 1, i + 1);
        *at(A, i, k) = l;
    }
}

static void eliminate_two(square A, int k, pk_scalar *D, pk_scalar *E)
{
    pivot_row u[2];
    D[0] = diagonal_of(A, k);
    D[1] = *at(A, k + 1, k);
    D[2] = diagonal_of(A, k + 1);
    pk_scalar determinant = pk_times(D[0], D[2]) - pk_times(D[1], mirror(A, D[1]));
    pk_scalar inverse = inverse_of(A.is_hermitian ? __real__ determinant : determinant);
    E[0] = pk_times(D[2], inverse);
    E[1] = -pk_times(D[1], inverse);
    E[2] = pk_times(D[0], inverse);
    D[3] = E[3] = *at(A, k + 1, k) = 0;
    for (int c = 0; c < 2; c++)
        take_row(A, k + 2, at(A, 0, k + c), A.stride, &u[c]);
    for (int i = k + 2; i < A.width; i++) {
        pk_scalar l[2] = {*at(A, i, k), *at(A, i, k + 1)};
        times_pair(E, A.is_hermitian, &l[0], &l[1]);
        for (int c = 0; c < 2; c++)
            subtract_row(at(A, i, 0), l[c], &u[c], k + 2, i + 1);
        memcpy(at(A, i, k), l, sizeof l);
    }
}

int PK_VARIANT(bunch_kaufman)(const pk_work_block *block, const pk_diagonal_block *out)
{
    square A = {block->values, out->width, block->stride, block->is_hermitian};
    pk_scalar *D = out->D, *E = out->inverse;
    int replaced = 0;
    for (int k = 0, size; k < A.width; k += size) {
        size = choose_pivot(A, k, out->swaps);
        if (size == 1)
            eliminate_one(A, k, D + 2 * k, E + 2 * k, &replaced);
        else
            eliminate_two(A, k, D + 2 * k, E + 2 * k);
    }
    store_unit_triangle(A, out->L);
    return replaced;
}

/* Of a row that holds the real parts of `columns` scalars, and then their imaginary parts. */
static inline pk_scalar get(const pk_real *row, int columns, int c)
{
    return pk_narrow((pk_number){row[c], PK_COMPLEX ? row[columns + c] : 0});
}

static inline void put(pk_real *row, int columns, int c, pk_scalar value)
{
    row[(PK_REALS - 1) * columns + c] = __imag__ value;
    row[c] = __real__ value;
}

PK_SPECIALISED void divide(const pk_scalar *restrict E, int width, bool is_hermitian, int columns,
                           pk_real *restrict x)
{
    for (int k = 0; k < width; k++) {
        pk_real *own = x + k * PK_REALS * columns, *next = own + PK_REALS * columns;
        if (E[2 * k + 1] == 0) {
            for (int c = 0; c < columns; c++)
                put(own, columns, c, pk_times(get(own, columns, c), E[2 * k]));
            continue;
        }
        for (int c = 0; c < columns; c++) {
            pk_scalar first = get(own, columns, c), second = get(next, columns, c);
            times_pair(E + 2 * k, is_hermitian, &first, &second);
            put(own, columns, c, first);
            put(next, columns, c, second);
        }
        k++;
    }
}

/* For many rows, where every pivot is 1 x 1. Returns false if one is not. */
static bool scale_rows(const pk_scalar *E, int width, int64_t count, pk_scalar *restrict rows)
{
    pk_scalar diagonal[PK_WIDEST];
    for (int k = 0; k < width; k++) {
        if (E[2 * k + 1] != 0)
            return false;
        diagonal[k] = E[2 * k];
    }
    for (int64_t r = 0; r < count; r++, rows += width)
        for (int k = 0; k < width; k++)
            rows[k] = pk_times(rows[k], diagonal[k]);
    return true;
}

void PK_VARIANT(divide_by_pivots)(const pk_diagonal_block *pivots, int64_t count, int columns,
                                  void *x)
{
    int width = pivots->width;
    if (count > 1 && columns == 1 && scale_rows(pivots->inverse, width, count, x))
        return;
    for (int64_t r = 0; r < count; r++) {
        pk_real *own = (pk_real *)x + r * width * PK_REALS * columns;
        if (columns == 1)
            divide(pivots->inverse, width, pivots->is_hermitian, 1, own);
        else
            divide(pivots->inverse, width, pivots->is_hermitian, columns, own);
    }
}
