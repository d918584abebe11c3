/* The one struct that each kernel takes, for C and CUDA. Include codes.h and recurrence.h first. */
#ifndef PK_CUDA_ARGUMENTS_H
#define PK_CUDA_ARGUMENTS_H

enum { PK_BLOCK = 512, PK_MAX_BLOCKS = 1024 };

/* A reduction leaves two sums from each block here. Whoever needs the totals adds them in order,
 * which needs no atomic and no fence. */
typedef struct {
    double sum[PK_MAX_BLOCKS][2];
} pk_partials;

typedef struct {
    double sum[PK_MAX_BLOCKS][2 * PK_PANEL];
} pk_lane_partials;

/* How a CG kernel comes by the scalars. Every block applies the pending rule to a copy, and block
 * 0 leaves the result for the next kernel. */
typedef struct {
    const pk_cg_scalars *from; /* or else `given` */
    pk_cg_scalars given;
    pk_cg_scalars *to;
    const pk_partials *partials; /* NULL if no rule is pending */
    int blocks, rule;
} pk_prologue;

typedef struct {
    long long n;
    int operation;
    const void *left, *right; /* or else the constants */
    double left_re, left_im, right_re, right_im;
    void *out;
} pk_map_args;

typedef struct {
    long long n;
    double re, im;
    const void *x;
    void *y;
} pk_axpy_args;

typedef struct {
    long long n;
    int scatters;
    const int *index;
    const void *x;
    void *out;
} pk_permute_args;

typedef struct {
    long long n, x_step, out_step;
    const void *x;
    void *out;
} pk_stride_args;

typedef struct {
    long long n;
    double scale;
    int to_single;
    const void *x;
    void *out;
} pk_convert_args;

typedef struct {
    long long n;
    double keep, gain;
    const void *weights, *b, *product;
    void *step, *x;
    int on_panels;
} pk_relax_args;

typedef enum { PK_SUM, PK_DOT, PK_CONJUGATE_DOT, PK_REAL_DOTS, PK_SQUARES } pk_reduction;

typedef struct {
    long long n;
    int reduction;
    double scale;
    const void *x, *y;
    pk_partials *partials;
} pk_reduce_args;

typedef struct {
    pk_prologue prologue;
    long long n; /* reals */
    void *x, *r, *p;
    const void *q, *z, *weights;
    pk_partials *partials;
} pk_direction_args, pk_residual_args, pk_rule_args;

typedef struct {
    long long n; /* reals, of all lanes */
    pk_lane_steps lanes;
    void *x, *r, *p;
    const void *q, *z, *weights;
    pk_lane_partials *partials;
} pk_panel_step_args, pk_panel_direction_args, pk_panel_residual_args;

typedef struct {
    long long n;
    const void *x, *y;
    pk_lane_partials *partials;
} pk_panel_dots_args;

typedef struct {
    long long rows;
    const pk_slice *slices;
    const char *records;
    const void *b, *x;
    void *y;
    pk_partials *partials;        /* for x.y, or NULL */
    const pk_cg_scalars *scalars; /* do nothing if these have halted */
} pk_slices_args, pk_streamed_slices_args, pk_slices_residual_args, pk_panel_slices_args;

typedef struct {
    long long rows, cols;
    const void *values, *b, *x;
    void *y;
} pk_dense_args, pk_panel_dense_args;

typedef struct {
    const long long *offsets;
    const int *columns;
    const void *values, *x;
} pk_rows_args;

typedef struct {
    long long count;
    const int *rows;
    pk_rows_args inner, outer;
    const void *b;
    void *y;
} pk_border_args, pk_panel_border_args;

/* Kernel `name` takes a pk_name_args, and is pk_name_T in the module for pk_type T. */
#define PK_CUDA_KERNELS(X)                                                                         \
    X(map)                                                                                         \
    X(axpy)                                                                                        \
    X(permute)                                                                                     \
    X(convert)                                                                                     \
    X(relax)                                                                                       \
    X(reduce)                                                                                      \
    X(direction)                                                                                   \
    X(residual)                                                                                    \
    X(rule)                                                                                        \
    X(slices)                                                                                      \
    X(streamed_slices)                                                                             \
    X(slices_residual)                                                                             \
    X(dense)                                                                                       \
    X(border)                                                                                      \
    X(stride)                                                                                      \
    X(panel_direction)                                                                             \
    X(panel_residual)                                                                              \
    X(panel_dots)                                                                                  \
    X(panel_slices)                                                                                \
    X(panel_dense)                                                                                 \
    X(panel_border)                                                                                \
    X(batch)

#endif
