/* Whole-vector operations: each sizes a team and runs one kernel. Reductions are collective. */
#ifndef PK_VECTOR_H
#define PK_VECTOR_H

#include "core/kernels.h"

/* The vectors of n scalars in a context's back end. */
typedef struct {
    pk_context *context;
    pk_type type;
    int64_t n;
} pk_space;

void *pk_vector_alloc(pk_space space);

/* A copy on the host, from pk_alloc. */
void *pk_vector_download(pk_space space, const void *x);

void pk_vector_map(pk_space space, pk_operation operation, pk_operand left, pk_operand right,
                   void *out);
void pk_vector_zero(pk_space space, void *out);
void pk_vector_copy(pk_space space, const void *x, void *out);
void pk_vector_scale(pk_space space, double scale, const void *x, void *out);
void pk_vector_axpy(pk_space space, pk_number alpha, const void *x, void *y);

/* On the host, for real types: a x + b y, and the sum of x y, with the bits of separate steps. */
void pk_vector_combine(pk_space space, double a, const void *x, double b, const void *y, void *out);
double pk_vector_sum_of_products(pk_space space, const void *x, const void *y);

/* out[i] = x[index[i]], and out[index[i]] = x[i]. Without an index, a copy. */
void pk_vector_gather(pk_space space, const int32_t *index, const void *x, void *out);
void pk_vector_scatter(pk_space space, const int32_t *index, const void *x, void *out);

/* out[i out_step] = x[i x_step] */
void pk_vector_stride(pk_space space, const void *x, int64_t x_step, void *out, int64_t out_step);

/* The sum of x y, of conj(x) y, or without y of x. */
pk_number pk_vector_dot(pk_space space, bool conjugate, const void *x, const void *y);

/* |x|, free of overflow and underflow. */
double pk_vector_norm(pk_space space, const void *x);

/* On the host: fail at the first entry that is not. */
void pk_require_finite(pk_space space, const void *x, const char *name);

/* On the host, for real types: scale x, as the type `to`, from pk_alloc. */
void *pk_convert(pk_context *context, pk_type from, const void *x, int64_t n, double scale,
                 pk_type to);

/* Vectors that live and die together. On the host they share a block, and so its huge pages, whose
 * first touch costs a tenth of that of small ones. */
typedef struct {
    void **vector;
    int blocks;
} pk_vectors;

pk_vectors pk_vectors_alloc(pk_space space, int count);
void pk_vectors_free(pk_vectors *set, const pk_backend *backend);

#endif
