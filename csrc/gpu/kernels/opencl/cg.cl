// The vector steps of CG, on reals.
typedef union {
    pk_state state;
    pk_cg_scalars named;
} scalars;

// What a step needs of the scalars.
typedef struct {
    real deferred_p, deferred_q, beta;
    int halt, needs_direction;
} coefficients;

typedef struct {
    global const pk_stored_state *from;
    global pk_stored_state *to;
    global pk_double *log;
    global const pk_partials *partials;
} prologue_buffers;

PK_INLINE bool has_halted(global const pk_stored_state *stored)
{
    return stored && stored->progress.halt;
}

PK_INLINE void read_state(pk_stored_state from, pk_state *to)
{
    to->progress.halt = from.progress.halt;
    to->progress.steps = from.progress.steps;
    to->progress.phase = from.progress.phase;
    to->progress.indefinite = from.progress.indefinite;
    to->progress.rr = read_wide(from.progress.rr);
    to->progress.target = read_wide(from.progress.target);
    for (int k = 0; k < PK_OWN_SCALARS; k++)
        to->own[k] = read_wide(from.own[k]);
}

PK_INLINE void write_state(const pk_state *from, global pk_stored_state *to)
{
    to->progress.halt = from->progress.halt;
    to->progress.steps = from->progress.steps;
    to->progress.phase = from->progress.phase;
    to->progress.indefinite = from->progress.indefinite;
    to->progress.rr = written(total_of(from->progress.rr));
    to->progress.target = written(total_of(from->progress.target));
    for (int k = 0; k < PK_OWN_SCALARS; k++)
        to->own[k] = written(total_of(from->own[k]));
}

// The rule logs to private memory, since a pointer keeps to one address space.
PK_INLINE void apply_rule(pk_cg_scalars *s, int rule, totals sums, global pk_double *log)
{
    const pk_widest sum[2] = {rounded(sums.first), rounded(sums.second)};
    const int earlier = s->progress.steps;
    pk_step taken = {0, 0, 0};
    s->progress.steps = 0;
    s->progress.log = &taken;
    pk_cg_apply_rule(s, (pk_cg_rule)rule, sum);
    if (s->progress.steps > 0 && get_group_id(0) == 0) {
        log[3 * earlier] = written(total_of(taken.rr));
        log[3 * earlier + 1] = written(total_of(taken.alpha));
        log[3 * earlier + 2] = written(total_of(taken.beta));
    }
    s->progress.steps += earlier;
}

PK_INLINE void run_prologue(const pk_prologue *prologue, prologue_buffers in, local totals *shared,
                            local coefficients *out)
{
    totals sums = no_totals();
    for (int block = ITEM; in.partials && block < prologue->blocks; block += GROUP_SIZE) {
        sums.first = plus(sums.first, read_total(in.partials->sum[block][0]));
        sums.second = plus(sums.second, read_total(in.partials->sum[block][1]));
    }
    sum_group(shared, sums);
    if (ITEM == 0) {
        scalars s;
        read_state(in.from ? *in.from : prologue->given, &s.state);
        if (in.partials)
            apply_rule(&s.named, prologue->rule, shared[0], in.log);
        if (get_group_id(0) == 0)
            write_state(&s.state, in.to);
        out->deferred_p = s.named.deferred_p;
        out->deferred_q = s.named.deferred_q;
        out->beta = s.named.beta;
        out->halt = s.named.progress.halt;
        out->needs_direction = pk_cg_needs_direction(&s.named);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Only a kernel may declare local memory. This gives it `shared`, and the coefficients in `c`.
#define PROLOGUE                                                                                   \
    local totals shared[PK_GROUP];                                                                 \
    local coefficients c;                                                                          \
    const prologue_buffers in = {NESTED(pk_stored_state, from, prologue.from),                     \
                                 NESTED(pk_stored_state, to, prologue.to),                         \
                                 NESTED(pk_double, steps, prologue.given.progress.log),            \
                                 NESTED(pk_partials, sums, prologue.partials)};                    \
    run_prologue(&a.prologue, in, shared, &c)

// x += deferred_p p; p = z + beta p
KERNEL(direction)
{
    PROLOGUE;
    global const real *z = FIELD(real, z), *inverse_diagonal = FIELD(real, inverse_diagonal);
    global real *x = FIELD(real, x), *p = FIELD(real, p);
    const real alpha = c.deferred_p, beta = c.beta;
    const long n = c.needs_direction ? a.n : 0;
    FOR_EACH (i, n) {
        const real old = p[i];
        x[i] += alpha * old;
        p[i] = (inverse_diagonal ? inverse_diagonal[i] : 1) * z[i] + beta * old;
    }
}

// r -= deferred_q q; r.r and r.(inverse_diagonal r)
KERNEL(residual)
{
    PROLOGUE;
    global const real *q = FIELD(real, q), *inverse_diagonal = FIELD(real, inverse_diagonal);
    global real *r = FIELD(real, r);
    const real alpha = c.deferred_q;
    const long n = c.halt ? 0 : a.n;
    totals sums = no_totals();
    FOR_EACH (i, n) {
        const real entry = r[i] - alpha * (q ? q[i] : 0);
        r[i] = entry;
        sums.first = plus(sums.first, product_of(entry, entry));
        sums.second = plus(sums.second,
                           product_of(entry, (inverse_diagonal ? inverse_diagonal[i] : 1) * entry));
    }
    store_partials(FIELD(pk_partials, partials), shared, sums);
}

// A pending rule that no other kernel will apply.
KERNEL(rule)
{
    PROLOGUE;
}
