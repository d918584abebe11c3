// y = A x, and y = b - A x summed in double. `total` is the type of the sums.

// Padding is zero, and must stay so against an infinite x.
template <typename total> PK_INLINE total add_product(total sum, scalar value, scalar x)
{
    return re(value) != 0 || im(value) != 0 ? sum + as<total>(value) * as<total>(x) : sum;
}

template <bool streamed, typename item> PK_INLINE item read(const item *from)
{
    return streamed ? load_once(from) : *from;
}

// A thread for each row, so that the warp reads whole columns of the slice. Several columns are
// asked for before the first is used.
template <typename total, bool streamed, pk_slice_kind kind, typename offset>
PK_INLINE total multiply_columns(int width, const scalar *values, const scalar *x, int lane)
{
    enum { AT_ONCE = sizeof(scalar) > 8 ? 2 : 4 };
    const offset *offsets = (const offset *)(values + (long long)width * PK_WARP);
    total sum = {};
    for (int k = 0; k < width; k += AT_ONCE) {
        scalar entries[AT_ONCE];
        int places[AT_ONCE];
        for (int u = 0; u < AT_ONCE; u++) {
            int column = k + u < width ? k + u : k;
            long long at = (long long)column * PK_WARP + lane;
            places[u] =
                kind == PK_SLICE_RUNS ? offsets[column] + lane : read<streamed>(offsets + at);
            entries[u] = k + u < width ? read<streamed>(values + at) : scalar{};
        }
        for (int u = 0; u < AT_ONCE; u++)
            sum = add_product(sum, entries[u], x[places[u]]);
    }
    return sum;
}

// A thread for each short row; then the whole warp for each long one.
template <typename total>
PK_INLINE total multiply_ragged(int width, int height, const scalar *values, const scalar *x,
                                int lane)
{
    const int *offsets = (const int *)(values + width), *lengths = offsets + width;
    total mine = {};
    int begin = 0, my_begin = 0, my_end = 0;
    for (int row = 0; row < height; row++) {
        int end = begin + lengths[row];
        if (end - begin > PK_WARP) {
            total sum = {};
#pragma unroll 4
            for (int k = begin + lane; k < end; k += PK_WARP)
                sum = add_product(sum, values[k], x[offsets[k]]);
            sum = warp_sum(sum);
            mine = row == lane ? sum : mine;
        } else if (row == lane) {
            my_begin = begin, my_end = end;
        }
        begin = end;
    }
    for (int k = my_begin; k < my_end; k++)
        mine = add_product(mine, values[k], x[offsets[k]]);
    return mine;
}

// Returns this thread's part of x.y.
template <typename total, bool streamed> PK_INLINE double multiply_slices(const pk_slices_args &a)
{
    const int lane = threadIdx.x % PK_WARP;
    double dot = 0;
    long long first = thread_index() - lane;
    pk_slice next = first < a.rows ? a.slices[first / PK_WARP] : pk_slice{};
    for (; first < a.rows; first += thread_count()) {
        const pk_slice slice = next;
        if (first + thread_count() < a.rows)
            next = a.slices[(first + thread_count()) / PK_WARP];
        const scalar *values =
            (const scalar *)(a.records + (long long)slice.record * PK_SLICE_UNIT);
        const scalar *x = (const scalar *)a.x + first;
        const int width = slice.width,
                  height = a.rows - first < PK_WARP ? a.rows - first : +PK_WARP;
        total sum;
        if (slice.kind == PK_SLICE_RUNS)
            sum = multiply_columns<total, streamed, PK_SLICE_RUNS, int>(width, values, x, lane);
        else if (slice.kind == PK_SLICE_NEAR)
            sum = multiply_columns<total, streamed, PK_SLICE_NEAR, short>(width, values, x, lane);
        else if (slice.kind == PK_SLICE_FAR)
            sum = multiply_columns<total, streamed, PK_SLICE_FAR, int>(width, values, x, lane);
        else
            sum = multiply_ragged<total>(width, height, values, x, lane);
        if (lane >= height)
            continue;
        if (a.b)
            sum = as<total>(((const scalar *)a.b)[first + lane]) - sum;
        ((scalar *)a.y)[first + lane] = as<scalar>(sum);
        if (a.partials)
            dot += real_product(x[lane], as<scalar>(sum));
    }
    return dot;
}

template <bool streamed> PK_INLINE void multiply_and_dot(const pk_slices_args &a)
{
    if (a.state && a.state->progress.halt)
        return;
    double sums[2] = {multiply_slices<scalar, streamed>(a), 0};
    if (a.partials)
        store_partials(a.partials, sums);
}

PK_KERNEL(slices)
{
    multiply_and_dot<false>(a);
}

PK_KERNEL(streamed_slices)
{
    multiply_and_dot<true>(a);
}

PK_KERNEL(slices_residual)
{
    multiply_slices<wide, false>(a);
}

template <typename total> PK_INLINE total dense_row(const pk_dense_args &a, long long i, int lane)
{
    const scalar *row = (const scalar *)a.values + i * a.cols, *x = (const scalar *)a.x;
    total sum = {};
#pragma unroll 4
    for (long long j = lane; j < a.cols; j += PK_WARP)
        sum = sum + as<total>(row[j]) * as<total>(x[j]);
    return warp_sum(sum);
}

// A warp for each row.
PK_KERNEL(dense)
{
    const int lane = threadIdx.x % PK_WARP;
    for (long long i = thread_index() / PK_WARP; i < a.rows; i += thread_count() / PK_WARP) {
        scalar y =
            a.b ? as<scalar>(as<wide>(((const scalar *)a.b)[i]) - dense_row<wide>(a, i, lane))
                : dense_row<scalar>(a, i, lane);
        if (lane == 0)
            ((scalar *)a.y)[i] = y;
    }
}

PK_INLINE wide sparse_row(const pk_rows_args &A, long long i)
{
    wide sum = {};
    for (long long k = A.offsets[i]; k < A.offsets[i + 1]; k++)
        sum = add_product(sum, ((const scalar *)A.values)[k], ((const scalar *)A.x)[A.columns[k]]);
    return sum;
}

PK_KERNEL(border)
{
    for (long long k = thread_index(); k < a.count; k += thread_count()) {
        scalar *y = (scalar *)a.y + a.rows[k];
        wide outer = sparse_row(a.outer, k);
        if (a.b)
            *y = as<scalar>(as<wide>(((const scalar *)a.b)[a.rows[k]]) - sparse_row(a.inner, k) -
                            outer);
        else
            *y = as<scalar>(as<wide>(*y) + outer);
    }
}
