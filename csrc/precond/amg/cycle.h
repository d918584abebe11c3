/* One level of a V-cycle: smooth, correct by P coarse R, and smooth again. */
#ifndef PK_AMG_CYCLE_H
#define PK_AMG_CYCLE_H

#include "core/operator.h"
#include "krylov/lanczos.h"

typedef struct {
    const pk_operator *A, *jacobi;
    double largest; /* at least every eigenvalue of jacobi A */
    int degree;
    const pk_operator *R, *coarse, *P; /* or NULL, to smooth only */
    bool on_multivectors;              /* all but jacobi */
} pk_amg_level;

/* It shares the level's parts. */
pk_operator *pk_amg_cycle(pk_context *context, const pk_amg_level *level);
void pk_amg_level_release(const pk_amg_level *level); /* give up one share of each part */

/* spectrum.c: that of M A, from within, as some steps of CG see it. Collective. */
pk_spectrum pk_amg_spectrum(pk_context *context, const pk_operator *A, const pk_operator *M,
                            pk_share rows, int steps);

#endif
