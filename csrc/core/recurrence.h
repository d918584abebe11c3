/* The scalars of CG and the rules that update them, shared by C, CUDA and OpenCL.
 *
 * For a Hermitian system all of them are real. Kernels do nothing once `halt` is set, so a GPU can
 * queue many steps. This file includes no header, because NVRTC has none. */
#ifndef PK_RECURRENCE_H
#define PK_RECURRENCE_H

#ifndef PK_INLINE
#define PK_INLINE static inline
#endif

/* The rules compute in pk_widest. A device without double precision defines these for itself. */
#ifndef PK_WIDEST_MAX
#define PK_WIDEST_MAX 1.7976931348623157e308
#define PK_WIDEST_LARGE 1e300
typedef double pk_widest, pk_double;
#endif

enum {
    PK_WIDTH = 8, /* columns that share a product; see multivector.h */
    PK_MAX_SUMS = 2 * PK_WIDTH,
    PK_CG_MAX_STEPS = 32
};

typedef enum {
    PK_CG_RUNNING,
    PK_CG_REACHED,    /* r.r <= target */
    PK_CG_FLAT,       /* p.Ap may be rounding error; the step has not been taken */
    PK_CG_JUMPED,     /* r.r grew ten thousandfold; x is still from before that step */
    PK_CG_ORTHOGONAL, /* r.z vanished */
    PK_CG_NOT_FINITE,
    PK_CG_FAILED, /* see the context's status */
} pk_cg_halt;

/* Each rule is named after the sums that it takes. */
typedef enum {
    PK_CG_RR,    /* r.r */
    PK_CG_RR_RZ, /* r.r, r.z */
    PK_CG_RZ,    /* r.z */
    PK_CG_RZ_ZZ, /* r.z, z.z: for an M that may be indefinite */
    PK_CG_PQ,    /* p.q */
} pk_cg_rule;

/* The one sum of a merged step, in which q = A p and z = M r. */
enum {
    PK_SUM_PQ,
    PK_SUM_RR,
    PK_SUM_RQ,
    PK_SUM_QQ,
    PK_SUM_RZ,
    PK_SUM_ZQ,
    PK_SUM_QMQ,
    PK_MERGED_SUMS
};

typedef struct {
    pk_widest rr, alpha, beta;
} pk_cg_step;

typedef struct {
    pk_widest rr, rz, pq; /* z = M r, q = A p */
    pk_widest alpha, beta;

    /* Updates are deferred to the next pass that reads their vectors anyway:
     * x += deferred_p p + deferred_z z, and r -= deferred_q q. */
    pk_widest deferred_p, deferred_z, deferred_q;

    pk_widest target;
    pk_widest epsilon;
    pk_widest p_size;    /* p.(M^-1 p), from its own recurrence */
    pk_widest largest;   /* an estimate of the largest eigenvalue of M A */
    pk_widest curvature; /* |p.q| / p_size */
    pk_widest flat;      /* a curvature below flat * largest is suspect */

    int halt;          /* a pk_cg_halt */
    int has_direction; /* p is made already: the step starts at the product */
    int stepping;      /* alpha is known, and the r.r that follows is not */
    int pq_changed_sign, rz_changed_sign;
    int steps;       /* taken since the driver last looked */
    pk_cg_step *log; /* receives them; NULL for all threads but one */
} pk_cg_scalars;

/* The coefficients of a step, for each column of a multivector. `updates_p` is 1, or 0 to leave p
 * alone. */
typedef struct {
    pk_double deferred_p[PK_WIDTH], updates_p[PK_WIDTH], beta[PK_WIDTH], deferred_q[PK_WIDTH];
} pk_column_steps;

PK_INLINE pk_widest pk_cg_abs(pk_widest value)
{
    return value < 0 ? -value : value;
}

PK_INLINE int pk_cg_is_finite(pk_widest value)
{
    return pk_cg_abs(value) <= PK_WIDEST_MAX;
}

/* To run until |r| <= target. `largest` is 0 if nothing is known of it. */
PK_INLINE pk_cg_scalars pk_cg_start(pk_widest target, pk_widest epsilon, pk_widest largest)
{
    pk_cg_scalars s = {0};
    s.target = target * target;
    s.epsilon = epsilon;
    s.largest = largest;
    s.flat = 8 * epsilon;
    return s;
}

PK_INLINE int pk_cg_check_finite(pk_cg_scalars *s, pk_widest value)
{
    if (!pk_cg_is_finite(value))
        s->halt = PK_CG_NOT_FINITE;
    return !s->halt;
}

