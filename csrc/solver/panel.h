/* The columns that share a solve's products. Every call is collective. */
#ifndef PK_PANEL_H
#define PK_PANEL_H

#include "core/panels.h"
#include "solver/state.h"

/* The solver's panel, cleared; or NULL if so few columns would move fewer bytes alone. */
pk_panel *pk_panel_prepare(const pk_solve *solve, int columns);
void pk_panel_destroy(pk_panel *panel, const pk_backend *backend);

/* Move a column from the solver's own vectors into its lane; and back, if it is there. */
void pk_panel_put(pk_solve *solve);
void pk_panel_take(pk_solve *solve);

/* Take at most `steps` steps on the undecided columns, until one of them halts. */
void pk_panel_advance(pk_panel *panel, pk_solve *solves, int count, int steps);

/* Where a column keeps its best correction; and copy the latest one there. */
void *pk_best_of(const pk_solve *solve);
void pk_copy_to_best(const pk_solve *solve);

#endif
