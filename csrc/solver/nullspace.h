/* The nullspace of a singular A: checked, made orthonormal, and removed from b. Every call that has
 * a context is collective. Vectors are in the back end's memory, and of A's type. */
#ifndef PK_NULLSPACE_H
#define PK_NULLSPACE_H

#include "solver/solver.h"
#include "sparse/components.h"

typedef struct pk_nullspace pk_nullspace;

/* `epsilon` is that of the type in which the vectors were first given, if that is coarser. */
pk_nullspace *pk_nullspace_of_vectors(pk_context *context, const pk_operator *A,
                                      const void *vectors, int64_t count, double epsilon);

/* From an operator that removes it, of which a share is taken, and one vector in it. */
pk_nullspace *pk_nullspace_of_projector(pk_context *context, const pk_operator *A,
                                        const pk_operator *projector, const void *sample,
                                        double epsilon);

/* `single_entries` is as in pk_precond_options. */
pk_nullspace *pk_nullspace_of_components(pk_context *context, const pk_operator *A,
                                         bool single_entries);
int64_t pk_nullspace_parts(const pk_nullspace *nullspace); /* that it found */

/* Lend it to a system. It may be NULL. */
void pk_nullspace_enter(const pk_nullspace *nullspace, pk_system *system);

/* Take b's part in it out, in place, and return that part's share of |b|. It fails unless the null
 * vectors are exact enough for `rtol`, and no component is in doubt. */
double pk_nullspace_remove(pk_context *context, const pk_nullspace *nullspace, double rtol,
                           void *b);

void pk_nullspace_destroy(pk_nullspace *nullspace);

#endif
