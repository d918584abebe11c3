/* The dense steps of a supernodal factor. Nearly all their flops are in `multiply`.
 *
 * Rows of L are read where they lie, and results are subtracted where they belong, so only the
 * short side of a product is ever packed. That side holds each complex b as b and i b, which the
 * two parts of the other factor multiply, so the inner loop is real (Van Zee, 2020). */
#include "cpu/kernels/variant.h"

#include <math.h>

enum {
    HEIGHT = 6, /* 12 sums, 2 columns and a factor: 15 registers */
    TILE = 2 * PK_LANES / PK_REALS,
    LINE = PK_REALS * TILE, /* of a packed tile, for each step in depth */
};

/* Up to TILE rows of a source, transposed. */
typedef struct {
    int source, count;
    int column; /* of the block, where its lanes start */
    bool is_narrow, is_scattered;
} tile;

/* A scalar in each lane, with the parts apart. */
typedef struct {
    pk_simd part[PK_REALS];
} lanes;

static inline lanes plus_product(lanes sum, pk_scalar a, lanes x)
{
    PK_ADD_PRODUCT(sum.part, __real__ a, __imag__ a, x.part);
    return sum;
}

/* sum[r] = the sum over k < depth of rows[r][k] packed[k] */
PK_SPECIALISED void multiply(int vectors, const pk_scalar *const rows[HEIGHT],
                             const pk_scalar *packed, int depth, pk_simd sum[HEIGHT][2])
{
    for (int r = 0; r < HEIGHT; r++)
        sum[r][0] = sum[r][1] = (pk_simd){0};
#ifdef __clang__
#pragma unroll 2
#else
#pragma GCC unroll 2
#endif
    for (int64_t k = 0; k < (int64_t)PK_REALS * depth; k++, packed += TILE) {
        pk_simd left = pk_load((const pk_real *)packed);
        pk_simd right = pk_load((const pk_real *)packed + PK_LANES);
        for (int r = 0; r < HEIGHT; r++) {
            sum[r][0] += ((const pk_real *)rows[r])[k] * left;
            if (vectors == 2)
                sum[r][1] += ((const pk_real *)rows[r])[k] * right;
        }
    }
}

PK_SPECIALISED void subtract_tile(int vectors, const pk_scalar *const rows[HEIGHT],
                                  const pk_scalar *packed, int depth, pk_scalar *const out[HEIGHT],
                                  int column)
{
    pk_simd sum[HEIGHT][2];
    multiply(vectors, rows, packed, depth, sum);
    for (int r = 0; r < HEIGHT; r++)
        for (int v = 0; v < vectors; v++) {
            pk_real *to = (pk_real *)(out[r] + column) + v * PK_LANES;
            pk_store(to, pk_load(to) - sum[r][v]);
        }
}

static void subtract_scattered(const pk_scalar *const rows[HEIGHT], const pk_scalar *packed,
                               int depth, pk_scalar *const out[HEIGHT], const int32_t *columns,
                               int count, int32_t first)
{
    pk_simd sum[HEIGHT][2];
    pk_scalar sums[HEIGHT][TILE];
    multiply(2, rows, packed, depth, sum);
    for (int r = 0; r < HEIGHT; r++)
        for (int v = 0; v < 2; v++)
            pk_store((pk_real *)sums[r] + v * PK_LANES, sum[r][v]);
    for (int lane = 0; lane < count; lane++)
        for (int r = 0; r < HEIGHT; r++)
            out[r][columns[lane] - first] -= sums[r][lane];
}

static void clear_tile(pk_scalar *packed, int depth)
{
    for (int k = 0; k < 2 * PK_REALS * depth; k++)
        pk_store((pk_real *)packed + k * PK_LANES, (pk_simd){0});
}

