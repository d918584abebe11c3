/* Y = A X on multivectors, for each storage. A row of a multivector is a few SIMD registers, so an
 * entry of A costs one broadcast and no gather. */
#include "cpu/kernels/slices.h"
#include "cpu/kernels/variant.h"

enum {
    LANES = +PK_LANES < +PK_WIDTH ? +PK_LANES : +PK_WIDTH,
    PARTS = PK_WIDTH / LANES,
    ROW = PK_REALS * PK_WIDTH,              /* reals */
    TOGETHER = PK_REALS * PARTS > 2 ? 2 : 4 /* rows summed at once, to hide latency */
};

typedef pk_real lanes __attribute__((vector_size(LANES * sizeof(pk_real))));

/* The real parts of all columns, and then any imaginary ones. */
typedef struct {
    lanes part[PK_REALS * PARTS];
} row;

PK_SPECIALISED row load(const pk_real *multivector, int64_t i)
{
    row loaded;
    for (int k = 0; k < PK_REALS * PARTS; k++)
        memcpy(&loaded.part[k], multivector + i * ROW + k * LANES, sizeof(lanes));
    return loaded;
}

PK_SPECIALISED void store(pk_real *multivector, int64_t i, row value)
{
    for (int k = 0; k < PK_REALS * PARTS; k++)
        memcpy(multivector + i * ROW + k * LANES, &value.part[k], sizeof(lanes));
}

/* sum + a x */
PK_SPECIALISED row add_product(row sum, pk_scalar a, row x)
{
    for (int k = 0; k < PARTS; k++) {
#if PK_COMPLEX
        sum.part[k] += __real__ a * x.part[k] - __imag__ a * x.part[PARTS + k];
        sum.part[PARTS + k] += __real__ a * x.part[PARTS + k] + __imag__ a * x.part[k];
#else
        sum.part[k] += a * x.part[k];
#endif
    }
    return sum;
}

PK_SPECIALISED row add_sparse_row(row sum, const pk_csr *A, int64_t i, const pk_real *x)
{
    for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
        sum = add_product(sum, ((const pk_scalar *)A->values)[k], load(x, A->columns[k]));
    return sum;
}

void PK_VARIANT(multi_csr)(pk_range rows, const pk_csr *A, const void *x, void *y)
{
    for (int64_t i = rows.begin; i < rows.end; i++)
        store(y, i, add_sparse_row((row){0}, A, i, x));
}

void PK_VARIANT(multi_border)(pk_team *team, pk_range range, const pk_border *border, void *y)
{
    (void)team;
    for (int64_t k = range.begin; k < range.end; k++)
        store(y, border->rows[k],
              add_sparse_row(load(y, border->rows[k]), &border->outer, k, border->ghosts));
}

PK_SPECIALISED void multiply_slice(pk_slice_kind kind, int64_t width, const pk_scalar *values,
                                   const pk_real *x, pk_real *y)
{
    const void *offsets = values + width * HEIGHT;
    for (int first = 0; first < HEIGHT; first += TOGETHER) {
        row sums[TOGETHER] = {0};
        for (int64_t k = 0; k < width; k++) {
            /* In order, and spread over the passes. */
            pk_read_ahead((const char *)values + (first * width + k * TOGETHER) *
                                                     (int64_t)(sizeof *values + sizeof(int32_t)));
            for (int r = 0; r < TOGETHER; r++)
                sums[r] = add_product(sums[r], values[k * HEIGHT + first + r],
                                      load(x, offset_of(kind, offsets, k, first + r)));
        }
        for (int r = 0; r < TOGETHER; r++)
            store(y, first + r, sums[r]);
    }
}

void PK_VARIANT(multi_slices)(pk_range rows, const pk_slices *A, const void *x, void *y)
{
    for (int64_t i = rows.begin; i < rows.end; i += HEIGHT) {
        pk_slice slice = A->slices[(uint64_t)i / HEIGHT];
        const pk_scalar *values = (const void *)(A->records + (size_t)slice.record * PK_SLICE_UNIT);
        const pk_real *from = (const pk_real *)x + i * ROW;
        pk_real *to = (pk_real *)y + i * ROW;
        if (slice.kind == PK_SLICE_RUNS) {
            multiply_slice(PK_SLICE_RUNS, slice.width, values, from, to);
        } else if (slice.kind == PK_SLICE_NEAR) {
            multiply_slice(PK_SLICE_NEAR, slice.width, values, from, to);
        } else if (slice.kind == PK_SLICE_FAR) {
            multiply_slice(PK_SLICE_FAR, slice.width, values, from, to);
        } else {
            int64_t starts[HEIGHT + 1];
            pk_csr ragged = ragged_rows(pk_min(HEIGHT, rows.end - i), slice.width, values, starts);
            PK_VARIANT(multi_csr)((pk_range){0, ragged.rows}, &ragged, from, to);
        }
    }
}

PK_SPECIALISED void multiply_dense(int count, const pk_dense *A, int64_t i, const pk_real *x,
                                   pk_real *y)
{
    const pk_scalar *values = (const pk_scalar *)A->values + i * A->cols;
    row sums[TOGETHER] = {0};
    for (int64_t j = 0; j < A->cols; j++)
        for (int r = 0; r < count; r++)
            sums[r] = add_product(sums[r], values[r * A->cols + j], load(x, j));
    for (int r = 0; r < count; r++)
        store(y, i + r, sums[r]);
}

