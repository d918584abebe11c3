/* The constants of the cost model, as benchmarks/fit.py wrote them. Times are those of one core. */
#ifndef PK_FITTED_H
#define PK_FITTED_H

#define PK_SECONDS_PER_BYTE 3.5e-11
#define PK_SECONDS_PER_MISS 6e-11            /* of an iteration */
#define PK_JACOBI_ITERATIONS 12              /* for 8 digits, times the root of the eigenvalue */
#define PK_AMG_SECONDS_PER_ENTRY 1.66e-08    /* of its set-up, for a diffusion */
#define PK_AMG_SECONDS_PER_ROW 6.50e-07      /* likewise */
#define PK_AMG_PRODUCTS 7.66e+00             /* Jacobi's iterations to one of its */
#define PK_AMG_ITERATIONS 1.41e+01           /* for 8 digits of a diffusion */
#define PK_AMG_COUPLING_POWER 2.32e+00       /* by which they grow with the coupling */
#define PK_AMG_BLIND_PENALTY 3.93e+01        /* times as many, if all rows are blind */
#define PK_ORDER_SECONDS 1.5e-08             /* of the ordering and analysis */
#define PK_ORDER_SECONDS_PER_ENTRY 0.00e+00  /* likewise */
#define PK_FACTOR_SECONDS_PER_ENTRY 8.49e-09 /* of L: first touching, loading, scattering */
#define PK_SOLVE_SECONDS_PER_ROW 4e-8
#define PK_FLOPS_PER_SECOND 2.52e+10    /* of a factorisation in double */
#define PK_FLOPS_PER_CUBED_CUT 7.00e+00 /* as cuts.h counts them */
#define PK_FACTOR_ENTRIES 5.23e-01      /* over cbrt(nnz(A)^2 flops) */

#endif
