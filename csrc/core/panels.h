/* Operators on panels, which multiply PK_PANEL vectors for one reading of the matrix.
 *
 * A panel interleaves its vectors, the lanes: each real of a row is followed by the same real of
 * the other lanes. To steps that work entry by entry it is one vector, PK_PANEL times as long, so
 * an operator that is composed of others is composed of their forms on panels in the same way. */
#ifndef PK_PANELS_H
#define PK_PANELS_H

#include "core/operator.h"
#include "core/vector.h"

typedef struct pk_panel_part pk_panel_part;

/* Owns the operators that are made for one solver. Starts zeroed. */
struct pk_panels {
    pk_panel_part *parts;
    bool live[PK_PANEL]; /* the other lanes hold anything, and the caller's code never sees them */
};

/* The form of `op` on panels. Its `sweep` counts op's rows. NULL for NULL, and after any error. */
const pk_operator *pk_on_panels(pk_context *context, pk_panels *panels, const pk_operator *op);

void pk_panels_free(pk_panels *panels, const pk_backend *backend);

/* Copy a vector of `space` into a lane, and out of one. */
void pk_lane_put(pk_space space, const void *vector, void *panel, int lane);
void pk_lane_get(pk_space space, const void *panel, int lane, void *vector);

/* The rest is for the `on_panels` of operators. */

/* A form that needs no storage of its own. */
typedef struct {
    pk_operator op;
    const pk_operator *plain;
    const pk_panels *panels;
} pk_panel_view;

pk_operator *pk_view_on_panels(pk_context *context, pk_panels *panels, const pk_operator *op,
                               void (*apply)(const pk_operator *, pk_team *, const void *, void *));

static inline const void *pk_plain_of(const pk_operator *view)
{
    return ((const pk_panel_view *)view)->plain;
}

/* Hand a new operator, or a block of the back end's memory, over to `panels`. */
pk_operator *pk_panels_keep(pk_context *context, pk_panels *panels, pk_operator *op);
void *pk_panels_keep_block(pk_context *context, pk_panels *panels, void *block);

/* The entries of a panel that make up the given rows, from pk_alloc. */
int32_t *pk_panel_entries(pk_context *context, const int32_t *rows, int64_t count);

#endif
