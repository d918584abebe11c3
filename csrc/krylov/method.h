/* A Krylov method. It solves A x = r from x = 0, a few steps at a time, until its own r.r reaches a
 * target. Whether that is an answer is for solver/ to judge. */
#ifndef PK_METHOD_H
#define PK_METHOD_H

#include "core/operator.h"
#include "core/symmetry.h"
#include "core/vector.h"

enum { PK_MOST_VECTORS = 8 };

/* What a method works on: vectors, or multivectors and the operators' forms on them. */
typedef struct {
    const pk_operator *A;
    const pk_operator *M;         /* NULL if there is none, or if this stands for it: */
    const void *inverse_diagonal; /* or NULL */
    double magnitude;             /* about A's largest entry, over all ranks; 0 if unknown */
    int width;                    /* 1 or PK_WIDTH */
    union {
        void *vector[PK_MOST_VECTORS];
        struct {
            void *q;         /* the last product; free once the method has settled */
            void *x, *r, *p; /* the iterate, its residual and the search direction */
            void *more[PK_MOST_VECTORS - 4];
        };
    };
    void *z; /* for M times a vector, unless the method has no use for it; free between steps */

    /* For a method that keeps a basis, and starts again after `restart` steps. */
    int restart;
    void *const *basis;
    void *small; /* its matrices, on the host */
} pk_krylov;

typedef struct {
    int vectors;
    int64_t small_bytes;
} pk_basis_size;

/* Only `steps` and `passes` are required. */
typedef struct {
    const char *name;
    pk_symmetry serves;
    int products; /* with A in a step, and as many with M */
    int carried;  /* so many vectors after q last from one step to the next */
    bool is_cg;   /* so it works on multivectors too, and logs the rows of its Lanczos matrix */
    pk_basis_size (*basis_size)(const pk_krylov *);

    /* Set the state for a new r, while the other carried vectors are zero. By default all is 0. */
    void (*start)(const pk_krylov *, double target_rr, pk_state *);
    /* Take at most `count` steps, until a column halts. The whole team calls it, each thread with
     * its own copy of the columns' states. */
    void (*steps)(pk_team *, const pk_krylov *, pk_state *, int count);
    /* Bring x and r up to date, for one column. */
    void (*settle)(pk_context *, const pk_krylov *, pk_state *);
    /* Go on after PK_REACHED, or a PK_BREAKDOWN that proved none. False if it cannot. By default
     * the halt is just lifted. */
    bool (*resume)(pk_state *);
    /* How often a step reads or writes a vector. */
    int (*passes)(const pk_context *, const pk_krylov *);
} pk_krylov_method;

extern const pk_krylov_method pk_cg_method, pk_minres_method, pk_bicgstab_method, pk_gmres_method;

/* NULL past the last; and for an unknown name. */
const pk_krylov_method *pk_method_at(int index);
const pk_krylov_method *pk_method_named(const char *name);

/* CG's kernels apply a diagonal M on the way. */
static inline bool pk_needs_z(const pk_krylov_method *method, const pk_krylov *k)
{
    return k->M || (k->inverse_diagonal && !method->is_cg);
}

static inline bool pk_calls_user(const pk_krylov *k)
{
    return k->A->calls_user || (k->M && k->M->calls_user);
}

/* method.c. What a step moves on this rank. */
int64_t pk_step_bytes(const pk_context *context, const pk_krylov_method *method,
                      const pk_krylov *k);

/* Run `steps` on a team, and return its size. Each state's log has room for `count` more. */
int pk_take_steps(pk_context *context, const pk_krylov_method *method, const pk_krylov *k,
                  pk_state *states, int count);

#endif
