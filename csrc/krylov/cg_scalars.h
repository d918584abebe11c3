/* The scalars of CG and the rules that update them from its sums, for C, CUDA and OpenCL. For a
 * Hermitian system all of them are real. Include core/state.h first. */
#ifndef PK_CG_SCALARS_H
#define PK_CG_SCALARS_H

typedef enum {
    PK_CG_FRESH, /* r is new, and none of its sums are known */
    PK_CG_HAS_RR,
    PK_CG_HAS_DIRECTION, /* p is made already: the step starts at the product */
    PK_CG_HAS_ALPHA      /* and the r.r that follows is not known */
} pk_cg_phase;

/* Each rule is named after the sums that it takes. */
typedef enum {
    PK_CG_RR,    /* r.r */
    PK_CG_RR_RZ, /* r.r, r.z */
    PK_CG_RZ,    /* r.z */
    PK_CG_RZ_ZZ, /* r.z, z.z: for an M that may be indefinite */
    PK_CG_PQ,    /* p.q */
} pk_cg_rule;

/* The one sum of a fused step, in which q = A p and z = M r. */
enum {
    PK_SUM_PQ,
    PK_SUM_RR,
    PK_SUM_RQ,
    PK_SUM_QQ,
    PK_SUM_RZ,
    PK_SUM_ZQ,
    PK_SUM_QMQ,
    PK_FUSED_SUMS
};

/* A pk_state, with its own scalars named. */
typedef struct {
    pk_progress progress;
    pk_widest rz, pq; /* z = M r, q = A p */
    pk_widest alpha, beta;

    /* Updates are deferred to the next pass that reads their vectors anyway:
     * x += deferred_p p + deferred_z z, and r -= deferred_q q. */
    pk_widest deferred_p, deferred_z, deferred_q;

    pk_widest epsilon;
    pk_widest p_size;    /* p.(M^-1 p), from its own recurrence */
    pk_widest largest;   /* an estimate of the largest eigenvalue of M A */
    pk_widest curvature; /* |p.q| / p_size */
    pk_widest suspect;   /* a curvature below suspect * largest may be a breakdown */
} pk_cg_scalars;

/* A step's coefficients, for each column of a multivector. `updates_p` is 0 to leave p alone. */
typedef struct {
    pk_double deferred_p[PK_WIDTH], updates_p[PK_WIDTH], beta[PK_WIDTH], deferred_q[PK_WIDTH];
} pk_column_steps;

/* `largest` is 0 if nothing is known of it. */
PK_INLINE pk_cg_scalars pk_cg_start(pk_widest target_rr, pk_widest epsilon, pk_widest largest)
{
    pk_cg_scalars s = {0};
    s.progress.target = target_rr;
    s.epsilon = epsilon;
    s.largest = largest;
    s.suspect = 8 * epsilon;
    return s;
}

PK_INLINE int pk_cg_needs_direction(const pk_cg_scalars *s)
{
    return !s->progress.halt && s->progress.phase != PK_CG_HAS_DIRECTION;
}

PK_INLINE int pk_cg_check_finite(pk_cg_scalars *s, pk_widest value)
{
    if (!pk_is_finite(value))
        s->progress.halt = PK_OVERFLOW;
    return !s->progress.halt;
}

/* A step ends with the new r.r. */
PK_INLINE void pk_cg_take_rr(pk_cg_scalars *s, pk_widest rr)
{
    pk_progress *now = &s->progress;
    if (!pk_cg_check_finite(s, rr))
        return;
    if (now->phase == PK_CG_HAS_ALPHA) {
        if (now->log) {
            now->log[now->steps].rr = rr;
            now->log[now->steps].alpha = s->alpha;
            now->log[now->steps].beta = s->beta;
        }
        now->steps++;
    }
    now->rr = rr;
    now->phase = PK_CG_HAS_RR;
    if (rr <= now->target)
        now->halt = PK_REACHED;
}

