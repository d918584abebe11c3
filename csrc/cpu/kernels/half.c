/* y = A x on the lower half of a symmetric matrix; see core/formats.h.
 *
 * y_i = the sum over j <= i of a_ij x_j, and y_j += a_ij x_i for j < i. A thread writes only in its
 * window, so it also visits the later rows that reach back into it. */
#include "cpu/kernels/variant.h"

#if !PK_COMPLEX
enum { HEIGHT = PK_HALF_HEIGHT };
typedef pk_real quad __attribute__((vector_size(HEIGHT * sizeof(pk_real))));

/* Both ends of the band move forward, but too unevenly for the hardware to follow. */
static inline void read_vectors_ahead(int slice, const pk_real *first_x, const pk_real *first_y,
                                      const pk_real *own_y, const pk_real *diagonal)
{
    if (slice % 2)
        return;
    __builtin_prefetch(first_x + 4 * PK_CHUNK + slice * HEIGHT);
    __builtin_prefetch(first_y + 4 * PK_CHUNK + slice * HEIGHT);
    __builtin_prefetch(own_y + 2 * PK_CHUNK + slice * HEIGHT);
    __builtin_prefetch(diagonal + 2 * PK_CHUNK + slice * HEIGHT);
}

/* A chunk is `inside` if it is the window's, and `checked` if it has columns outside that. */
PK_SPECIALISED void multiply_chunk(bool is_near, bool inside, bool checked, const pk_half *A,
                                   int64_t first_row, pk_range window, const pk_real *restrict x,
                                   pk_real *restrict y)
{
    const pk_half_chunk *chunk = &A->chunks[first_row / PK_CHUNK];
    const pk_real *values = (const pk_real *)A->values + chunk->values;
    const pk_real *diagonal = (const pk_real *)A->diagonal + first_row;
    const char *columns = A->columns + chunk->columns;
    const pk_real *from = x + chunk->first_column;
    pk_real *to = y + chunk->first_column, ignored[HEIGHT] = {0};
    uint64_t least = (uint64_t)(window.begin - chunk->first_column);
    uint64_t span = (uint64_t)(window.end - window.begin);
    for (int64_t i = first_row; inside && i < pk_min(A->n, first_row + PK_CHUNK); i++)
        y[i] = diagonal[i - first_row] * x[i];
    for (int line = 0; line < 4; line++)
        __builtin_prefetch((const char *)(chunk + 2) + 64 * line);
    for (int slice = 0; slice < PK_HALF_SLICES; slice++) {
        read_vectors_ahead(slice, from, to, y + first_row, diagonal);
        const uint8_t *rows = chunk->rows + slice * HEIGHT;
        const pk_real *own_x = x + first_row;
        quad own = {own_x[rows[0]], own_x[rows[1]], own_x[rows[2]], own_x[rows[3]]}, sum = {0}, a;
        for (int32_t left = chunk->widths[slice]; left > 0; left--) {
            uint64_t j[HEIGHT];
            for (int lane = 0; lane < HEIGHT; lane++)
                j[lane] = pk_half_column(is_near, columns, lane);
            pk_read_ahead(values);
            __builtin_prefetch(columns + 768);
            memcpy(&a, values, sizeof a);
            if (inside)
                sum += a * (quad){from[j[0]], from[j[1]], from[j[2]], from[j[3]]};
            quad mirrored = a * own;
            for (int lane = 0; lane < HEIGHT; lane++)
                *(!checked || j[lane] - least < span ? to + j[lane] : ignored + lane) +=
                    mirrored[lane];
            values += HEIGHT;
            columns += HEIGHT * (is_near ? 2 : 4);
        }
        for (int lane = 0; inside && lane < HEIGHT; lane++)
            y[first_row + rows[lane]] += sum[lane];
    }
}

PK_SPECIALISED void multiply_in_window(bool is_near, const pk_half *A, int64_t first_row,
                                       pk_range window, const pk_real *x, pk_real *y)
{
    int64_t first_column = A->chunks[first_row / PK_CHUNK].first_column;
    if (first_row < window.end && first_column >= window.begin)
        multiply_chunk(is_near, true, false, A, first_row, window, x, y);
    else if (first_row < window.end)
        multiply_chunk(is_near, true, true, A, first_row, window, x, y);
    else if (first_column < window.end)
        multiply_chunk(is_near, false, true, A, first_row, window, x, y);
}

void PK_VARIANT(half)(pk_range rows, pk_range window, const pk_half *A, const void *x, void *y)
{
    for (int64_t i = rows.begin; i < rows.end; i += PK_CHUNK)
        if (A->chunks[i / PK_CHUNK].is_near)
            multiply_in_window(true, A, i, window, x, y);
        else
            multiply_in_window(false, A, i, window, x, y);
}
#endif