static void pack_row(const pk_scalar *row, int depth, bool conjugates, pk_scalar *lane)
{
    for (int64_t k = 0; k < depth; k++) {
        lane[k * LINE] = pk_conjugate_if(conjugates, row[k]);
        if (PK_COMPLEX)
            lane[k * LINE + TILE] = pk_times_i(lane[k * LINE]);
    }
}

/* One vector of a packed line. To multiply (b, i b) by d is to multiply these lanes by conj(d). */
static inline lanes load_line(const pk_real *from)
{
    lanes b;
    for (int p = 0; p < PK_REALS; p++)
        b.part[p] = pk_load(from + 2 * p * PK_LANES);
    return b;
}

static inline void store_line(pk_real *to, lanes b)
{
    for (int p = 0; p < PK_REALS; p++)
        pk_store(to + 2 * p * PK_LANES, b.part[p]);
}

/* packed = D packed */
static void weigh_tile(pk_scalar *packed, int depth, const pk_scalar *D, bool is_hermitian)
{
    for (int k = 0; k < depth; k += 1 + (D[2 * k + 1] != 0))
        for (int v = 0; v < 2; v++) {
            pk_real *own = (pk_real *)(packed + k * LINE) + v * PK_LANES;
            pk_real *next = own + PK_REALS * LINE;
            lanes b = load_line(own), none = {{{0}}};
            lanes first = plus_product(none, pk_conjugate_if(true, D[2 * k]), b);
            if (D[2 * k + 1] != 0) {
                lanes c = load_line(next);
                lanes second = plus_product(none, pk_conjugate_if(true, D[2 * k + 1]), b);
                first = plus_product(first, pk_conjugate_if(!is_hermitian, D[2 * k + 1]), c);
                store_line(next, plus_product(second, pk_conjugate_if(true, D[2 * k + 2]), c));
            }
            store_line(own, first);
        }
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
        bool scatters = (most - count) * (PK_REALS * depth + 4) > 2 * count * TILE;
        count = scatters ? most : count;
        tiles[made] = (tile){.source = at,
                             .count = count,
                             .column = start,
                             .is_narrow = columns[count - 1] - block->first < start + TILE / 2,
                             .is_scattered = scatters};
        pk_scalar *packed = (pk_scalar *)block->packed + made * depth * LINE;
        if (count < TILE)
            clear_tile(packed, depth);
        for (int k = 0; k < count; k++)
            pack_row((const pk_scalar *)source->values + (at + k) * depth, depth,
                     block->is_hermitian,
                     packed + (scatters ? k : columns[k] - block->first - start));
        if (source->D)
            weigh_tile(packed, depth, source->D, block->is_hermitian);
    }
    return made;
}

