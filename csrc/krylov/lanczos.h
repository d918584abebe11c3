/* The spectrum that CG has seen, from its own coefficients. */
#ifndef PK_LANCZOS_H
#define PK_LANCZOS_H

#include "core/state.h"
#include "core/types.h"

typedef struct {
    double smallest, largest;
} pk_spectrum;

/* The extreme eigenvalues of M A in size, by the steps up to the first restart; NaN if none. */
pk_spectrum pk_lanczos_spectrum(const pk_step *steps, int64_t count);

/* The least in size, to 5%, by the steps of all restarts. 0 if they show nothing. */
double pk_lanczos_least(const pk_step *steps, int64_t count);

#endif
