/* A sparse matrix stored for the CPU. A layout says how to multiply a range of rows; sharing the
 * rows among threads and fusing vector work with the product is done here, once for all. */
#ifndef PK_LAYOUT_H
#define PK_LAYOUT_H

#include "core/operator.h"
#include "sparse/csr.h"
#include "sparse/nodes.h"

/* Rows are handed out in chunks. Every slice height and block size divides this. */
enum { PK_CHUNK = 96 };

typedef struct {
    int64_t work_before; /* in all earlier chunks */
    int32_t reads_from;  /* no chunk from here on reads a column before this */
    int32_t reads_to;    /* no chunk up to here reads this column, or a later one */
} pk_chunk;

typedef struct pk_layout pk_layout;

/* y = A x on `rows`. A layout that `scatters` also adds their mirror images to earlier rows. It
 * writes only inside `window`, the calling thread's own rows. */
typedef struct {
    pk_range rows, window;
    bool on_panels;
    const void *x;
    void *y;
} pk_stretch;

struct pk_layout {
    pk_operator op;
    void (*multiply)(const pk_layout *, const pk_kernels *, pk_stretch);
    bool scatters;
    int64_t chunk_count;
    pk_chunk *chunks; /* and one more, for the total work */
};

/* A zeroed struct of `size` bytes that begins with a pk_layout for A. Its chunks have their work,
 * and read any column until pk_layout_finish. */
void *pk_layout_create(pk_context *context, size_t size, const pk_csr_view *A, const char *name,
                       void (*destroy)(pk_operator *));
void pk_layout_destroy(pk_operator *op);

/* Call after setting each chunk's reads_from and reads_to to the columns that it alone reads.
 * After any error it destroys the layout, and returns NULL. */
pk_layout *pk_layout_finish(pk_context *context, pk_layout *layout);

/* This thread's chunks: about equal work for all. */
pk_range pk_layout_share(const pk_layout *layout, const pk_team *team);

static inline pk_range pk_layout_rows(const pk_layout *layout, pk_range chunks)
{
    return (pk_range){pk_min(chunks.begin * PK_CHUNK, layout->op.rows),
                      pk_min(chunks.end * PK_CHUNK, layout->op.rows)};
}

/* The layouts, each in its own file. Each returns NULL on failure. */
pk_layout *pk_layout_csr(pk_context *context, const pk_csr *A); /* borrows A's arrays */
/* `generous` spends memory on padding, where rows of unequal length cannot be sorted. */
pk_layout *pk_layout_slices(pk_context *context, const pk_csr_view *A, bool generous);

/* Build slices for a GPU, and move them into its memory. After a failure they may be half there. */
pk_warp_slices pk_upload_slices(pk_context *context, const pk_csr_view *A);

/* These store the lower half of a real A, and take the upper half to mirror it. */
pk_layout *pk_layout_blocks(pk_context *context, const pk_csr_view *A, int size);
pk_layout *pk_layout_diagonals(pk_context *context, const pk_csr *A);
int64_t pk_count_diagonals(const pk_csr *A); /* that would be stored; A->rows if too many */

#endif
