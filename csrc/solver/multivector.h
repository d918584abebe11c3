/* The columns that share a solve's products. Every call is collective. */
#ifndef PK_SOLVER_MULTIVECTOR_H
#define PK_SOLVER_MULTIVECTOR_H

#include "core/multivector.h"
#include "solver/state.h"

/* The solver's multivector, cleared; or NULL if so few columns would move fewer bytes alone. */
pk_multivector *pk_multi_prepare(const pk_solve *solve, int columns);
void pk_multi_destroy(pk_multivector *multivector, const pk_backend *backend);

/* Move a column from the solver's own vectors into its lane; and back, if it is there. */
void pk_multi_put(pk_solve *solve);
void pk_multi_take(pk_solve *solve);

/* Take at most `steps` steps on the undecided columns, until one of them halts. */
void pk_multi_advance(pk_multivector *multivector, pk_solve *solves, int count, int steps);

/* Where a column keeps its best correction; and copy the latest one there. */
void *pk_best_of(const pk_solve *solve);
void pk_copy_to_best(const pk_solve *solve);

#endif
