/* The dense steps of a Cholesky factor. Nearly all their flops are in `multiply`.
 *
 * Rows of L are read where they lie, and results are subtracted where they belong, so only the
 * short side of a product is ever packed. */
#include "cpu/kernels/variant.h"

#include <math.h>

#if !PK_COMPLEX
enum { HEIGHT = 6, TILE = 2 * PK_LANES }; /* 12 sums, 2 columns and a factor: 15 registers */

/* Smaller entries of L become zero: their products would be subnormal, which is slow. */
static const pk_real NEGLIGIBLE = (pk_real)(PK_SINGLE ? 0x1p-60 : 0x1p-500);

/* Up to TILE rows of a source, transposed. */
typedef struct {
    int source, count;
    int column; /* of the block, where its lanes start */
    bool is_narrow, is_scattered;
} tile;

/* sum[r] = the sum over k < depth of rows[r][k] packed[k] */
PK_SPECIALISED void multiply(int vectors, const pk_real *const rows[HEIGHT], const pk_real *packed,
                             int depth, pk_simd sum[HEIGHT][2])
{
    for (int r = 0; r < HEIGHT; r++)
        sum[r][0] = sum[r][1] = (pk_simd){0};
#ifdef __clang__
#pragma unroll 2
#else
#pragma GCC unroll 2
#endif
    for (int64_t k = 0; k < depth; k++, packed += TILE) {
        pk_simd left = pk_load(packed), right = pk_load(packed + PK_LANES);
        for (int r = 0; r < HEIGHT; r++) {
            sum[r][0] += rows[r][k] * left;
            if (vectors == 2)
                sum[r][1] += rows[r][k] * right;
        }
    }
}

PK_SPECIALISED void subtract_tile(int vectors, const pk_real *const rows[HEIGHT],
                                  const pk_real *packed, int depth, pk_real *const out[HEIGHT],
                                  int column)
{
    pk_simd sum[HEIGHT][2];
    multiply(vectors, rows, packed, depth, sum);
    for (int r = 0; r < HEIGHT; r++)
        for (int v = 0; v < vectors; v++) {
            pk_real *to = out[r] + column + v * PK_LANES;
            pk_store(to, pk_load(to) - sum[r][v]);
        }
}

static void subtract_scattered(const pk_real *const rows[HEIGHT], const pk_real *packed, int depth,
                               pk_real *const out[HEIGHT], const int32_t *columns, int count,
                               int32_t first)
{
    pk_simd sum[HEIGHT][2];
    pk_real lanes[HEIGHT][TILE];
    multiply(2, rows, packed, depth, sum);
    for (int r = 0; r < HEIGHT; r++)
        for (int v = 0; v < 2; v++)
            pk_store(lanes[r] + v * PK_LANES, sum[r][v]);
    for (int lane = 0; lane < count; lane++)
        for (int r = 0; r < HEIGHT; r++)
            out[r][columns[lane] - first] -= lanes[r][lane];
}

static void clear_tile(pk_real *packed, int depth)
{
    for (int k = 0; k < 2 * depth; k++)
        pk_store(packed + k * PK_LANES, (pk_simd){0});
}

static void pack_row(const pk_real *row, int depth, pk_real *lane)
{
    for (int64_t k = 0; k < depth; k++)
        lane[k * TILE] = row[k];
}

/* A tile's lanes are consecutive columns of the block, with zeros where the source has none. Where
 * that would waste more flops than a scatter costs, they are consecutive rows of the source. */
static int pack(const pk_work_block *block, const pk_supernode_block *source, tile *tiles)
{
    int depth = source->width, total = (int)source->count, made = 0;
    for (int at = 0; at < total; at += tiles[made++].count) {
        const int32_t *columns = source->rows + at;
        int most = (int)pk_min(TILE, total - at), count = 1;
        int start = (int)pk_min(columns[0] - block->first, block->stride - TILE);
        while (count < most && columns[count] - block->first < start + TILE)
            count++;
        bool scatters = (most - count) * (depth + 4) > 2 * count * TILE;
        count = scatters ? most : count;
        tiles[made] = (tile){.source = at,
                             .count = count,
                             .column = start,
                             .is_narrow = columns[count - 1] - block->first < start + PK_LANES,
                             .is_scattered = scatters};
        pk_real *packed = (pk_real *)block->packed + made * depth * TILE;
        if (count < TILE)
            clear_tile(packed, depth);
        for (int k = 0; k < count; k++)
            pack_row((const pk_real *)source->values + (at + k) * depth, depth,
                     packed + (scatters ? k : columns[k] - block->first - start));
    }
    return made;
}