/* beta = r.z / (the last r.z); zero after a restart, which zeroes r.z. */
PK_INLINE void pk_cg_take_rz(pk_cg_scalars *s, pk_widest rz, pk_widest zz)
{
    if (!pk_cg_needs_direction(s) || !pk_cg_check_finite(s, rz))
        return;
    if (rz == 0 || (zz > 0 && zz < PK_WIDEST_LARGE &&
                    (rz / s->progress.rr) * (rz / zz) <= s->epsilon * s->epsilon)) {
        s->progress.halt = PK_ORTHOGONAL;
        return;
    }
    s->beta = s->rz == 0 ? 0 : rz / s->rz;
    if (s->beta < 0)
        s->progress.indefinite |= PK_M_IS_INDEFINITE;
    s->rz = rz;
    s->p_size = pk_abs(rz) + s->beta * s->beta * s->p_size;
}

/* alpha = r.z / p.q */
PK_INLINE void pk_cg_take_pq(pk_cg_scalars *s, pk_widest pq)
{
    s->curvature = pk_abs(pq) / s->p_size;
    s->deferred_p = 0;
    if (!pk_cg_check_finite(s, pq))
        return;
    if (s->curvature > s->largest)
        s->largest = s->curvature;
    int is_cleared = s->progress.phase == PK_CG_HAS_DIRECTION && pq != 0;
    if (s->curvature <= s->suspect * s->largest && !is_cleared) {
        s->progress.halt = PK_BREAKDOWN;
        return;
    }
    if (s->pq != 0 && (pq < 0) != (s->pq < 0))
        s->progress.indefinite |= PK_A_IS_INDEFINITE;
    s->pq = pq;
    s->alpha = s->deferred_p = s->deferred_q = s->rz / pq;
    s->progress.phase = PK_CG_HAS_ALPHA;
}

PK_INLINE void pk_cg_apply_rule(pk_cg_scalars *s, pk_cg_rule rule, const pk_widest *sum)
{
    if (s->progress.halt)
        return;
    if (rule == PK_CG_PQ) {
        pk_cg_take_pq(s, sum[0]);
    } else if (rule == PK_CG_RR || rule == PK_CG_RR_RZ) {
        s->deferred_q = 0;
        int is_spike = s->progress.phase == PK_CG_HAS_ALPHA && sum[0] > 1e4 * s->progress.rr;
        pk_cg_take_rr(s, sum[0]);
        if (rule == PK_CG_RR_RZ)
            pk_cg_take_rz(s, sum[1], 0);
        if (is_spike && !s->progress.halt)
            s->progress.halt = PK_SPIKE;
    } else {
        pk_cg_take_rz(s, sum[0], rule == PK_CG_RZ_ZZ ? sum[1] : 0);
    }
}

/* In a fused step the last direction is (p - z) / beta, so x can wait a step: unless beta is so
 * small that this would cancel. */
PK_INLINE int pk_cg_defers_x(const pk_cg_scalars *s)
{
    return s->deferred_z == 0 && s->deferred_p != 0 && s->beta >= 0.25;
}

#if !defined(PK_ON_GPU) && !defined(__OPENCL_C_VERSION__)
/* What CG's kernels take: one thread's copy of all that a step reads. With an inverse diagonal,
 * z = inverse_diagonal r is never stored; with neither, z = r. */
typedef struct pk_cg {
    void *x, *r, *p, *q, *z;
    const void *inverse_diagonal;
    int width;
    pk_cg_scalars *s; /* of each column */
} pk_cg;

static inline pk_column_steps pk_cg_column_steps(const pk_cg *cg)
{
    pk_column_steps steps;
    for (int k = 0; k < PK_WIDTH; k++) {
        const pk_cg_scalars *s = &cg->s[k];
        int updates_p = pk_cg_needs_direction(s);
        steps.updates_p[k] = updates_p;
        steps.deferred_p[k] = updates_p ? s->deferred_p : 0;
        steps.beta[k] = updates_p ? s->beta : 1;
        steps.deferred_q[k] = s->progress.halt ? 0 : s->deferred_q;
    }
    return steps;
}
#endif

#endif
