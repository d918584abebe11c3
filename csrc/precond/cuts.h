/* How hard a matrix's graph is to cut in pieces, from the levels of a breadth-first search. */
#ifndef PK_CUTS_H
#define PK_CUTS_H

#include "core/operator.h"

/* The sum of the cubes of the cuts that a dissection would need first, to which a factor's flops
 * are roughly proportional. It is sought only until it is known to be below a finite `enough`, or
 * far beyond it. Collective. */
double pk_cubed_cuts(pk_context *context, const pk_operator *A, double enough);

#endif