void PK_VARIANT(multi_dense)(pk_team *team, pk_range rows, const pk_dense *A, const void *x,
                             void *y)
{
    (void)team;
    int64_t i = rows.begin;
    for (; i + TOGETHER <= rows.end; i += TOGETHER)
        multiply_dense(TOGETHER, A, i, x, y);
    for (; i < rows.end; i++)
        multiply_dense(1, A, i, x, y);
}

#if !PK_COMPLEX
void PK_VARIANT(multi_diagonals)(pk_range rows, const pk_diagonals *A, const void *x, void *y)
{
    const pk_diagonals copy = *A; /* which no store to y can change */
    for (int64_t i = rows.begin; i < rows.end; i++) {
        const pk_real *values = (const pk_real *)copy.values + i;
        row sum = add_product((row){0}, *values, load(x, i));
        for (int k = 1; k < copy.count; k++) {
            int64_t offset = copy.offsets[k];
            values += copy.stride;
            if (i >= offset)
                sum = add_product(sum, *values, load(x, i - offset));
            if (i + offset < copy.n)
                sum = add_product(sum, values[offset], load(x, i + offset));
        }
        store(y, i, sum);
    }
}

/* Y_J += B^T X_I */
PK_SPECIALISED void add_transposed(int size, const pk_real *block, const row *own, pk_real *y,
                                   int64_t first)
{
    for (int c = 0; c < size; c++) {
        row sum = load(y, first + c);
        for (int r = 0; r < size; r++)
            sum = add_product(sum, block[r * size + c], own[r]);
        store(y, first + c, sum);
    }
}

/* As in blocks.c: a node past the window only adds its mirror images inside it. */
PK_SPECIALISED void multiply_node(int size, bool inside, pk_blocks A, int64_t node, pk_range mine,
                                  const pk_real *restrict x, pk_real *restrict y)
{
    row own[3], sums[3] = {0};
    for (int r = 0; r < size; r++)
        own[r] = load(x, node * size + r);
    for (int64_t k = A.offsets[node]; k < A.offsets[node + 1]; k++) {
        const pk_real *block = (const pk_real *)A.values + k * size * size;
        int64_t column = A.columns[k];
        pk_read_ahead(block);
        for (int c = 0; inside && c < size; c++)
            for (int r = 0; r < size; r++)
                sums[r] = add_product(sums[r], block[r * size + c], load(x, column * size + c));
        if (column >= mine.begin && column < (inside ? node : mine.end))
            add_transposed(size, block, own, y, column * size);
    }
    for (int r = 0; inside && r < size; r++)
        store(y, node * size + r, sums[r]);
}

PK_SPECIALISED void multiply_blocks(int size, pk_range rows, pk_range window, pk_blocks A,
                                    const pk_real *x, pk_real *y)
{
    pk_range mine = {window.begin / size, window.end / size};
    int64_t node = rows.begin / size;
    for (; node < pk_min(rows.end / size, mine.end); node++)
        multiply_node(size, true, A, node, mine, x, y);
    for (; node < rows.end / size; node++)
        multiply_node(size, false, A, node, mine, x, y);
}

void PK_VARIANT(multi_blocks)(pk_range rows, pk_range window, const pk_blocks *A, const void *x,
                              void *y)
{
    if (A->size == 3)
        multiply_blocks(3, rows, window, *A, x, y);
    else
        multiply_blocks(2, rows, window, *A, x, y);
}

/* As in half.c. */
static void multiply_half_chunk(const pk_half *A, int64_t first_row, pk_range window,
                                const pk_real *restrict x, pk_real *restrict y)
{
    const pk_half_chunk *chunk = &A->chunks[first_row / PK_CHUNK];
    const pk_real *values = (const pk_real *)A->values + chunk->values;
    bool inside = first_row < window.end;
    for (int64_t i = first_row; inside && i < pk_min(A->n, first_row + PK_CHUNK); i++)
        store(y, i, add_product((row){0}, ((const pk_real *)A->diagonal)[i], load(x, i)));
    for (int64_t place = 0, start = 0; place < PK_CHUNK; place++) {
        int64_t i = first_row + chunk->rows[place];
        int64_t end = start + (int64_t)PK_HALF_HEIGHT * chunk->widths[place / PK_HALF_HEIGHT];
        row own = load(x, i), sum = {0};
        for (int64_t k = start + place % PK_HALF_HEIGHT; k < end; k += PK_HALF_HEIGHT) {
            int64_t j = chunk->first_column +
                        (int64_t)pk_half_column(chunk->is_near, A->columns + chunk->columns, k);
            if (inside)
                sum = add_product(sum, values[k], load(x, j));
            if (j >= window.begin && j < window.end)
                store(y, j, add_product(load(y, j), values[k], own));
        }
        if (inside)
            store(y, i, add_product(load(y, i), 1, sum));
        start = place % PK_HALF_HEIGHT == PK_HALF_HEIGHT - 1 ? end : start;
    }
}

void PK_VARIANT(multi_half)(pk_range rows, pk_range window, const pk_half *A, const void *x,
                            void *y)
{
    for (int64_t i = rows.begin; i < rows.end; i += PK_CHUNK)
        if (A->chunks[i / PK_CHUNK].first_column < window.end)
            multiply_half_chunk(A, i, window, x, y);
}
#endif
