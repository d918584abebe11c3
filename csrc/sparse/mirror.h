/* May half of a matrix stand for the whole? Assembled matrices are symmetric only to rounding. */
#ifndef PK_MIRROR_H
#define PK_MIRROR_H

#include "core/operator.h"

/* Whether both give the same product with a random vector, to rounding in every row. Row i of
 * `whole` has values[offsets[i]...], or without offsets is dense. Not collective. */
bool pk_half_matches(pk_context *context, const pk_form *half, const pk_operator *whole,
                     const void *values, const int64_t *offsets);

#endif