/* A step ends with the new r.r. */
PK_INLINE void pk_cg_take_rr(pk_cg_scalars *s, pk_widest rr)
{
    if (!pk_cg_check_finite(s, rr))
        return;
    s->rr = rr;
    if (s->stepping) {
        if (s->log) {
            s->log[s->steps].rr = rr;
            s->log[s->steps].alpha = s->alpha;
            s->log[s->steps].beta = s->beta;
        }
        s->steps++;
        s->stepping = 0;
    }
    if (rr <= s->target)
        s->halt = PK_CG_REACHED;
}

/* beta = r.z / (the last r.z); zero after a restart, which zeroes r.z. */
PK_INLINE void pk_cg_take_rz(pk_cg_scalars *s, pk_widest rz, pk_widest zz)
{
    if (s->halt || !pk_cg_check_finite(s, rz))
        return;
    if (rz == 0 ||
        (zz > 0 && zz < PK_WIDEST_LARGE && (rz / s->rr) * (rz / zz) <= s->epsilon * s->epsilon)) {
        s->halt = PK_CG_ORTHOGONAL;
        return;
    }
    s->beta = s->rz == 0 ? 0 : rz / s->rz;
    s->rz_changed_sign |= s->beta < 0;
    s->rz = rz;
    s->p_size = pk_cg_abs(rz) + s->beta * s->beta * s->p_size;
}

/* alpha = r.z / p.q */
PK_INLINE void pk_cg_take_pq(pk_cg_scalars *s, pk_widest pq)
{
    s->curvature = pk_cg_abs(pq) / s->p_size;
    s->deferred_p = 0;
    if (!pk_cg_check_finite(s, pq))
        return;
    if (s->curvature > s->largest)
        s->largest = s->curvature;
    if (s->curvature <= s->flat * s->largest && !(s->has_direction && pq != 0)) {
        s->halt = PK_CG_FLAT;
        return;
    }
    s->pq_changed_sign |= s->pq != 0 && (pq < 0) != (s->pq < 0);
    s->pq = pq;
    s->alpha = s->deferred_p = s->deferred_q = s->rz / pq;
    s->has_direction = 0;
    s->stepping = 1;
}

/* The last direction is (p - z) / beta, so x can wait a step: unless beta is so small that this
 * would cancel. */
PK_INLINE int pk_cg_defers_x(const pk_cg_scalars *s)
{
    return s->deferred_z == 0 && s->deferred_p != 0 && s->beta >= 0.25;
}

/* alpha from the sums, and then the next r.r and r.z by expanding |r - alpha q|^2. Those serve
 * only for beta: the next sums replace them. Returns 0 if the expansion cancels too far to trust,
 * and leaves the step to be ended by a true r.r. */
PK_INLINE int pk_cg_take_merged(pk_cg_scalars *s, const pk_widest *sum)
{
    pk_widest deferred = pk_cg_defers_x(s) ? s->deferred_p / s->beta : 0;
    s->deferred_q = 0;
    s->rz = sum[PK_SUM_RZ];
    pk_cg_take_pq(s, sum[PK_SUM_PQ]);
    s->deferred_p += deferred;
    s->deferred_z = -deferred;
    if (s->halt)
        return 1;
    pk_widest alpha = s->alpha;
    pk_widest rr_terms = sum[PK_SUM_RR] + alpha * alpha * sum[PK_SUM_QQ];
    pk_widest rz_terms = sum[PK_SUM_RZ] + alpha * alpha * sum[PK_SUM_QMQ];
    pk_widest rr = rr_terms - 2 * alpha * sum[PK_SUM_RQ],
              rz = rz_terms - 2 * alpha * sum[PK_SUM_ZQ];
    pk_widest surviving = rr / rr_terms < rz / rz_terms ? rr / rr_terms : rz / rz_terms;
    if (!(surviving > 0 && surviving * surviving > s->epsilon && rr < 1e4 * sum[PK_SUM_RR]))
        return 0;
    pk_cg_take_rr(s, rr);
    pk_cg_take_rz(s, rz, 0);
    return 1;
}

PK_INLINE void pk_cg_apply_rule(pk_cg_scalars *s, pk_cg_rule rule, const pk_widest *sum)
{
    if (s->halt)
        return;
    if (rule == PK_CG_PQ) {
        pk_cg_take_pq(s, sum[0]);
    } else if (rule == PK_CG_RR || rule == PK_CG_RR_RZ) {
        s->deferred_q = 0;
        int jumped = s->stepping && sum[0] > 1e4 * s->rr;
        pk_cg_take_rr(s, sum[0]);
        if (rule == PK_CG_RR_RZ)
            pk_cg_take_rz(s, sum[1], 0);
        if (jumped && !s->halt)
            s->halt = PK_CG_JUMPED;
    } else {
        pk_cg_take_rz(s, sum[0], rule == PK_CG_RZ_ZZ ? sum[1] : 0);
    }
}

#endif
