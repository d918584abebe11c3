/* Operators made of others, of which they take a share. */
#ifndef PK_COMPOSE_H
#define PK_COMPOSE_H

#include "core/operator.h"

/* chain.c: y = second (first x) */
pk_operator *pk_chain(pk_context *context, const pk_operator *first, const pk_operator *second);

/* adapter.c: a definite preconditioner of any type, y = scale inner(x), from a real `inner` of
 * either precision. Inner's row position[i] is the caller's row i; NULL if they are the same.
 * Threads that share it take turns, so `inner` may have a workspace. `position` is copied. */
pk_operator *pk_adapter(pk_context *context, const pk_operator *inner, pk_type type, double scale,
                        const int32_t *position);

#endif
