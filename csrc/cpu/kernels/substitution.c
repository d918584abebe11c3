/* Solves with a supernode of L. The vectors are in double whatever L's type, and have one
 * column or a multiple of PK_WIDTH. A row of complex ones has all its real parts first. A row of L
 * may be read a little past its end, where the values are finite. */
#include "cpu/kernels/variant.h"

enum { STEP = PK_SIMD_BYTES / sizeof(double), GROUP = 4, HEIGHT = 6, DEPTH = 32 };
enum {
    VECTORS = PK_SIMD_BYTES < 64 && !PK_COMPLEX ? 2 : 1
}; /* in a row of a tile, which has HEIGHT */

static inline pk_wide load_widened(const pk_real *from)
{
    pk_wide lanes = {0};
    for (int lane = 0; lane < STEP; lane++)
        lanes[lane] = from[lane];
    return lanes;
}

static inline pk_wide load(const double *from)
{
    pk_wide lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

static inline void store(double *to, pk_wide lanes)
{
    memcpy(to, &lanes, sizeof lanes);
}

static inline double total(pk_wide lanes)
{
    double even = lanes[0], odd = lanes[1];
    for (int lane = 2; lane < STEP; lane += 2) {
        even += lanes[lane];
        odd += lanes[lane + 1];
    }
    return even + odd;
}

/* The rows of L that are taken together, from the i-th. Past the last, that is repeated. */
static inline void point_at_rows(const pk_supernode_block *L, int64_t i, const pk_real *rows[GROUP])
{
    for (int r = 0; r < GROUP; r++)
        rows[r] = (const pk_real *)L->values + pk_min(i + r, L->count - 1) * PK_REALS * L->width;
}

/* Four rows go side by side, so a reading ahead of one of them must cover four times as much. */
static inline void read_ahead(const pk_real *first_row, int j)
{
    pk_read_ahead(first_row + GROUP * j);
    if (GROUP * STEP * sizeof(pk_real) > 64)
        pk_read_ahead(first_row + GROUP * j + 64 / sizeof(pk_real));
}

/* Each part of a product is that of the row's reals with own's, rearranged: re(l x) = (l.re, l.im)
 * . (x.re, -x.im), and im(l x) = (l.re, l.im) . (x.im, x.re). */
static void forward_one(const pk_supernode_block *L, const double *own, double *y, int32_t first)
{
    int reals = PK_REALS * L->width;
    double padded[PK_REALS][PK_REALS * PK_WIDEST + STEP];
    for (int p = 0; p < PK_REALS; p++) {
        for (int j = 0; j < reals; j++)
            padded[p][j] = j % PK_REALS > p ? -own[j] : own[j ^ p];
        store(padded[p] + reals, (pk_wide){0});
    }
    for (int64_t i = 0; i < L->count; i += GROUP) {
        const pk_real *rows[GROUP];
        point_at_rows(L, i, rows);
        for (int p = 0; p < PK_REALS; p++) {
            pk_wide sum[GROUP] = {{0}};
            for (int j = 0; j < reals; j += STEP) {
                read_ahead(rows[0], j);
                for (int r = 0; r < GROUP; r++)
                    sum[r] += load_widened(rows[r] + j) * load(padded[p] + j);
            }
            for (int r = 0; r < GROUP; r++)
                if (i + r < L->count)
                    y[(int64_t)PK_REALS * (L->rows[i + r] - first) + p] -= total(sum[r]);
        }
    }
}

/* STEP columns of a row of vectors. */
typedef struct {
    pk_wide part[PK_REALS];
} piece;

static inline piece load_piece(const double *from, int64_t columns)
{
    piece x;
    for (int p = 0; p < PK_REALS; p++)
        x.part[p] = load(from + p * columns);
    return x;
}

static inline piece plus_product(piece sum, pk_scalar a, piece x)
{
    PK_ADD_PRODUCT(sum.part, (double)__real__ a, (double)__imag__ a, x.part);
    return sum;
}

/* Up to HEIGHT rows of a matrix a, with a(r, k) = rows[r][k step]; and those of a product. */
typedef struct {
    const pk_scalar *rows[HEIGHT];
    double *out[HEIGHT];
    int count;
} slab;

/* out[r] -= the sum over k < depth of a(r, k) x[index[k]], on rows of `columns` values. With no
 * index, x's rows are taken as they come. Nearly all the flops of a wide solve are here. */
PK_SPECIALISED void subtract_product(const slab *a, int64_t step, int depth, const double *x,
                                     const int32_t *index, int64_t columns)
{
    for (int c = 0; c < columns; c += VECTORS * STEP) {
        piece sum[HEIGHT][VECTORS] = {{{{{0}}}}};
        for (int64_t k = 0; k < depth; k++) {
            const double *row = x + (index ? index[k] : k) * PK_REALS * columns + c;
            for (int r = 0; r < HEIGHT; r++)
                for (int v = 0; v < VECTORS; v++)
                    sum[r][v] = plus_product(sum[r][v], a->rows[r][k * step],
                                             load_piece(row + v * STEP, columns));
        }
        for (int r = 0; r < HEIGHT; r++)
            for (int v = 0; v < VECTORS && r < a->count; v++)
                for (int p = 0; p < PK_REALS; p++) {
                    double *to = a->out[r] + p * columns + c + v * STEP;
                    store(to, load(to) - sum[r][v].part[p]);
                }
    }
}

/* Its rows start `apart` scalars from each other, and go to consecutive rows of `out`. Past the
 * last of the `left`, that is repeated. */
static inline slab slab_at(const pk_scalar *first, int64_t apart, int64_t left, double *out,
                           int64_t columns)
{
    slab a = {.count = (int)pk_min(HEIGHT, left)};
    for (int r = 0; r < HEIGHT; r++) {
        a.rows[r] = first + pk_min(r, left - 1) * apart;
        a.out[r] = out + pk_min(r, left - 1) * PK_REALS * columns;
    }
    return a;
}

static inline void prefetch_stretch(const pk_scalar *from, int64_t count)
{
    for (int64_t k = 0; k < count; k += 64 / sizeof *from)
        __builtin_prefetch(from + k);
}

static void forward_wide(const pk_supernode_block *L, int columns, const double *own, double *y,
                         int32_t first)
{
    for (int64_t i = 0; i < L->count; i += HEIGHT) {
        slab a = slab_at((const pk_scalar *)L->values + i * L->width, L->width, L->count - i, y, 0);
        for (int r = 0; r < a.count; r++)
            a.out[r] += (int64_t)(L->rows[i + r] - first) * PK_REALS * columns;
        prefetch_stretch(a.rows[0] + HEIGHT * L->width, HEIGHT * L->width);
        subtract_product(&a, 1, L->width, own, NULL, columns);
    }
}

void PK_VARIANT(forward_rows)(const pk_supernode_block *L, int columns, const double *own,
                              double *y, int32_t first)
{
    columns == 1 ? forward_one(L, own, y, first) : forward_wide(L, columns, own, y, first);
}

/* sum[p] has the products of the rows' reals with part p of y. */
static void backward_one(const pk_supernode_block *L, const double *y, double *own)
{
    int reals = PK_REALS * L->width;
    pk_wide sum[PK_REALS][PK_REALS * PK_WIDEST / STEP];
    for (int p = 0; p < PK_REALS; p++)
        for (int j = 0; j < reals; j += STEP)
            sum[p][j / STEP] = (pk_wide){0};
    for (int64_t i = 0; i < L->count; i += GROUP) {
        const pk_real *rows[GROUP];
        double factor[PK_REALS][GROUP];
        point_at_rows(L, i, rows);
        for (int p = 0; p < PK_REALS; p++)
            for (int r = 0; r < GROUP; r++)
                factor[p][r] = i + r < L->count ? y[(int64_t)PK_REALS * L->rows[i + r] + p] : 0;
        for (int j = 0; j < reals; j += STEP) {
            read_ahead(rows[0], j);
            for (int p = 0; p < PK_REALS; p++) {
                pk_wide terms = factor[p][0] * load_widened(rows[0] + j);
                for (int r = 1; r < GROUP; r++)
                    terms += factor[p][r] * load_widened(rows[r] + j);
                sum[p][j / STEP] += terms;
            }
        }
    }
    for (int j = 0; j < reals; j++) {
        own[j] -= sum[0][j / STEP][j % STEP];
        if (PK_COMPLEX)
            own[j] -= (j % 2 ? 1 : -1) * sum[PK_REALS - 1][j / STEP][(j ^ 1) % STEP];
    }
}

/* L is read down its columns, so only DEPTH rows at a time: they stay in the first-level cache. */
static void backward_wide(const pk_supernode_block *L, int columns, const double *y, double *own)
{
    for (int64_t i = 0; i < L->count; i += DEPTH) {
        const pk_scalar *rows = (const pk_scalar *)L->values + i * L->width;
        for (int64_t j = 0; j < L->width; j += HEIGHT) {
            slab a = slab_at(rows + j, 1, L->width - j, own + j * PK_REALS * columns, columns);
            prefetch_stretch(rows + DEPTH * (L->width + j), DEPTH * a.count);
            subtract_product(&a, L->width, (int)pk_min(DEPTH, L->count - i), y, L->rows + i,
                             columns);
        }
    }
}

void PK_VARIANT(backward_rows)(const pk_supernode_block *L, int columns, const double *y,
                               double *own)
{
    columns == 1 ? backward_one(L, y, own) : backward_wide(L, columns, y, own);
}

/* By columns of T or of its transpose, so that no sum waits for the one before. */
PK_SPECIALISED void triangle_one(const pk_scalar *T, int width, bool transposed,
                                 double *restrict own)
{
    for (int step = 0; step < width; step++) {
        int j = transposed ? width - 1 - step : step;
        double solved[PK_REALS] = {0};
        pk_scalar t = T[j * width + j];
        PK_ADD_PRODUCT(solved, __real__ t, __imag__ t, own + PK_REALS * j);
        memcpy(own + PK_REALS * j, solved, sizeof solved);
        for (int i = transposed ? 0 : j + 1; i < (transposed ? j : width); i++) {
            t = -(transposed ? T[j * width + i] : T[i * width + j]);
            PK_ADD_PRODUCT(own + PK_REALS * i, __real__ t, __imag__ t, solved);
        }
    }
}

/* HEIGHT rows at a time lose the product with all that is solved, and are then solved in turn. */
PK_SPECIALISED void triangle_wide(const pk_scalar *T, int width, int64_t columns, bool transposed,
                                  double *own)
{
    int across = transposed ? width : 1, down = transposed ? 1 : width;
    int64_t row = PK_REALS * columns;
    for (int done = 0; done < width; done += HEIGHT) {
        int count = (int)pk_min(HEIGHT, width - done);
        int top = transposed ? width - done - count : done, solved = transposed ? width - done : 0;
        if (done > 0) {
            slab a =
                slab_at(T + top * down + solved * across, down, count, own + top * row, columns);
            subtract_product(&a, across, done, own + solved * row, NULL, columns);
        }
        for (int step = 0; step < count; step++) {
            int i = transposed ? top + count - 1 - step : top + step,
                from = transposed ? i + 1 : top;
            for (int c = 0; c < columns; c += STEP) {
                piece rest = load_piece(own + i * row + c, columns);
                for (int j = from; j < from + step; j++)
                    rest = plus_product(rest, -T[i * down + j * across],
                                        load_piece(own + j * row + c, columns));
                rest = plus_product((piece){{{0}}}, T[i * width + i], rest);
                for (int p = 0; p < PK_REALS; p++)
                    store(own + i * row + p * columns + c, rest.part[p]);
            }
        }
    }
}

void PK_VARIANT(triangle)(const void *T, int width, int columns, bool transposed, double *own)
{
    for (int i = 0; width > 16 && i < width; i++) /* it is not read in order */
        prefetch_stretch((const pk_scalar *)T + i * width, i + 1);
    if (columns > 1)
        triangle_wide(T, width, columns, transposed, own);
    else if (transposed)
        triangle_one(T, width, true, own);
    else
        triangle_one(T, width, false, own);
}
