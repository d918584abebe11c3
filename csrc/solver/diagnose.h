/* Why a solve is failing, from its own vectors and a few products. All of these overwrite q and
 * the scratch vector. */
#ifndef PK_DIAGNOSE_H
#define PK_DIAGNOSE_H

#include "solver/solution.h"

bool pk_is_breakdown(pk_iteration *it);        /* after PK_BREAKDOWN */
pk_reason pk_test_symmetry(pk_iteration *it);  /* PK_UNDECIDED if A and M pass */
pk_reason pk_diagnose_stall(pk_iteration *it); /* at a checkpoint; PK_UNDECIDED to go on */
pk_reason pk_diagnose_failure(pk_iteration *it, bool has_restarted); /* or out of iterations */

/* After a failure. */
bool pk_b_is_null(const pk_solution *solution);
bool pk_is_at_rounding(const pk_solution *solution, bool is_accurate); /* x's backward error */

#endif
