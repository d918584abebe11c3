/* A Krylov method. It solves A x = r from x = 0, a few steps at a time, until its own r.r reaches a
 * target. Whether that is an answer is for solver/ to judge. */
#ifndef PK_METHOD_H
#define PK_METHOD_H

#include "core/operator.h"
#include "core/vector.h"

enum { PK_MOST_VECTORS = 5 };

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
            void *z;         /* M r, if there is an M; free between steps */
        };
    };
} pk_krylov;

typedef struct {
    const char *name;
    int vectors; /* the last of them is needed only with an M */
    int carried; /* so many after q last from one step to the next */

    /* Set the state for a new r, while the other carried vectors are zero. */
    void (*start)(const pk_krylov *, double target_rr, pk_state *);
    /* Take at most `count` steps, until a column halts. The whole team calls it, each thread with
     * its own copy of the columns' states. */
    void (*steps)(pk_team *, const pk_krylov *, pk_state *, int count);
    /* Bring x and r up to date, for one column. */
    void (*settle)(pk_context *, const pk_krylov *, pk_state *);
    /* Go on after PK_REACHED, or a PK_BREAKDOWN that proved none. False if it cannot. */
    bool (*resume)(pk_state *);
    /* How often a step reads or writes a vector. */
    int (*passes)(const pk_context *, const pk_krylov *);
} pk_krylov_method;

extern const pk_krylov_method pk_cg_method;

static inline int pk_vector_count(const pk_krylov_method *method, const pk_krylov *k)
{
    return method->vectors - !k->M;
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
