#ifndef PK_ROW_SCALES_H
#define PK_ROW_SCALES_H

#include "solver/workspace.h"

/* Give the workspace of a matrix-free A its row scales, if some rows outweigh the rest. It looks
 * only once, and overwrites the scratch vector. Returns whether it has just set them. */
bool pk_probe_row_scales(pk_context *context, pk_workspace *work);

/* A new vector of random signs, with sizes between 1/2 and 1, over the `scales` if there are any.
 */
void *pk_random_signs(pk_space space, const void *scales);

#endif
