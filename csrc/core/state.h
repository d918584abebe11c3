/* The scalars of one column's iteration, whatever the method, for C, CUDA and OpenCL.
 *
 * Kernels do nothing once `halt` is set, so a GPU can queue many steps. This file includes no
 * header, because NVRTC has none. */
#ifndef PK_STATE_H
#define PK_STATE_H

#ifndef PK_INLINE
#define PK_INLINE static inline
#endif

/* Scalars are of type pk_widest. A device without double precision defines these for itself. */
#ifndef PK_WIDEST_MAX
#define PK_WIDEST_MAX 1.7976931348623157e308
#define PK_WIDEST_LARGE 1e300
typedef double pk_widest, pk_double;
#endif

enum {
    PK_WIDTH = 8, /* columns that share a product; see multivector.h */
    PK_MAX_SUMS = 2 * PK_WIDTH,
    PK_MAX_STEPS = 32, /* before the host looks again */
    PK_OWN_SCALARS = 12
};

typedef enum {
    PK_RUNNING,
    PK_REACHED,    /* r.r <= target */
    PK_BREAKDOWN,  /* p.Ap may be rounding error; the step has not been taken */
    PK_SPIKE,      /* r.r grew ten thousandfold; x is still from before that step */
    PK_ORTHOGONAL, /* r.Mr vanished */
    PK_OVERFLOW,   /* or NaN */
    PK_FAILED,     /* see the context's status */
    PK_UNUSED      /* a column of a multivector that holds no solve */
} pk_halt;

enum { PK_A_IS_INDEFINITE = 1, PK_M_IS_INDEFINITE = 2 };

/* What a step leaves: r.r, and a row of the Lanczos matrix as in krylov/lanczos.h. */
typedef struct {
    pk_widest rr, alpha, beta;
} pk_step;

/* What every method's scalars begin with. */
typedef struct {
    int halt;       /* a pk_halt */
    int steps;      /* taken since the host last looked */
    int phase;      /* within a step, as the method counts; 0 at the start */
    int indefinite; /* which of A and M have shown both signs */
    pk_step *log;   /* receives the steps; NULL for all threads but one */
    pk_widest rr, target;
} pk_progress;

typedef struct {
    pk_progress progress;
    pk_widest own[PK_OWN_SCALARS];
} pk_state;

PK_INLINE pk_widest pk_abs(pk_widest value)
{
    return value < 0 ? -value : value;
}

PK_INLINE int pk_is_finite(pk_widest value)
{
    return pk_abs(value) <= PK_WIDEST_MAX;
}

#endif
