// Kernels on multivectors; see core/multivector.h. Neighbouring threads take the columns of one
// row, so they share each entry of A and read one stretch of x. A thread keeps to one column.
PK_INLINE int own_column()
{
    return threadIdx.x % PK_WIDTH;
}

PK_INLINE void store_column_partials(pk_column_partials *partials, double first, double second)
{
    __shared__ double of_warp[PK_BLOCK / PK_WARP][2 * PK_WIDTH];
    for (int distance = PK_WARP / 2; distance >= PK_WIDTH; distance /= 2) {
        first += __shfl_xor_sync(WHOLE_WARP, first, distance);
        second += __shfl_xor_sync(WHOLE_WARP, second, distance);
    }
    if (threadIdx.x % PK_WARP < PK_WIDTH) {
        of_warp[threadIdx.x / PK_WARP][own_column()] = first;
        of_warp[threadIdx.x / PK_WARP][PK_WIDTH + own_column()] = second;
    }
    __syncthreads();
    if (threadIdx.x < 2 * PK_WIDTH) {
        double total = 0;
        for (unsigned warp = 0; warp < blockDim.x / PK_WARP; warp++)
            total += of_warp[warp][threadIdx.x];
        partials->sum[blockIdx.x][threadIdx.x] = total;
    }
}

PK_INLINE real weight_of(const pk_multi_step_args &a, long long i)
{
    return a.inverse_diagonal ? ((const real *)a.inverse_diagonal)[i / PK_WIDTH] : 1;
}

PK_KERNEL(multi_direction)
{
    const real alpha = a.columns.deferred_p[own_column()], beta = a.columns.beta[own_column()];
    const real updates_p = a.columns.updates_p[own_column()];
    real *x = (real *)a.x, *p = (real *)a.p;
    for (long long i = thread_index(); i < a.n; i += thread_count()) {
        real old = p[i], z = weight_of(a, i) * ((const real *)a.z)[i];
        x[i] += alpha * old;
        p[i] = updates_p * z + beta * old;
    }
}

PK_KERNEL(multi_residual)
{
    const real alpha = a.columns.deferred_q[own_column()];
    double rr = 0, rz = 0;
    for (long long i = thread_index(); i < a.n; i += thread_count()) {
        real r = ((real *)a.r)[i] -= alpha * ((const real *)a.q)[i];
        rr += (double)r * r;
        rz += (double)r * (weight_of(a, i) * r);
    }
    store_column_partials(a.partials, rr, rz);
}

PK_KERNEL(multi_dots)
{
    double xy = 0, yy = 0;
    for (long long i = thread_index(); i < a.n; i += thread_count()) {
        double y = ((const real *)a.y)[i];
        xy += ((const real *)a.x)[i] * y;
        yy += y * y;
    }
    store_column_partials(a.partials, xy, yy);
}

enum { MULTI_ROW = (PK_COMPLEX ? 2 : 1) * PK_WIDTH }; // reals

PK_INLINE scalar column_entry(const void *multivector, long long row)
{
    const real *entry = (const real *)multivector + row * MULTI_ROW + own_column();
    return make<scalar>(entry[0], PK_COMPLEX ? entry[PK_WIDTH] : 0);
}

PK_INLINE void set_column_entry(void *multivector, long long row, scalar value)
{
    real *entry = (real *)multivector + row * MULTI_ROW + own_column();
    entry[0] = re(value);
    if (PK_COMPLEX)
        entry[PK_WIDTH] = im(value);
}

// Row `first + r`, of the slice that begins at `first`.
PK_INLINE scalar slice_row(const pk_slices_args &a, long long first, int r)
{
    const pk_slice slice = a.slices[first / PK_WARP];
    const scalar *values = (const scalar *)(a.records + (long long)slice.record * PK_SLICE_UNIT);
    scalar sum = {};
    if (slice.kind == PK_SLICE_RAGGED) {
        const int *offsets = (const int *)(values + slice.width), *lengths = offsets + slice.width;
        int begin = 0;
        for (int row = 0; row < r; row++)
            begin += lengths[row];
        for (int k = begin; k < begin + lengths[r]; k++)
            sum = sum + values[k] * column_entry(a.x, first + offsets[k]);
        return sum;
    }
    const void *offsets = values + (long long)slice.width * PK_WARP;
#pragma unroll 2
    for (int k = 0; k < (int)slice.width; k++) {
        long long at = (long long)k * PK_WARP + r;
        int offset = slice.kind == PK_SLICE_RUNS   ? ((const int *)offsets)[k] + r
                     : slice.kind == PK_SLICE_NEAR ? ((const short *)offsets)[at]
                                                   : ((const int *)offsets)[at];
        sum = sum + values[at] * column_entry(a.x, first + offset);
    }
    return sum;
}

PK_KERNEL(multi_slices)
{
    for (long long i = thread_index() / PK_WIDTH; i < a.rows; i += thread_count() / PK_WIDTH)
        set_column_entry(a.y, i, slice_row(a, i - i % PK_WARP, i % PK_WARP));
}

PK_KERNEL(multi_dense)
{
    for (long long i = thread_index() / PK_WIDTH; i < a.rows; i += thread_count() / PK_WIDTH) {
        const scalar *row = (const scalar *)a.values + i * a.cols;
        scalar sum = {};
#pragma unroll 4
        for (long long j = 0; j < a.cols; j++)
            sum = sum + row[j] * column_entry(a.x, j);
        set_column_entry(a.y, i, sum);
    }
}

PK_KERNEL(multi_border)
{
    const pk_rows_args &A = a.outer;
    for (long long i = thread_index() / PK_WIDTH; i < a.count; i += thread_count() / PK_WIDTH) {
        scalar sum = column_entry(a.y, a.rows[i]);
#pragma unroll 1
        for (long long k = A.offsets[i]; k < A.offsets[i + 1]; k++)
            sum = sum + ((const scalar *)A.values)[k] * column_entry(A.x, A.columns[k]);
        set_column_entry(a.y, a.rows[i], sum);
    }
}
