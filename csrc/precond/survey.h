/* What a small sample of A's rows says of it, for the plan. It is the same on every rank. */
#ifndef PK_SURVEY_H
#define PK_SURVEY_H

#include "core/operator.h"

typedef struct {
    /* In the mean over the rows. A diffusion's couplings have one sign, under any scaling. */
    double unlike_signs; /* the share of the couplings that have the rarer sign */
    double blind_rows;   /* that have both signs, and do not annihilate the constants */

    double iterations; /* that Jacobi is sure to need for 8 digits; 0 if nothing is sure */
} pk_survey;

pk_survey pk_survey_of(pk_context *context, const pk_operator *op); /* collective */

#endif
