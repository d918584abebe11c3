/* A team's operations on the vectors of one column, for methods that have no kernels of their own.
 * Each thread keeps to its own rows, and a product waits for the others. */
#ifndef PK_ALGEBRA_H
#define PK_ALGEBRA_H

#include "krylov/method.h"

#include <complex.h>
#include <math.h>

typedef struct {
    pk_team *team;
    const pk_krylov *k;
    const pk_kernels *kernels;
    pk_range rows;
    pk_progress *progress;
} pk_algebra;

static inline pk_algebra pk_algebra_of(pk_team *team, const pk_krylov *k, pk_state *state)
{
    return (pk_algebra){team, k, pk_kernels_of(team, k->A->type), pk_team_share(team, k->A->rows),
                        &state->progress};
}

/* a / b. C's own quotient calls a library routine. */
static inline double complex pk_over(double complex a, double complex b)
{
    return a * (conj(b) / cabs(b)) / cabs(b);
}

/* y += a x */
static inline void pk_add(const pk_algebra *on, double complex a, const void *x, void *y)
{
    on->kernels->axpy(on->team, on->rows, (pk_number){creal(a), cimag(a)}, x, y);
}

/* y = a x */
static inline void pk_assign(const pk_algebra *on, double complex a, const void *x, void *y)
{
    on->kernels->map(on->team, on->rows, PK_MULTIPLY, pk_vector_operand(x),
                     pk_constant_operand(creal(a), cimag(a)), y);
}

static inline double complex pk_total(const pk_algebra *on)
{
    if (!pk_team_sum(on->team, 2))
        on->progress->halt = PK_FAILED;
    return on->team->sum[0] + on->team->sum[1] * I;
}

/* x^H y */
static inline double complex pk_inner(const pk_algebra *on, const void *x, const void *y)
{
    on->kernels->dot(on->team, on->rows, true, x, y);
    return pk_total(on);
}

/* |x|^2 */
static inline double pk_squared(const pk_algebra *on, const void *x)
{
    on->kernels->squares(on->team, on->rows, 1, x);
    return creal(pk_total(on));
}

/* Several operations in a row are done on one block of a thread's rows after another, while it is
 * in the cache. A device's rows are one block, and there is always a first. */
static inline int64_t pk_block_count(const pk_algebra *on)
{
    enum { BLOCK_BYTES = 8192 };
    int64_t bytes = (on->rows.end - on->rows.begin) * pk_sizeof(on->k->A->type);
    return pk_on_host(on->team->context) ? 1 + bytes / BLOCK_BYTES : 1;
}

static inline pk_algebra pk_block(const pk_algebra *on, int64_t index, int64_t count)
{
    int64_t size = pk_ceil_div(on->rows.end - on->rows.begin, count * PK_CHUNK) * PK_CHUNK;
    pk_algebra block = *on;
    block.rows.begin = pk_min(on->rows.end, on->rows.begin + index * size);
    block.rows.end = pk_min(on->rows.end, block.rows.begin + size);
    return block;
}

/* A block's part of x^H y. On a device, whose sums the host cannot see until then, the total. */
static inline double complex pk_part_of_inner(const pk_algebra *block, const void *x, const void *y)
{
    double *partial = block->team->partial;
    if (x == y)
        block->kernels->squares(block->team, block->rows, 1, x);
    else
        block->kernels->dot(block->team, block->rows, true, x, y);
    if (!pk_on_host(block->team->context))
        return pk_total(block);
    double complex part = partial[0] + partial[1] * I;
    partial[0] = partial[1] = 0;
    return part;
}

/* From the sums of such parts to their totals, with one wait for both. */
static inline void pk_complete(const pk_algebra *on, double complex *inner, double *squared)
{
    pk_team *team = on->team;
    if (!pk_on_host(team->context))
        return;
    team->partial[0] = creal(*inner);
    team->partial[1] = cimag(*inner);
    team->partial[2] = *squared;
    if (!pk_team_sum(team, 3))
        on->progress->halt = PK_FAILED;
    *inner = team->sum[0] + team->sum[1] * I;
    *squared = team->sum[2];
}

/* y = op x, unless the method has halted */
static inline void pk_apply(const pk_algebra *on, const pk_operator *op, const void *x, void *y)
{
    if (on->progress->halt)
        return;
    pk_team_barrier(on->team);
    op->apply(op, on->team, x, y);
    pk_team_barrier(on->team);
}

/* Returns M x, which is in `z` unless there is no M. */
static inline const void *pk_precondition(const pk_algebra *on, const void *x, void *z)
{
    const pk_krylov *k = on->k;
    if (k->M)
        pk_apply(on, k->M, x, z);
    else if (k->inverse_diagonal)
        on->kernels->map(on->team, on->rows, PK_SCALE, pk_vector_operand(x),
                         pk_vector_operand(k->inverse_diagonal), z);
    return k->M || k->inverse_diagonal ? z : x;
}

/* Halt for this cause, unless it holds or the method has halted already. Returns whether it runs.
 */
static inline bool pk_require(const pk_algebra *on, bool holds, pk_halt cause)
{
    if (!holds && !on->progress->halt)
        on->progress->halt = (int)cause;
    return !on->progress->halt;
}

/* Log a step that has left this r.r. */
static inline void pk_end_step(const pk_algebra *on, double rr)
{
    pk_progress *progress = on->progress;
    if (!pk_require(on, isfinite(rr), PK_OVERFLOW))
        return;
    if (progress->log)
        progress->log[progress->steps] = (pk_step){.rr = rr};
    progress->steps++;
    progress->rr = rr;
    pk_require(on, rr > progress->target, PK_REACHED);
}

#endif