void PK_VARIANT(supernode_update)(const pk_work_block *block, const pk_supernode_block *rows,
                                  const pk_supernode_block *columns)
{
    tile tiles[PK_WIDEST / TILE + 1];
    pk_scalar spare[PK_WIDEST]; /* for the rows past the last */
    int count = pack(block, columns, tiles), depth = rows->width;
    if (rows->count % HEIGHT)
        memset(spare, 0, (size_t)block->stride * sizeof *spare);
    for (int64_t i = 0; i < rows->count; i += HEIGHT) {
        const pk_scalar *in[HEIGHT];
        pk_scalar *out[HEIGHT];
        for (int r = 0; r < HEIGHT; r++) {
            int64_t row = pk_min(i + r, rows->count - 1);
            in[r] = (const pk_scalar *)rows->values + row * depth;
            out[r] = (pk_scalar *)block->values + block->place[rows->rows[row]] * block->stride;
            out[r] = row == i + r ? out[r] : spare;
        }
        int32_t last = rows->rows[pk_min(i + HEIGHT, rows->count) - 1];
        const char *ahead = (const char *)(in[0] + HEIGHT * depth);
        for (int t = 0; t < count && columns->rows[tiles[t].source] <= last; t++) {
            const pk_scalar *packed = (const pk_scalar *)block->packed + t * depth * LINE;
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
    pk_scalar *triangle; /* its diagonal block, in L */
    int width, stride;
    bool conjugates; /* the triangle's entries */
} strip;

/* Subtract the product of the rows' and the triangle's earlier columns. */
static void update_strip(strip s, const pk_scalar *L, int64_t rows, pk_scalar *work,
                         pk_scalar *packed)
{
    pk_scalar spare[TILE] = {0};
    if (s.count < TILE)
        clear_tile(packed, s.first);
    for (int j = 0; j < s.count; j++)
        pack_row(s.triangle + j * s.width - s.first, s.first, s.conjugates, packed + j);
    for (int64_t i = 0; i < rows; i += HEIGHT) {
        const pk_scalar *in[HEIGHT];
        pk_scalar *out[HEIGHT];
        for (int r = 0; r < HEIGHT; r++) {
            in[r] = L + pk_min(i + r, rows - 1) * s.width;
            out[r] = i + r < rows ? work + (i + r) * s.stride + s.first : spare;
        }
        subtract_tile(2, in, packed, s.first, out, 0);
    }
}

/* By Cholesky's method. Returns the column of a fatal pivot, or -1. */
static int factor_triangle(strip s, const pk_scalar *work, pk_pivoting pivoting)
{
    for (int i = 0; i < s.count; i++, work += s.stride) {
        pk_scalar *row = s.triangle + i * s.width;
        pk_real pivot = __real__ work[i];
        for (int j = 0; j < i; j++) {
            const pk_scalar *other = s.triangle + j * s.width;
            pk_scalar rest = work[j];
            for (int k = 0; k < j; k++)
                rest -= pk_times(row[k], pk_conjugate_if(true, other[k]));
            row[j] = pk_unless_negligible(rest * __real__ other[j]);
            pivot -= __real__ pk_times(row[j], pk_conjugate_if(true, row[j]));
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
    __typeof__(x < 0) is_small = (x < PK_NEGLIGIBLE) & (x > -PK_NEGLIGIBLE);
    return (pk_simd)((__typeof__(is_small))x & ~is_small);
}

/* L = work T^-T, with a row in each lane. A short last group repeats the last row. */
static void solve_strip(strip s, const pk_scalar *work, int64_t rows, pk_scalar *L)
{
    for (int64_t i = 0; i < rows; i += PK_LANES) {
        int64_t at[PK_LANES];
        for (int lane = 0; lane < PK_LANES; lane++)
            at[lane] = pk_min(i + lane, rows - 1);
        lanes x[TILE];
        for (int j = 0; j < s.count; j++) {
            const pk_scalar *row = s.triangle + j * s.width;
            lanes rest = {{{0}}};
            for (int p = 0; p < PK_REALS; p++)
                for (int lane = 0; lane < PK_LANES; lane++)
                    rest.part[p][lane] = ((const pk_real *)&work[at[lane] * s.stride + j])[p];
            for (int k = 0; k < j; k++)
                rest = plus_product(rest, -pk_conjugate_if(s.conjugates, row[k]), x[k]);
            rest = plus_product((lanes){{{0}}}, row[j], rest);
            for (int p = 0; p < PK_REALS; p++) {
                pk_simd solved = x[j].part[p] = without_negligible(rest.part[p]);
                for (int lane = 0; lane < PK_LANES; lane++)
                    ((pk_real *)&L[at[lane] * s.width + j])[p] = solved[lane];
            }
        }
    }
}

int PK_VARIANT(supernode_finish)(const pk_work_block *block, void *diagonal,
                                 const pk_supernode_block *rows, pk_pivoting pivoting)
{
    int width = rows->width, stride = block->stride;
    pk_scalar *L = rows->values, *work = block->values;
    bool has_diagonal = L == diagonal;
    for (int first = 0; first < width; first += TILE) {
        strip s = {first,
                   (int)pk_min(TILE, width - first),
                   (pk_scalar *)diagonal + first * width + first,
                   width,
                   stride,
                   block->is_hermitian};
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
