// The vector steps of CG, on reals. A thread asks for its first entries before
// it works out the scalars, so that the two waits overlap.
enum { IN_FLIGHT = 4 }; // entries of each vector

PK_INLINE const pk_cg_scalars &load_scalars(const pk_prologue &prologue)
{
    __shared__ union {
        pk_state state;
        pk_cg_scalars cg;
    } s;
    double sums[2] = {0, 0};
    if (threadIdx.x == 0) {
        if (prologue.from)
            s.state = *prologue.from;
        else
            s.state = prologue.given;
    }
    if (prologue.partials) {
        for (int block = threadIdx.x; block < prologue.blocks; block += blockDim.x) {
            sums[0] += prologue.partials->sum[block][0];
            sums[1] += prologue.partials->sum[block][1];
        }
        block_sum(sums);
    }
    if (threadIdx.x == 0) {
        if (blockIdx.x > 0)
            s.cg.progress.log = nullptr;
        if (prologue.partials)
            pk_cg_apply_rule(&s.cg, (pk_cg_rule)prologue.rule, sums);
        if (blockIdx.x == 0)
            *prologue.to = s.state;
    }
    __syncthreads();
    return s.cg;
}

struct entries {
    real at[IN_FLIGHT];
};

// Entries first, first + stride, ...; `otherwise` past the end, or with no vector.
PK_INLINE entries load(const void *vector, long long first, long long n, real otherwise = 0)
{
    entries loaded;
    for (int k = 0; k < IN_FLIGHT; k++) {
        long long i = first + k * thread_count();
        loaded.at[k] = vector && i < n ? ((const real *)vector)[i] : otherwise;
    }
    return loaded;
}

PK_INLINE void store(void *vector, long long first, long long n, const entries &values)
{
    for (int k = 0; k < IN_FLIGHT; k++)
        if (first + k * thread_count() < n)
            ((real *)vector)[first + k * thread_count()] = values.at[k];
}

// x += deferred_p p; p = z + beta p
PK_KERNEL(direction)
{
    long long i = thread_index();
    entries z = load(a.z, i, a.n), p = load(a.p, i, a.n);
    const pk_cg_scalars &s = load_scalars(a.prologue);
    const real alpha = (real)s.deferred_p, beta = (real)s.beta;
    while (pk_cg_needs_direction(&s) && i < a.n) {
        entries x = load(a.x, i, a.n), weight = load(a.inverse_diagonal, i, a.n, 1);
        for (int k = 0; k < IN_FLIGHT; k++) {
            x.at[k] += alpha * p.at[k];
            p.at[k] = weight.at[k] * z.at[k] + beta * p.at[k];
        }
        store(a.x, i, a.n, x);
        store(a.p, i, a.n, p);
        i += IN_FLIGHT * thread_count();
        z = load(a.z, i, a.n), p = load(a.p, i, a.n);
    }
}

// r -= deferred_q q; r.r and r.(inverse_diagonal r)
PK_KERNEL(residual)
{
    long long i = thread_index();
    entries r = load(a.r, i, a.n), q = load(a.q, i, a.n);
    const pk_cg_scalars &s = load_scalars(a.prologue);
    const real alpha = (real)s.deferred_q;
    double sums[2] = {0, 0};
    while (!s.progress.halt && i < a.n) {
        entries weight = load(a.inverse_diagonal, i, a.n, 1);
        for (int k = 0; k < IN_FLIGHT; k++) {
            r.at[k] -= alpha * q.at[k];
            sums[0] += (double)r.at[k] * r.at[k];
            sums[1] += (double)r.at[k] * (weight.at[k] * r.at[k]);
        }
        store(a.r, i, a.n, r);
        i += IN_FLIGHT * thread_count();
        r = load(a.r, i, a.n), q = load(a.q, i, a.n);
    }
    store_partials(a.partials, sums);
}

// A pending rule that no other kernel will apply.
PK_KERNEL(rule)
{
    load_scalars(a.prologue);
}
