/* The constants of the cost model, as benchmarks/fit.py wrote them. Times are those of one core. */
#ifndef PK_FITTED_H
#define PK_FITTED_H

#define PK_SECONDS_PER_BYTE 4.97e-11         /* that an iteration moves */
#define PK_JACOBI_ITERATIONS 1.45e+01        /* for 8 digits, times sqrt(eigenvalue) / coupling */
#define PK_AMG_SECONDS_PER_ENTRY 1.35e-08    /* of its set-up, for a diffusion */
#define PK_AMG_SECONDS_PER_ROW 5.92e-07      /* likewise */
#define PK_AMG_SPACE_PENALTY 1.39e+00        /* times the work of the plane, in space */
#define PK_AMG_PRODUCTS 5.45e+00             /* Jacobi's iterations to one of its */
#define PK_AMG_ITERATIONS 1.46e+01           /* for 8 digits of a diffusion */
#define PK_AMG_COUPLING_POWER 2.28e+00       /* by which they grow with the coupling */
#define PK_AMG_BLIND_PENALTY 3.15e+01        /* times as many, if all rows are blind */
#define PK_ORDER_SECONDS 1.51e-08            /* for an entry of A; a row counts as 25 */
#define PK_FACTOR_SECONDS_PER_ENTRY 1.94e-08 /* of L: first touching, loading, scattering */
#define PK_SOLVE_SECONDS_PER_ROW 1.64e-08    /* beyond reading L twice */
#define PK_FLOPS_PER_SECOND 3.63e+10         /* of a factorisation in double */
#define PK_FLOPS_PER_CUBED_CUT 6.97e+00      /* as cuts.h counts them */
#define PK_FACTOR_ENTRIES 5.15e-01           /* over cbrt(nnz(A)^2 flops) */

#endif
