/* One rank's rows of a matrix: the block on its own columns, plus the border rows' entries on other
 * ranks' columns, whose values of x (the ghosts) arrive while the block is multiplied. */
#ifndef PK_DISTRIBUTED_H
#define PK_DISTRIBUTED_H

#include "core/operator.h"

/* All borrowed. All is in host memory, but that the two message buffers may be on a device. */
typedef struct pk_halo pk_halo;

struct pk_halo {
    int64_t send_count;
    const int32_t *send_rows; /* the entries of x that go into `outgoing` */
    void *outgoing;
    bool staged;      /* the buffers are pinned host memory, and x is on a device */
    pk_border border; /* border.ghosts receives */

    /* Start sending and receiving; and wait for both. Only the calling thread runs them. */
    void (*start)(pk_context *, void *state);
    void (*finish)(pk_context *, void *state);
    /* Turn a copy of the halo into one for panels: change the two buffers, and `state`. */
    void (*widen)(pk_context *, pk_halo *);
    void *state;
};

/* `owned` is borrowed. Products are collective; this call is not. */
pk_operator *pk_distributed_matrix(pk_context *context, pk_operator *owned, const pk_halo *halo);

#endif