void PK_VARIANT(supernode_update)(const pk_work_block *block, const pk_supernode_block *rows,
                                  const pk_supernode_block *columns)
{
    tile tiles[PK_WIDEST / TILE + 1];
    pk_real spare[PK_WIDEST]; /* for the rows past the last */
    int count = pack(block, columns, tiles), depth = rows->width;
    if (rows->count % HEIGHT)
        memset(spare, 0, (size_t)block->stride * sizeof *spare);
    for (int64_t i = 0; i < rows->count; i += HEIGHT) {
        const pk_real *in[HEIGHT];
        pk_real *out[HEIGHT];
        for (int r = 0; r < HEIGHT; r++) {
            int64_t row = pk_min(i + r, rows->count - 1);
            in[r] = (const pk_real *)rows->values + row * depth;
            out[r] = (pk_real *)block->values + block->place[rows->rows[row]] * block->stride;
            out[r] = row == i + r ? out[r] : spare;
        }
        int32_t last = rows->rows[pk_min(i + HEIGHT, rows->count) - 1];
        const char *ahead = (const char *)(in[0] + HEIGHT * depth);
        for (int t = 0; t < count && columns->rows[tiles[t].source] <= last; t++) {
            const pk_real *packed = (const pk_real *)block->packed + t * depth * TILE;
            for (int line = 0; line < HEIGHT; line++, ahead += 64)
                __builtin_prefetch(ahead);
            if (tiles[t].is_scattered)
                subtract_scattered(in, packed, depth, out, columns->rows + tiles[t].source,
                                   tiles[t].count, block->first);
            else if (tiles[t].is_narrow)
                subtract_tile(1, in, packed, depth, out, tiles[t].column);
            else
                subtract_tile(2, in, packed, depth, out, tiles[t].column);
        }
    }
}

/* One tile of columns, on the rows of a block. */
typedef struct {
    int first, count;
    pk_real *triangle; /* its diagonal block, in L */
    int width, stride;
} strip;

/* Subtract the product of the rows' and the triangle's earlier columns. */
static void update_strip(strip s, const pk_real *L, int64_t rows, pk_real *work, pk_real *packed)
{
    pk_real spare[TILE] = {0};
    if (s.count < TILE)
        clear_tile(packed, s.first);
    for (int j = 0; j < s.count; j++)
        pack_row(s.triangle + j * s.width - s.first, s.first, packed + j);
    for (int64_t i = 0; i < rows; i += HEIGHT) {
        const pk_real *in[HEIGHT];
        pk_real *out[HEIGHT];
        for (int r = 0; r < HEIGHT; r++) {
            in[r] = L + pk_min(i + r, rows - 1) * s.width;
            out[r] = i + r < rows ? work + (i + r) * s.stride + s.first : spare;
        }
        subtract_tile(2, in, packed, s.first, out, 0);
    }
}

/* Returns the column of a fatal pivot, or -1. */
static int factor_triangle(strip s, const pk_real *work, pk_pivoting pivoting)
{
    for (int i = 0; i < s.count; i++, work += s.stride) {
        pk_real *row = s.triangle + i * s.width, pivot = work[i];
        for (int j = 0; j < i; j++) {
            const pk_real *other = s.triangle + j * s.width;
            pk_real rest = work[j];
            for (int k = 0; k < j; k++)
                rest -= row[k] * other[k];
            rest *= other[j];
            row[j] = fabs(rest) < NEGLIGIBLE ? 0 : rest;
            pivot -= row[j] * row[j];
        }
        if (!(pivot > (s.first + i + 2 < s.width ? pivoting.least : pivoting.least_last)))
            return s.first + i;
        *pivoting.has_replaced |= pivot <= pivoting.least;
        row[i] = pivot > pivoting.least ? (pk_real)(1 / sqrt(pivot)) : 1;
        for (int j = i + 1; s.first + j < s.width; j++)
            row[j] = 0;
    }
    return -1;
}

static inline pk_simd without_negligible(pk_simd x)
{
    __typeof__(x < 0) is_small = (x < NEGLIGIBLE) & (x > -NEGLIGIBLE);
    return (pk_simd)((__typeof__(is_small))x & ~is_small);
}

/* L = work T^-T, with a row in each lane. A short last group repeats the last row. */
static void solve_strip(strip s, const pk_real *work, int64_t rows, pk_real *L)
{
    for (int64_t i = 0; i < rows; i += PK_LANES) {
        int64_t at[PK_LANES];
        for (int lane = 0; lane < PK_LANES; lane++)
            at[lane] = pk_min(i + lane, rows - 1);
        pk_simd x[TILE];
        for (int j = 0; j < s.count; j++) {
            const pk_real *row = s.triangle + j * s.width;
            pk_simd rest = {0};
            for (int lane = 0; lane < PK_LANES; lane++)
                rest[lane] = work[at[lane] * s.stride + j];
            for (int k = 0; k < j; k++)
                rest -= row[k] * x[k];
            x[j] = rest = without_negligible(rest * row[j]);
            for (int lane = 0; lane < PK_LANES; lane++)
                L[at[lane] * s.width + j] = rest[lane];
        }
    }
}

int PK_VARIANT(supernode_finish)(const pk_work_block *block, void *diagonal,
                                 const pk_supernode_block *rows, pk_pivoting pivoting)
{
    int width = rows->width, stride = block->stride;
    pk_real *L = rows->values, *work = block->values;
    bool has_diagonal = L == diagonal;
    for (int first = 0; first < width; first += TILE) {
        strip s = {first, (int)pk_min(TILE, width - first),
                   (pk_real *)diagonal + first * width + first, width, stride};
        int64_t top = has_diagonal ? first : 0;
        if (first > 0)
            update_strip(s, L + top * width, rows->count - top, work + top * stride, block->packed);
        if (has_diagonal) {
            int fatal = factor_triangle(s, work + top * stride + first, pivoting);
            if (fatal >= 0)
                return fatal;
            top += s.count;
        }
        solve_strip(s, work + top * stride + first, rows->count - top, L + top * width + first);
    }
    return -1;
}

int PK_VARIANT(supernode_stride)(int width)
{
    return (width + TILE - 1) / TILE * TILE;
}
#endif
