// What the threads of a warp or a block do together. Sums have a fixed order.
enum : unsigned { WHOLE_WARP = 0xffffffff };

PK_INLINE long long thread_index()
{
    return (long long)blockIdx.x * blockDim.x + threadIdx.x;
}

PK_INLINE long long thread_count()
{
    return (long long)gridDim.x * blockDim.x;
}

// Every lane gets the total.
template <typename part> PK_INLINE part warp_sum_part(part value)
{
    for (int distance = PK_WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

template <typename number> PK_INLINE number warp_sum(number value)
{
    return make<number>(warp_sum_part(re(value)), PK_COMPLEX ? warp_sum_part(im(value)) : 0);
}

// Thread 0 gets the totals. A barrier must come between two calls.
PK_INLINE void block_sum(double sums[2])
{
    __shared__ double of_warp[PK_BLOCK / PK_WARP][2];
    for (int k = 0; k < 2; k++) {
        sums[k] = warp_sum_part(sums[k]);
        if (threadIdx.x % PK_WARP == 0)
            of_warp[threadIdx.x / PK_WARP][k] = sums[k];
    }
    __syncthreads(); // every warp has written
    if (threadIdx.x < PK_WARP)
        for (int k = 0; k < 2; k++)
            sums[k] =
                warp_sum_part(threadIdx.x < blockDim.x / PK_WARP ? of_warp[threadIdx.x][k] : 0);
}

PK_INLINE void store_partials(pk_partials *partials, double sums[2])
{
    block_sum(sums);
    if (threadIdx.x == 0) {
        partials->sum[blockIdx.x][0] = sums[0];
        partials->sum[blockIdx.x][1] = sums[1];
    }
}
