/* Solves with a supernode of L. The vectors are in double whatever L's type, and have 1 or
 * PK_WIDTH columns. A row of L may be read a little past its end, where the values are finite. */
#include "cpu/kernels/variant.h"

#if !PK_COMPLEX
enum { STEP = PK_SIMD_BYTES / sizeof(double), GROUP = 4, ROW_VECTORS = PK_WIDTH / STEP };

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
        rows[r] = (const pk_real *)L->values + pk_min(i + r, L->count - 1) * L->width;
}

/* Four rows go side by side, so a reading ahead of one of them must cover four times as much. */
static inline void read_ahead(const pk_real *first_row, int j)
{
    pk_read_ahead(first_row + GROUP * j);
    if (GROUP * STEP * sizeof(pk_real) > 64)
        pk_read_ahead(first_row + GROUP * j + 64 / sizeof(pk_real));
}

static void forward_one(const pk_supernode_block *L, const double *own, double *y, int32_t first)
{
    double padded[PK_WIDEST + STEP];
    for (int j = 0; j < L->width; j++)
        padded[j] = own[j];
    store(padded + L->width, (pk_wide){0});
    for (int64_t i = 0; i < L->count; i += GROUP) {
        const pk_real *rows[GROUP];
        pk_wide sum[GROUP] = {{0}};
        point_at_rows(L, i, rows);
        for (int j = 0; j < L->width; j += STEP) {
            read_ahead(rows[0], j);
            for (int r = 0; r < GROUP; r++)
                sum[r] += load_widened(rows[r] + j) * load(padded + j);
        }
        for (int r = 0; r < GROUP; r++)
            if (i + r < L->count)
                y[L->rows[i + r] - first] -= total(sum[r]);
    }
}

static void forward_multivector(const pk_supernode_block *L, const double *own, double *y,
                                int32_t first)
{
    for (int64_t i = 0; i < L->count; i += GROUP) {
        const pk_real *rows[GROUP];
        pk_wide sum[GROUP][ROW_VECTORS] = {{{0}}};
        point_at_rows(L, i, rows);
        for (int j = 0; j < L->width; j++)
            for (int r = 0; r < GROUP; r++)
                for (int v = 0; v < ROW_VECTORS; v++)
                    sum[r][v] += (double)rows[r][j] * load(own + j * PK_WIDTH + v * STEP);
        for (int r = 0; r < GROUP && i + r < L->count; r++)
            for (int v = 0; v < ROW_VECTORS; v++) {
                double *to = y + (int64_t)(L->rows[i + r] - first) * PK_WIDTH + v * STEP;
                store(to, load(to) - sum[r][v]);
            }
    }
}

void PK_VARIANT(forward_rows)(const pk_supernode_block *L, int columns, const double *own,
                              double *y, int32_t first)
{
    (columns == 1 ? forward_one : forward_multivector)(L, own, y, first);
}

static void backward_one(const pk_supernode_block *L, const double *y, double *own)
{
    pk_wide sum[PK_WIDEST / STEP];
    for (int j = 0; j < L->width; j += STEP)
        sum[j / STEP] = (pk_wide){0};
    for (int64_t i = 0; i < L->count; i += GROUP) {
        const pk_real *rows[GROUP];
        double factor[GROUP];
        point_at_rows(L, i, rows);
        for (int r = 0; r < GROUP; r++)
            factor[r] = i + r < L->count ? y[L->rows[i + r]] : 0;
        for (int j = 0; j < L->width; j += STEP) {
            read_ahead(rows[0], j);
            pk_wide terms = factor[0] * load_widened(rows[0] + j);
            for (int r = 1; r < GROUP; r++)
                terms += factor[r] * load_widened(rows[r] + j);
            sum[j / STEP] += terms;
        }
    }
    for (int j = 0; j < L->width; j++)
        own[j] -= sum[j / STEP][j % STEP];
}

static void backward_multivector(const pk_supernode_block *L, const double *y, double *own)
{
    for (int64_t i = 0; i < L->count; i += GROUP) {
        const pk_real *rows[GROUP];
        pk_wide factor[GROUP][ROW_VECTORS] = {{{0}}};
        point_at_rows(L, i, rows);
        for (int r = 0; r < GROUP && i + r < L->count; r++)
            for (int v = 0; v < ROW_VECTORS; v++)
                factor[r][v] = load(y + (int64_t)L->rows[i + r] * PK_WIDTH + v * STEP);
        for (int j = 0; j < L->width; j++)
            for (int v = 0; v < ROW_VECTORS; v++) {
                pk_wide rest = load(own + j * PK_WIDTH + v * STEP);
                for (int r = 0; r < GROUP; r++)
                    rest -= (double)rows[r][j] * factor[r][v];
                store(own + j * PK_WIDTH + v * STEP, rest);
            }
    }
}

void PK_VARIANT(backward_rows)(const pk_supernode_block *L, int columns, const double *y,
                               double *own)
{
    (columns == 1 ? backward_one : backward_multivector)(L, y, own);
}

/* By columns of T or of its transpose, so that no sum waits for the one before. */
PK_SPECIALISED void solve_triangle(const pk_real *T, int width, int columns, bool transposed,
                                   double *restrict own)
{
    for (int step = 0; step < width; step++) {
        int j = transposed ? width - 1 - step : step;
        double solved[PK_WIDTH];
        for (int c = 0; c < columns; c++)
            solved[c] = own[j * columns + c] *= T[j * width + j];
        for (int i = transposed ? 0 : j + 1; i < (transposed ? j : width); i++)
            for (int c = 0; c < columns; c++)
                own[i * columns + c] -=
                    (transposed ? T[j * width + i] : T[i * width + j]) * solved[c];
    }
}

void PK_VARIANT(triangle)(const void *T, int width, int columns, bool transposed, double *own)
{
    for (int i = 0; width > 16 && i < width; i++) /* it is not read in order */
        for (int j = 0; j <= i; j += 64 / sizeof(pk_real))
            __builtin_prefetch((const pk_real *)T + i * width + j);
    if (columns > 1)
        solve_triangle(T, width, PK_WIDTH, transposed, own);
    else if (transposed)
        solve_triangle(T, width, 1, true, own);
    else
        solve_triangle(T, width, 1, false, own);
}
#endif
